"""The experience log: appending entries, and reading those that still stand."""

import hashlib
import json
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Result, Text, bindparam, cast, func, select

from ostend.arrays import Ints
from ostend.storage.bulk import among, insert_columns, integers, lists
from ostend.storage.catalog import batches
from ostend.storage.schema.log import entries

# Bodies name images by id, and leave out what is empty. Curators' kinds are in `decisions`.
EXPERIENCE = "experience"  # query (or text, vector, encoder), version, and what MARKS holds
MARKS = "marks"  # positive, negative, cleared, shown, questions: more of the experience in `target`
WITHDRAW = "withdraw"  # user (all of their earlier entries), or experiences
UNDO = "undo"  # cancels the entry in `target`
IMAGE_LISTS = "positive", "negative", "cleared", "shown", "questions"

_AS_GIVEN = "kind", "user", "target", "token", "time", "picture"
_as_json = json.JSONEncoder(separators=(",", ":")).encode
# Bodies come as text, to be parsed all at once.
_ENTRIES = select(*entries.c["id", "kind", "user", "target", "token", "time"], cast(entries.c.body, Text))
_HAVING = {name: _ENTRIES.where(entries.c[name] == bindparam("one")) for name in ("id", "target")}
_WITHDRAWALS = _ENTRIES.where(entries.c.kind == WITHDRAW)


@dataclass(slots=True)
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
    last, ids, fresh = last_entry(connection), [], []
    for entry in new:
        if entry.token in known:
            ids.append(known[entry.token])
            continue
        last += 1
        ids.append(last)
        fresh.append(entry)
        if entry.token:
            known[entry.token] = last
    for numbers, some in zip(batches(range(last - len(fresh) + 1, last + 1)), batches(fresh), strict=True):
        columns = {name: list(map(attrgetter(name), some)) for name in _AS_GIVEN}
        insert_columns(connection, entries, id=numbers, body=[_as_json(e.body) for e in some], **columns)
    return ids


def ids_of_tokens(connection: Connection, tokens: Sequence[str]) -> dict[str | None, int]:
    query, found = select(entries.c.token, entries.c.id), dict[str | None, int]()
    for some in batches(tokens):
        found.update(
            zip(*lists(connection, query.where(among(connection, entries.c.token, some))), strict=True)
        )
    return found


def last_entry(connection: Connection, kinds: Collection[str] | None = None, until: int | None = None) -> int:
    return connection.scalar(select(func.max(entries.c.id)).where(*_chosen(kinds, until))) or 0


def read(
    connection: Connection, kinds: Collection[str] | None = None, until: int | None = None
) -> list[Entry]:
    """Entries in order, whether they stand or not."""
    return _entries(connection.execute(_ENTRIES.where(*_chosen(kinds, until))))


def ids_of_kinds(connection: Connection, kinds: Collection[str] | None, until: int | None = None) -> Ints:
    """In order, whether they stand or not."""
    return np.sort(integers(connection, select(entries.c.id).where(*_chosen(kinds, until)))[0])


def _chosen(kinds: Collection[str] | None, until: int | None) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = [] if kinds is None else [entries.c.kind.in_(kinds)]
    return conditions if until is None else [*conditions, entries.c.id <= until]


def by_id(connection: Connection, ids: Sequence[int]) -> dict[int, Entry]:
    return {entry.id: entry for entry in _having(connection, "id", ids)}


def aimed_at(connection: Connection, target: int) -> list[Entry]:
    return _having(connection, "target", [target])


def _having(connection: Connection, column: str, ids: Sequence[int]) -> list[Entry]:
    possible = [id_ for id_ in ids if 0 < id_ < 2**63]
    if len(possible) == 1:  # as for each mark, where building a statement would cost most
        return _entries(connection.execute(_HAVING[column], {"one": possible[0]}))
    return _entries(connection.execute(_ENTRIES.where(among(connection, entries.c[column], possible))))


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
        return (
            entry.id not in self.cancelled if entry.kind == WITHDRAW else self.spare_id(entry.id, entry.user)
        )

    def spare_id(self, entry: int, user: str) -> bool:
        """For any entry but a withdrawal, which stands though its own author is withdrawn."""
        return entry not in self.cancelled and entry > self.withdrawn_until.get(user, 0)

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
    further = _having(connection, "id", ids) + _entries(connection.execute(_WITHDRAWALS))
    while further := [e for e in further if e.id not in found and (until is None or e.id <= until)]:
        found |= {entry.id: entry for entry in further}
        further = _having(connection, "target", [entry.id for entry in further])
    in_order = sorted(found.values(), key=attrgetter("id"))
    return in_order, Retractions.of([entry for entry in in_order if entry.kind in (WITHDRAW, UNDO)])


def standing_ids(connection: Connection, kinds: Collection[str], until: int | None = None) -> list[int]:
    """In order, the entries of these kinds that had been neither undone nor withdrawn by entry `until`."""
    gone = retractions(connection, until)
    heads = lists(connection, select(entries.c.id, entries.c.user).where(*_chosen(kinds, until)))
    return sorted(id_ for id_, user in zip(*heads, strict=True) if gone.spare_id(id_, user))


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
