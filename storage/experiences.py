"""Experiences, put together from the log entries that began and added to them."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from ostend.storage import log


@dataclass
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
    marks: dict[int, bool] = field(default_factory=dict)
    shown: list[int] = field(default_factory=list)  # as results, in the order of their ranks
    questions: list[int] = field(default_factory=list)

    def marked(self, right: bool) -> list[int]:
        return [image for image, mark in self.marks.items() if mark is right]


def read_experiences(connection: Connection, until: int | None = None) -> list[Recorded]:
    """Those that stand, in order. A later mark on an image replaces an earlier one."""
    entries = log.read(connection, (log.EXPERIENCE, log.MARKS, log.UNDO), until)
    return _assemble(entries, log.retractions(connection, until))


def read_experience(connection: Connection, experience: int) -> Recorded | None:
    entries = [*log.by_id(connection, [experience]).values()]
    if entries:
        entries += log.aimed_at(connection, experience)
    return next(iter(_assemble(entries, log.retractions(connection))), None)


def _assemble(entries: list[log.Entry], retractions: log.Retractions) -> list[Recorded]:
    found = []
    owners: dict[int | None, Recorded] = {}
    for entry in entries:
        body, stands = entry.body, retractions.spare(entry)
        if entry.kind == log.EXPERIENCE and stands:
            known: list[Any] = [body.get(name) for name in ("query", "text", "vector", "encoder", "version")]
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
    right = dict.fromkeys(body.get("positive", ()), True)
    wrong = dict.fromkeys(body.get("negative", ()), False)
    experience.marks |= right | wrong
    # Two copies of one file can get opposite marks, which together say nothing.
    for image in *body.get("cleared", ()), *(right.keys() & wrong.keys()):
        experience.marks.pop(image, None)
    experience.shown += body.get("shown", ())
    experience.questions += body.get("questions", ())
