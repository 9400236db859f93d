"""Experiences, put together from the log entries that began and added to them."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from ostend.storage import log


@dataclass
class Recorded:
    """One experience as it stands, in image ids."""

    id: int
    revision: int  # the last entry that added to it
    user: str
    time: float
    query: int | None  # None for a query from outside
    text: str | None
    vector: list[float] | None  # of an outside query, as the encoder with the id `encoder` gave it
    encoder: int | None
    version: int | None  # the model that ranked its first page
    marks: dict[int, bool] = field(default_factory=dict)
    shown: list[list[Any]] = field(default_factory=list)  # image, rank, and "result" or "question"

    def marked(self, right: bool) -> list[int]:
        return [image for image, mark in self.marks.items() if mark is right]


def read_experiences(connection: Connection, until: int | None = None) -> list[Recorded]:
    """Those that stand, in order. A later mark on an image replaces an earlier one."""
    found: dict[int | None, Recorded] = {}
    for entry in log.standing(connection, (log.EXPERIENCE, log.MARKS), until):
        body = entry.body
        if entry.kind == log.EXPERIENCE:
            known: list[Any] = [body.get(name) for name in ("query", "text", "vector", "encoder", "version")]
            found[entry.id] = Recorded(entry.id, entry.id, entry.user, entry.time, *known)
        experience = found.get(entry.target or entry.id)
        if experience is None:
            continue
        experience.revision = entry.id
        experience.marks |= dict.fromkeys(body.get("positive", ()), True) | dict.fromkeys(body.get("negative", ()), False)
        experience.shown += body.get("shown", ())
        for image in body.get("cleared", ()):
            experience.marks.pop(image, None)
    return list(found.values())
