"""The experience log: appending entries, and reading those that still stand."""

import hashlib
import json
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, insert, select

from ostend.storage.catalog import batches
from ostend.storage.schema.log import entries

# Bodies name images by id, and leave out what is empty. Curators' kinds are in `decisions`.
EXPERIENCE = "experience"  # query (or text, vector, encoder), version, and what MARKS holds
MARKS = "marks"  # positive, negative, cleared, shown, questions: more of the experience in `target`
WITHDRAW = "withdraw"  # user (all of their earlier entries), or experiences
UNDO = "undo"  # cancels the entry in `target`
IMAGE_LISTS = "positive", "negative", "cleared", "shown", "questions"


@dataclass(frozen=True)
class Entry:
    kind: str
    user: str
    body: dict[str, Any]
    target: int | None = None
    token: str | None = None
    time: float = field(default_factory=time.time)
    picture: bytes | None = None  # left out when reading: see `picture_of`
    id: int = 0  # given by the log


def token_for(*identity: object) -> str:
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:40]


def append(connection: Connection, new: Sequence[Entry]) -> list[int]:
    """Each entry's id. One whose token the log has seen is not added again, and gets the earlier id."""
    known = ids_of_tokens(connection, [entry.token for entry in new if entry.token])
    last, ids, rows = last_entry(connection), [], []
    for entry in new:
        if entry.token in known:
            ids.append(known[entry.token])
            continue
        last += 1
        ids.append(last)
        rows.append(vars(entry) | {"id": last})
        if entry.token:
            known[entry.token] = last
    if rows:
        connection.execute(insert(entries), rows)
    return ids


def ids_of_tokens(connection: Connection, tokens: Sequence[str]) -> dict[str | None, int]:
    query = select(entries.c.token, entries.c.id)
    return {
        t: id_
        for some in batches(tokens)
        for t, id_ in connection.execute(query.where(entries.c.token.in_(some)))
    }


def last_entry(connection: Connection, kinds: Collection[str] | None = None, until: int | None = None) -> int:
    return connection.scalar(select(func.max(entries.c.id)).where(*_among(kinds, until))) or 0


def read(
    connection: Connection, kinds: Collection[str] | None = None, until: int | None = None
) -> list[Entry]:
    """Entries in order, whether they stand or not."""
    return _select(connection, *_among(kinds, until))


def _among(kinds: Collection[str] | None, until: int | None) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = [] if kinds is None else [entries.c.kind.in_(kinds)]
    return conditions if until is None else [*conditions, entries.c.id <= until]


def by_id(connection: Connection, ids: Sequence[int]) -> dict[int, Entry]:
    possible = [id_ for id_ in ids if 0 < id_ < 2**63]
    return {e.id: e for some in batches(possible) for e in _select(connection, entries.c.id.in_(some))}


def aimed_at(connection: Connection, target: int) -> list[Entry]:
    return _select(connection, entries.c.target == target)


def _select(connection: Connection, *conditions: ColumnElement[bool]) -> list[Entry]:
    columns = entries.c["kind", "user", "body", "target", "token", "time", "id"]
    rows = connection.execute(select(*columns).where(*conditions).order_by(entries.c.id))
    return [
        Entry(kind, user, body, target, token, at, id=id_)
        for kind, user, body, target, token, at, id_ in rows
    ]


@dataclass(frozen=True)
class Retractions:
    cancelled: set[int | None]
    withdrawn_until: dict[str, int]

    def spare(self, entry: Entry) -> bool:
        if entry.id in self.cancelled:
            return False
        return entry.kind == WITHDRAW or entry.id > self.withdrawn_until.get(entry.user, 0)

    @classmethod
    def of(cls, in_order: Sequence[Entry]) -> "Retractions":
        found = cls(set(), {})
        # Backwards, since an undo can itself be undone.
        for entry in filter(found.spare, reversed(in_order)):
            if entry.kind == UNDO:
                found.cancelled.add(entry.target)
            elif entry.kind == WITHDRAW and "user" in entry.body:
                found.withdrawn_until.setdefault(entry.body["user"], entry.id)
            elif entry.kind == WITHDRAW:
                found.cancelled.update(entry.body["experiences"])
        return found


def retractions(connection: Connection, until: int | None = None) -> Retractions:
    return Retractions.of(read(connection, (WITHDRAW, UNDO), until))


def standing(connection: Connection, kinds: Collection[str], until: int | None = None) -> list[Entry]:
    """The entries of these kinds that had been neither undone nor withdrawn by entry `until`."""
    return list(filter(retractions(connection, until).spare, read(connection, kinds, until)))


def last_retraction(connection: Connection) -> int:
    """The last entry that withdrew experiences or gave them back. No earlier model may be built upon."""
    undone = entries.alias()
    far_reaching = select(undone.c.id).where(undone.c.id == entries.c.target, undone.c.kind != MARKS).exists()
    newest = select(func.max(entries.c.id))
    withdrawal = connection.execute(newest.where(entries.c.kind == WITHDRAW)).scalar_one()
    undo = connection.execute(newest.where(entries.c.kind == UNDO, far_reaching)).scalar_one()
    return max(withdrawal or 0, undo or 0)


def picture_of(connection: Connection, entry: int) -> bytes | None:
    picture: bytes | None = connection.execute(
        select(entries.c.picture).where(entries.c.id == entry)
    ).scalar_one()
    return picture
