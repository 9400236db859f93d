"""Experiences, put together from the log entries that began and added to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from ostend.arrays import Ints
from ostend.storage.bulk import integers_by
from ostend.storage.catalog import batches
from ostend.storage.feedback import log
from ostend.storage.schema.log import entries

READ_AT_ONCE = 2_000


@dataclass(slots=True)
class Recorded:
    """One experience as it stands, in image ids."""

    id: int
    revision: int  # the last entry that changed it
    user: str
    time: float
    query: int | None  # None for a query from outside
    text: str | None
    vector: list[float] | None  # of an outside query, as the encoder with the id `encoder` gave it
    encoder: int | None
    version: int | None  # the model that ranked its first page
    positive: list[int] = field(default_factory=list)
    negative: list[int] = field(default_factory=list)
    shown: list[int] = field(default_factory=list)  # as results, in the order of their ranks
    questions: list[int] = field(default_factory=list)

    @property
    def marks(self) -> dict[int, bool]:
        return dict.fromkeys(self.positive, True) | dict.fromkeys(self.negative, False)

    def marked(self, right: bool) -> list[int]:
        return self.positive if right else self.negative


def read_experiences(connection: Connection, until: int | None = None) -> list[Recorded]:
    """Those that stand, in order. A later mark on an image replaces an earlier one."""
    ids = log.ids_of_kinds(connection, [log.EXPERIENCE], until)
    return [one for some in in_batches(connection, ids, until) for one in some]


def read_experience(connection: Connection, experience: int) -> Recorded | None:
    return next(iter(_assemble(*log.with_sequels(connection, [experience]))), None)


def in_batches(connection: Connection, ids: Ints, until: int | None = None) -> Iterator[list[Recorded]]:
    """Those of `ids`, which ascend, that stand. A whole log would not fit in memory as Python's objects."""
    for some in batches(ids.tolist(), READ_AT_ONCE):
        yield _assemble(*log.with_sequels(connection, some, until))


def standing_ids(connection: Connection) -> dict[str, Ints]:
    """The experiences that stand, by user, found without reading any. Each user's are in no order."""
    retractions = log.retractions(connection)
    cancelled = np.fromiter(retractions.cancelled, np.int64)
    heads = select(entries.c.user, entries.c.id).where(entries.c.kind == log.EXPERIENCE)
    found = {}
    for user, ids in integers_by(connection, heads).items():
        ids = ids[ids > retractions.withdrawn_until.get(user, 0)]
        found[user] = ids[~np.isin(ids, cancelled)] if len(cancelled) else ids
    return {user: ids for user, ids in found.items() if len(ids)}


def _assemble(in_order: Sequence[log.Entry], retractions: log.Retractions) -> list[Recorded]:
    found = []
    owners: dict[int | None, Recorded] = {}
    for entry in in_order:
        body, stands = entry.body, retractions.spare(entry)
        if entry.kind == log.EXPERIENCE and stands:
            known: Any = map(body.get, ("query", "text", "vector", "encoder", "version"))
            found.append(Recorded(entry.id, entry.id, entry.user, entry.time, *known))
            owners[entry.id] = found[-1]
        experience = owners.get(entry.target or entry.id)
        if experience is None:
            continue
        owners[entry.id] = experience
        experience.revision = entry.id
        if stands:
            _add_marks(experience, body)
    return found


def _add_marks(experience: Recorded, body: dict[str, Any]) -> None:
    right, wrong = body.get("positive", ()), body.get("negative", ())
    cleared, touched = body.get("cleared", ()), {*right, *wrong}
    if (
        not cleared
        and len(touched) == len(right) + len(wrong)
        and touched.isdisjoint(experience.positive + experience.negative)
    ):
        experience.positive += right
        experience.negative += wrong
    else:
        marks = experience.marks | dict.fromkeys(right, True) | dict.fromkeys(wrong, False)
        # Two copies of one file can get opposite marks, which together say nothing.
        for image in *cleared, *set(right).intersection(wrong):
            marks.pop(image, None)
        experience.positive = [image for image, mark in marks.items() if mark]
        experience.negative = [image for image, mark in marks.items() if not mark]
    experience.shown += body.get("shown", ())
    experience.questions += body.get("questions", ())
