"""The whole log as JSON lines, and such a copy appended to another collection's log.

Images, entries and concepts have other ids there. Images are found by content, entries by token, and
concepts by the entries that came earlier or else by name.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from sqlalchemy import Connection, func, select

from ostend.readers.problems import BadLine
from ostend.storage.bulk import among, integers
from ostend.storage.catalog import batches
from ostend.storage.feedback import decisions, log
from ostend.storage.feedback.decisions import Decisions, name_key, read_decisions
from ostend.storage.feedback.experiences import READ_AT_ONCE
from ostend.storage.library.images import last_image
from ostend.storage.library.keys import find_images
from ostend.storage.schema.base import encoders
from ostend.storage.schema.library import contents, images
from ostend.storage.schema.log import entries
from ostend.storage.store import new_concept_ids, read_state

if TYPE_CHECKING:
    from ostend.readers.log_copy import LogCopy

Body = dict[str, Any]
_PLACE = re.compile(r"([0-9a-f]{32}:[0-9]{1,18})(@.+)?")  # the uid and id where an entry began, and when


@dataclass
class LogReport:
    added: int = 0  # entries
    repeated: int = 0
    skipped: list[BadLine] = field(default_factory=list)  # images that this collection lacks


def write_copy(connection: Connection, file: BinaryIO) -> int:
    from pydantic_core import to_json  # much faster than `json` on short lines

    def write(**line: Any) -> None:
        file.write(to_json(line) + b"\n")

    uid, ids = read_state(connection).uid, log.ids_of_kinds(connection, None).tolist()
    specs = dict(connection.execute(select(encoders.c.id, encoders.c.spec)).all())
    write(ostend_log=1, entries=len(ids), encoders=specs)

    def every() -> Iterator[log.Entry]:
        """Read twice, since the images come first and a whole log is too much to hold."""
        return (e for some in batches(ids, READ_AT_ONCE) for e in log.by_id(connection, some).values())

    named = np.zeros(last_image(connection) + 1, bool)
    named[np.fromiter(chain.from_iterable(_images_in(entry.body) for entry in every()), np.int64)] = True
    described = select(images.c.id, images.c.key, images.c.content, contents.c.fingerprint)
    described = described.outerjoin(contents, contents.c.hash == images.c.content).order_by(images.c.id)
    for some in batches(np.flatnonzero(named).tolist()):
        rows = connection.execute(described.where(among(connection, images.c.id, some))).all()
        for image, key, content, pixels in rows:
            write(image=image, key=key, sha256=content, fingerprint=pixels.hex() if pixels else None)
    pictured = set(connection.scalars(select(entries.c.id).where(entries.c.picture.is_not(None))))
    for e in every():
        extra: Body = {"target": e.target} if e.target else {}
        if e.id in pictured:
            extra["picture"] = base64.b64encode(log.picture_of(connection, e.id) or b"").decode()
        token = e.token or f"{uid}:{e.id}"
        write(entry=e.id, kind=e.kind, user=e.user, time=e.time, token=token, body=e.body, **extra)
    return len(ids)


def append_copy(connection: Connection, copy: "LogCopy") -> LogReport:
    """Leaves out unknown images and reports them. The caller rolls back if it does not accept that."""
    theirs = [
        log.Entry(
            e.kind,
            e.user,
            e.body.model_dump(exclude_unset=True),
            e.target,
            _token_here(e.token, e.time),
            e.time,
            e.picture,
            e.entry,
        )
        for e in copy.entries
    ]
    found = _find_images(connection, copy)
    ours = _earlier_copies(connection, theirs)
    retracted_there, retracted_here = log.Retractions.of(theirs), log.retractions(connection)
    concepts = _find_concepts(connection, theirs, ours, retracted_there)
    state = read_state(connection)
    same_encoder = {id_ for id_, spec in copy.header.encoders.items() if spec == state.spec.to_json()}
    names = {id_: image.sha256 or image.key for id_, (_, image) in copy.images.items()}
    ids = {id_: entry.id for id_, entry in ours.items()}
    by_user: dict[str, list[int]] = defaultdict(list)
    last = log.last_entry(connection)
    new: list[log.Entry] = []

    for entry in theirs:
        if entry.id not in ours:
            ids[entry.id] = last + len(new) + 1
            body = _translated(entry.body, found, concepts)
            if body.pop("encoder", None) in same_encoder and len(body.get("vector", ())) == state.width:
                body["encoder"] = state.encoder
            if entry.kind == log.WITHDRAW:  # of what that log held, and not of the same user's entries here
                listed = by_user[body["user"]] if "user" in body else body["experiences"]
                body = {"experiences": [ids[id_] for id_ in listed]}
            if lacking := {names[image] for image in _images_in(entry.body) if image not in found}:
                body["lacking"] = sorted(lacking)
            new.append(replace(entry, body=body, target=entry.target and ids[entry.target]))
        elif retracted_there.spare(entry) and retracted_here.spare(ours[entry.id]):
            new += _catching_up(connection, entry, ours[entry.id], found, names, concepts)
        if entry.kind != log.WITHDRAW:
            by_user[entry.user].append(entry.id)
    log.append(connection, new)
    unknown = [(line, image) for id_, (line, image) in copy.images.items() if id_ not in found]
    skipped = [BadLine(line, f"no image here is the same as {image.key!r}") for line, image in unknown]
    return LogReport(len(new), len(ours), skipped)


def _images_in(body: Body) -> Iterator[int]:
    lists = [[body["query"]] if "query" in body else (), *(body.get(name, ()) for name in log.IMAGE_LISTS)]
    lists += [change.get(name, ()) for change in body.get("changes", ()) for name in decisions.IMAGE_LISTS]
    return chain.from_iterable(lists)


def _concepts_in(body: Body) -> Iterator[int]:
    for change in body.get("changes", ()):
        yield from (change[name] for name in ("concept", "parent") if name in change)
        yield from change.get("merged", ())


def _translated(body: Body, found: Mapping[int, int], concepts: Mapping[int, int]) -> Body:
    """Without unknown images, and without the model version, which meant something only there."""
    result: Body = {}
    for name, value in body.items():
        if name in log.IMAGE_LISTS + decisions.IMAGE_LISTS:
            result[name] = [found[image] for image in value if image in found]
        elif name == "changes":
            result[name] = [_translated(change, found, concepts) for change in value]
        elif name == "merged":
            result[name] = [concepts[concept] for concept in value]
        elif name in ("concept", "parent"):
            result[name] = concepts[value]
        elif name == "query":
            result |= {name: found[value]} if value in found else {}
        elif name not in ("version", "lacking"):
            result[name] = value
    return result


def _catching_up(
    connection: Connection,
    theirs: log.Entry,
    ours: log.Entry,
    found: Mapping[int, int],
    names: Mapping[int, str],
    concepts: Mapping[int, int],
) -> list[log.Entry]:
    """An entry with what an earlier import had to leave out, for the images that have come since."""
    latest, token = ours, None
    while "lacking" in latest.body:
        token = log.token_for(latest.token, "later")
        later = log.by_id(connection, list(log.ids_of_tokens(connection, [token]).values()))
        if not later:
            break
        (latest,) = later.values()
    lacking = set(latest.body.get("lacking", ()))
    come = (
        {i: found[i] for i in _images_in(theirs.body) if i in found and names[i] in lacking}
        if lacking
        else {}
    )
    if not come:
        return []
    body = _translated(theirs.body, come, concepts)
    rest = sorted(lacking - {names[image] for image in come})
    remaining = {"lacking": rest} if rest else {}
    if theirs.kind in decisions.KINDS:
        kept = "concept", "parent", *decisions.IMAGE_LISTS
        changes = [{name: change[name] for name in kept if name in change} for change in body["changes"]]
        kind = decisions.RULE if theirs.kind == decisions.AUDIT else theirs.kind  # a part is no sample
        return [log.Entry(kind, theirs.user, {"changes": changes} | remaining, None, token, theirs.time)]
    marks = {name: body[name] for name in log.IMAGE_LISTS if name in body}
    marks["positive"] = marks.get("positive", []) + ([body["query"]] if "query" in body else [])
    return [log.Entry(log.MARKS, theirs.user, marks | remaining, ours.target or ours.id, token, theirs.time)]


def _find_images(connection: Connection, copy: "LogCopy") -> dict[int, int]:
    """By content hash; else by pixels, for a file whose tags have changed; by key only for bare vectors."""
    listed = [image for _, image in copy.images.values()]
    by_hash: dict[Any, int] = {}
    by_pixels: dict[Any, int] = {}
    for column, known, wanted in (
        (contents.c.hash, by_hash, [i.sha256 for i in listed if i.sha256]),
        (contents.c.fingerprint, by_pixels, [bytes.fromhex(i.fingerprint) for i in listed if i.fingerprint]),
    ):
        query = select(column, func.min(contents.c.image)).group_by(column)
        query = query.having(func.count(contents.c.image.distinct()) == 1)
        # Many are found in one pass: fingerprints have no index, so each batch would cost a pass.
        known.update(
            connection.execute(query if len(wanted) > 10_000 else query.where(column.in_(wanted))).all()
        )
    by_key = find_images(connection, (image.key for image in listed))
    bare = select(images.c.id).where(images.c.content.is_(None))
    fileless = set(
        integers(connection, bare.where(among(connection, images.c.id, by_key.values())))[0].tolist()
    )
    found = {}
    for image in listed:
        keyed = by_key.get(image.key)
        same = by_hash.get(image.sha256) or by_pixels.get(bytes.fromhex(image.fingerprint or ""))
        if own := same or (keyed if image.sha256 is None or keyed in fileless else None):
            found[image.image] = own
    return found


def _earlier_copies(connection: Connection, theirs: list[log.Entry]) -> dict[int, log.Entry]:
    """This log's entry for each of those that it holds already, by their id."""
    places = {e.id: found[1] for e in theirs if (found := _PLACE.fullmatch(e.token or ""))}
    tokens = [e.token for e in theirs if e.token] + list(places.values())
    known, uid = log.ids_of_tokens(connection, tokens), read_state(connection).uid
    candidates = {entry.id: [known.get(entry.token)] for entry in theirs}
    for id_, place in places.items():
        source, _, number = place.partition(":")
        candidates[id_] += [known.get(place), int(number) if source == uid else None]
    ours = log.by_id(connection, [id_ for ids in candidates.values() for id_ in ids if id_])
    return {
        entry.id: own
        for entry in theirs
        for own in (ours[id_] for id_ in candidates[entry.id] if id_ in ours)
        if own.token == entry.token or (own.kind, own.user, own.time) == (entry.kind, entry.user, entry.time)
    }


def _token_here(token: str, time: float) -> str:
    """Two copies of a collection's folder share a uid, and give the same ids to different entries."""
    place = _PLACE.fullmatch(token)
    return f"{place[1]}@{time!r}" if place else token


def _find_concepts(
    connection: Connection, theirs: list[log.Entry], ours: dict[int, log.Entry], retracted: log.Retractions
) -> dict[int, int]:
    here = read_decisions(connection).by_name
    there = Decisions.of(e for e in theirs if e.kind in decisions.KINDS and retracted.spare(e)).names
    concepts = {concept: here[name_key(name)][0] for concept, name in there.items() if name_key(name) in here}
    for entry in theirs:
        if entry.id in ours:
            concepts.update(zip(_concepts_in(entry.body), _concepts_in(ours[entry.id].body), strict=False))
    fresh = sorted({concept for entry in theirs for concept in _concepts_in(entry.body)} - concepts.keys())
    return concepts | dict(zip(fresh, new_concept_ids(connection, len(fresh)), strict=True))
