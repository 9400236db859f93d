"""The experience log: appending entries, and reading those that still stand."""

import hashlib
import json
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from operator import attrgetter, itemgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Result, Select, Text, bindparam, cast, func, insert, select

from ostend.storage.catalog import batches
from ostend.storage.schema.log import entries

# Bodies name images by id, and leave out what is empty. Curators' kinds are in `decisions`.
EXPERIENCE = "experience"  # query (or text, vector, encoder), version, and what MARKS holds
MARKS = "marks"  # positive, negative, cleared, shown, questions: more of the experience in `target`
WITHDRAW = "withdraw"  # user (all of their earlier entries), or experiences
UNDO = "undo"  # cancels the entry in `target`
IMAGE_LISTS = "positive", "negative", "cleared", "shown", "questions"

# Bodies come as text, to be parsed all at once.
_ENTRIES = select(*entries.c["id", "kind", "user", "target", "token", "time"], cast(entries.c.body, Text))
_WITH_ID = _ENTRIES.where(entries.c.id.in_(bindparam("some")))
_AIMED_AT = _ENTRIES.where(entries.c.target.in_(bindparam("some")))
_WITHDRAWALS = _ENTRIES.where(entries.c.kind == WITHDRAW)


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
    return _entries(connection.execute(_ENTRIES.where(*_among(kinds, until))))


def _among(kinds: Collection[str] | None, until: int | None) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = [] if kinds is None else [entries.c.kind.in_(kinds)]
    return conditions if until is None else [*conditions, entries.c.id <= until]


def by_id(connection: Connection, ids: Sequence[int]) -> dict[int, Entry]:
    return {entry.id: entry for entry in _having(connection, _WITH_ID, ids)}


def aimed_at(connection: Connection, target: int) -> list[Entry]:
    return _having(connection, _AIMED_AT, [target])


def _having(connection: Connection, query: Select, ids: Sequence[int]) -> list[Entry]:
    possible = [id_ for id_ in ids if 0 < id_ < 2**63]
    return [e for some in batches(possible) for e in _entries(connection.execute(query, {"some": some}))]


def _entries(result: Result) -> list[Entry]:
    """In order. Sorted here, since SQLite would rather read the whole log than sort a few entries."""
    rows = sorted(result.all(), key=itemgetter(0))
    bodies = json.loads(f"[{','.join([row[-1] for row in rows])}]")
    return [
        Entry(kind, user, body, target, token, at, None, id_)
        for (id_, kind, user, target, token, at, _), body in zip(rows, bodies, strict=True)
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


def with_sequels(
    connection: Connection, ids: Sequence[int], until: int | None = None
) -> tuple[list[Entry], Retractions]:
    """These entries and all that add to or undo them, in order, with the retractions that bear on those.

    Withdrawals and their sequels are among the entries. The cost does not grow with the rest of the log.
    """
    found: dict[int, Entry] = {}
    further = _having(connection, _WITH_ID, ids) + _entries(connection.execute(_WITHDRAWALS))
    while further := [e for e in further if e.id not in found and (until is None or e.id <= until)]:
        found |= {entry.id: entry for entry in further}
        further = _having(connection, _AIMED_AT, [entry.id for entry in further])
    in_order = sorted(found.values(), key=attrgetter("id"))
    return in_order, Retractions.of([entry for entry in in_order if entry.kind in (WITHDRAW, UNDO)])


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
