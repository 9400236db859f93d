"""Recording experiences, and taking them back."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from io import BytesIO
from itertools import chain, islice, starmap
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from ostend.collection.base import Keys, Part, key_list
from ostend.collection.entries import as_datetime, author, name_of, page, refusing, whole_number, write_once
from ostend.collection.queries import query_picture
from ostend.encoders import EncoderSpec
from ostend.errors import OstendError, some_of
from ostend.readers.feedback import check_sides, read_feedback, storable
from ostend.readers.problems import BadFile
from ostend.readers.text import FilePath, Spelling, existing_file
from ostend.storage.bulk import among, lists, without_gc
from ostend.storage.feedback import log
from ostend.storage.feedback.experiences import Recorded, in_batches, read_experience, standing_ids
from ostend.storage.feedback.imports import FeedbackReport, append_lines
from ostend.storage.library.images import keys_in_order
from ostend.storage.library.keys import image_ids
from ostend.storage.schema.log import entries

PICTURE_SIDE = 1024


@dataclass(frozen=True)
class Experience:
    id: int
    user: str
    time: datetime
    query: str | None  # None for a query from outside the collection
    text: str | None
    positive: list[str]
    negative: list[str]
    shown: list[str]  # in the order of their ranks
    questions: list[str]
    version: int | None


class Feedback(Part):
    def record(
        self,
        user: str,
        query: str | None = None,
        positive: Keys = (),
        negative: Keys = (),
        *,
        image: Any = None,
        vector: Any = None,
        text: str | None = None,
        shown: Keys = (),
        questions: Keys = (),
        version: int | None = None,
        token: str | None = None,
    ) -> int:
        """Adds one search and its marks to the log, durably, and returns the experience's id.

        The query is a key, or an `image`, `vector` or `text` from outside. A call that is repeated
        with the same `token` counts once.
        """
        user = name_of(user, "the user")
        if sum(given is not None for given in (query, image, vector, text)) != 1:
            raise OstendError("An experience has one query: give one of query=, image=, vector= and text=.")
        if query is not None and not isinstance(query, str):
            raise OstendError(f"query= is a key, not {type(query).__name__}. For a file, use image=.")
        marks = _checked(query, positive=positive, negative=negative, shown=shown, questions=questions)
        known: dict[str, Any] = {} if version is None else {"version": whole_number(version, "version")}
        picture = None
        if isinstance(text, str):
            with refusing():
                known["text"] = storable(text)
        if query is None:
            state = self.store.state()
            encoded = self.query_vector(image=image, vector=vector, text=text)
            known |= {"vector": encoded.tolist(), "encoder": state.encoder}
            picture = None if image is None else _picture(image, state.spec)

        def body(connection: Connection) -> dict[str, Any]:
            if query is not None:
                known["query"] = image_ids(connection, [query])[0]
            return known | _in_ids(connection, marks)

        return write_once(self.store, log.EXPERIENCE, user, token, body, picture=picture).id

    def mark(
        self,
        experience: int,
        positive: Keys = (),
        negative: Keys = (),
        *,
        cleared: Keys = (),
        shown: Keys = (),
        questions: Keys = (),
        user: str | None = None,
        token: str | None = None,
    ) -> int:
        """Adds to an experience, and returns the id of the entry, which `undo` takes.

        A later mark on an image replaces an earlier one. With `user`, another's experience is refused.
        """
        found = self.experience(experience)
        if user is not None and name_of(user, "the user") != found.user:
            raise OstendError(f"Experience {found.id} is someone else's. Record one of your own.")
        others = {"cleared": cleared, "shown": shown, "questions": questions}
        marks = _checked(found.query, positive=positive, negative=negative, **others)
        return write_once(self.store, log.MARKS, found.user, token, lambda c: _in_ids(c, marks), found.id).id

    def experience(self, experience: int) -> Experience:
        with self.store.catalog.read() as connection:
            found = read_experience(connection, whole_number(experience, "An experience's id"))
            if found is None:
                raise OstendError(f"There is no experience {experience}, or it has been withdrawn.")
            return _in_keys(connection, [found])[0]

    @without_gc()
    def experiences(
        self, user: str | None = None, offset: int = 0, limit: int | None = None
    ) -> list[Experience]:
        """Those that have not been withdrawn, oldest first."""
        with self.store.catalog.read() as connection:
            chosen = [ids for own, ids in standing_ids(connection).items() if user in (None, own)]
            ids = page(np.sort(np.concatenate([np.empty(0, int), *chosen])), offset, limit)
            return _in_keys(connection, chain.from_iterable(in_batches(connection, ids)))

    @without_gc()
    def import_feedback(
        self,
        path: FilePath,
        *,
        skip_unknown: bool = False,
        encoding: str = "utf-8-sig",
        dates: str | None = None,
    ) -> FeedbackReport:
        """Marks from JSON lines, CSV or Parquet: all of the file or none. Each line counts once, ever.

        `skip_unknown` leaves out marks on unknown keys. A later import adds those whose images have come.
        """
        file = existing_file(path)
        read = read_feedback(file, Spelling(encoding, dates=dates))
        with self.store.catalog.write() as connection:
            report = append_lines(connection, read)
            if read.bad or (report.skipped and not skip_unknown):
                unknown = [] if skip_unknown else report.skipped
                remedy = "Add the missing images, or take the rest with --skip-unknown (skip_unknown=True)."
                raise BadFile(file, read.bad + unknown, remedy if unknown else "")
        return report

    def withdraw(
        self,
        user: str | None = None,
        experiences: Iterable[int] | None = None,
        *,
        by: str | None = None,
        token: str | None = None,
    ) -> int:
        """Sets aside all that `user` has marked and decided so far, or some experiences.

        The next `learn` starts cold without them. Returns the id of the entry, which `undo` takes.
        """
        if (user is None) == (experiences is None):
            raise OstendError("Say what to withdraw: either a user or a list of experiences.")

        def body(connection: Connection) -> dict[str, Any]:
            if user is not None:
                return {"user": _known_user(connection, name_of(user, "the user"))}
            return {"experiences": _known_experiences(connection, experiences)}

        return write_once(self.store, log.WITHDRAW, author(by), token, body).id

    def undo(self, entry: int, *, by: str | None = None, token: str | None = None) -> int:
        """Cancels any entry of the log: an experience, marks, a withdrawal, a decision, or an undo."""
        entry = whole_number(entry, "An entry's id")

        def body(connection: Connection) -> dict[str, Any]:
            related, retractions = log.with_sequels(connection, [entry])
            found = {one.id: one for one in related}
            if entry not in found:
                raise OstendError(f"The log has no entry {entry}.")
            if not retractions.spare(found[entry]):
                raise OstendError(f"Entry {entry} has been undone or withdrawn already.")
            return {}

        return write_once(self.store, log.UNDO, author(by), token, body, entry).id


def _checked(query: str | None, **given: Keys) -> dict[str, list[str]]:
    keys = {name: key_list(() if listed is None else listed, name) for name, listed in given.items()}
    with refusing():
        check_sides(query, keys["positive"], keys["negative"])
    return {name: list(dict.fromkeys(listed)) for name, listed in keys.items() if listed}


def _in_ids(connection: Connection, marks: dict[str, list[str]]) -> dict[str, Any]:
    ids = iter(image_ids(connection, [key for listed in marks.values() for key in listed]))
    return {name: [next(ids) for _ in listed] for name, listed in marks.items()}


def _in_keys(connection: Connection, found: Iterable[Recorded]) -> list[Experience]:
    heads, images = [], array("q")
    for e in found:
        sides = [] if e.query is None else [e.query], e.positive, e.negative, e.shown, e.questions
        heads.append((e.id, e.user, e.time, e.text, e.version, *map(len, sides)))
        images.extend(chain(*sides))
    keys = iter(keys_in_order(connection, np.array(images, np.int64)))

    def spelled(
        id_: int, user: str, time: float, text: str | None, version: int | None, *lengths: int
    ) -> Experience:
        query, positive, negative, shown, questions = (list(islice(keys, length)) for length in lengths)
        asked = query[0] if query else None
        return Experience(
            id_, user, as_datetime(time), asked, text, positive, negative, shown, questions, version
        )

    return list(starmap(spelled, heads))


def _picture(image: Any, spec: EncoderSpec) -> bytes:
    """An outside query's picture without its tags, for a later encoder to read."""
    file = BytesIO()
    pixels = query_picture(
        image, replace(spec, picture=replace(spec.picture, detail=PICTURE_SIDE // 2))
    ).pixels
    pixels.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    pixels.save(file, "JPEG", quality=95, subsampling=0)
    return file.getvalue()


def _known_user(connection: Connection, user: str) -> str:
    if connection.scalar(select(entries.c.id).where(entries.c.user == user).limit(1)) is None:
        users = sorted(connection.execute(select(entries.c.user).distinct()).scalars())
        raise OstendError(f"The log has nothing by {user!r}. Its users are: {some_of(users, 20) or 'none'}.")
    return user


def _known_experiences(connection: Connection, experiences: Any) -> list[int]:
    given = (
        experiences
        if isinstance(experiences, Iterable) and not isinstance(experiences, str)
        else [experiences]
    )
    ids = sorted({whole_number(one, "An experience's id") for one in given})
    named = among(connection, entries.c.id, [id_ for id_ in ids if 0 < id_ < 2**63])
    kinds = dict(zip(*lists(connection, select(entries.c.id, entries.c.kind).where(named)), strict=True))
    if unknown := [id_ for id_ in ids if kinds.get(id_) != log.EXPERIENCE]:
        raise OstendError(f"There is no experience {some_of(unknown)}. Nothing was withdrawn.")
    if not ids:
        raise OstendError("The list of experiences to withdraw is empty.")
    return ids
