"""The log's marks as arrays, of which only the experiences that have changed are read again.

A process keeps them, and leaves those of a long log in a file for the next. Nothing depends on that file.
"""

import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, compress
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import ColumnElement, Connection, Engine, select

from ostend.arrays import Floats, Ints, find_sorted
from ostend.learning.marks import NO_IMAGE, Marks
from ostend.storage.bulk import among, lists, without_gc
from ostend.storage.feedback import log
from ostend.storage.feedback.experiences import Recorded, in_batches
from ostend.storage.schema.log import entries

SAVED_FILE = ".marks.npz"
WORTH_SAVING = 1_000  # experiences
_ARRAYS = "ids", "revisions", "users", "queries", "starts", "images", "right"


@dataclass(frozen=True, eq=False)
class Tally:
    """The experiences that stand and have a mark: one without says nothing, not even about its query.

    Marks on removed images are among them, and the vectors of outside queries are not.
    """

    marks: Marks
    times: Floats  # (e,)
    counts: Ints  # (e,) the marks that its user gave, of which the query is seldom one

    def user(self, experience: int) -> str:
        return self.marks.user_names[self.marks.users[experience]]


@dataclass
class _Kept:
    """A collection's tallies, each with the last entry in it."""

    tallies: dict[bool, tuple[int, Tally]] = field(default_factory=dict)  # by whether it was today's
    unsaved: int = 0  # experiences that were read since the file was
    lock: threading.Lock = field(default_factory=threading.Lock)


_kept: WeakKeyDictionary[Engine, _Kept] = WeakKeyDictionary()


@without_gc()
def read_tally(connection: Connection, until: int | None = None) -> Tally:
    """Today's is kept, and the last one `until` an entry. Never call it after a transaction appends."""
    newest, kept = log.last_entry(connection), _kept.setdefault(connection.engine, _Kept())
    last = newest if until is None else min(until, newest)
    with kept.lock:
        # Another thread's may be ahead of this transaction.
        known = [pair for pair in kept.tallies.values() if pair[0] <= newest]
        if all(abs(pair[0] - last) > WORTH_SAVING for pair in known):
            known += _saved(connection)
        since, tally = min(known, key=lambda pair: abs(pair[0] - last), default=(0, None))
        if tally is None or abs(since - last) > last // 2 + WORTH_SAVING:
            changed = log.ids_of_kinds(connection, [log.EXPERIENCE], last)
            tally = _joined(_parts(connection, changed, last))
        elif len(changed := _changed(connection, *sorted((since, last)))):
            stale = find_sorted(tally.marks.ids, changed)[1]
            tally = _joined([tally, *_parts(connection, changed, last)], stale)
        kept.tallies[until is None] = last, tally
        kept.unsaved += len(changed)
        if kept.unsaved >= WORTH_SAVING and all(pair[0] <= last for pair in known):
            _save(connection, last, tally)
            kept.unsaved = 0
    return tally


def _changed(connection: Connection, since: int, until: int) -> Ints:
    """Every experience that the entries after `since` can have changed: through undos of undos too."""
    heads = select(entries.c.id, entries.c.kind, entries.c.target)
    chosen: ColumnElement[bool] = entries.c.id.between(since + 1, until)
    seen, changed = set[int](), list[int]()
    while since < until:
        ids, kinds, targets = lists(connection, heads.where(chosen))
        seen.update(ids)
        changed += compress(ids, map(log.EXPERIENCE.__eq__, kinds))
        further = set(filter(None, targets))
        for entry in log.by_id(connection, list(compress(ids, map(log.WITHDRAW.__eq__, kinds)))).values():
            further.update(_withdrawn(connection, entry))
        if not (further := further - seen):
            break
        chosen = among(connection, entries.c.id, further)
    return np.array(sorted(changed), np.int64)


def _withdrawn(connection: Connection, withdrawal: log.Entry) -> list[int]:
    if "user" not in withdrawal.body:
        return list(withdrawal.body["experiences"])
    kinds = entries.c.kind.in_((log.EXPERIENCE, log.MARKS, log.UNDO))
    return lists(connection, select(entries.c.id).where(kinds, entries.c.user == withdrawal.body["user"]))[0]


def _parts(connection: Connection, ids: Ints, until: int) -> list[Tally]:
    batches = in_batches(connection, ids, until) if len(ids) else [[]]
    return [_tally_of([e for e in some if e.positive or e.negative]) for some in batches]


def _tally_of(marked: Sequence[Recorded]) -> Tally:
    """With a user's name for each experience, until `_joined` numbers them."""
    queries = [NO_IMAGE if e.query is None else e.query for e in marked]
    heads = [(e.id, e.revision, 1, len(e.positive), len(e.negative)) for e in marked]
    table = np.array(heads, np.int64).reshape(-1, 5)
    sides = (
        side for query, e in zip(queries, marked, strict=True) for side in ((query,), e.positive, e.negative)
    )
    lengths = table[:, 2:]
    images = np.fromiter(chain.from_iterable(sides), np.int64, lengths.sum())
    owners, side = np.divmod(np.repeat(np.arange(lengths.size), lengths.ravel()), 3)
    asked = np.array(queries, np.int64)
    kept = np.where(side == 0, images != NO_IMAGE, images != asked[owners])
    starts = owners[kept].searchsorted(np.arange(len(marked) + 1))
    users = np.arange(len(marked)), tuple(e.user for e in marked)
    marks = Marks(table[:, 0], table[:, 1], *users, asked, starts, images[kept], side[kept] < 2)
    return Tally(marks, np.array([e.time for e in marked]), lengths[:, 1:].sum(1))


def _joined(parts: Sequence[Tally], stale: Ints | None = None) -> Tally:
    """In order, without the `stale` rows of the first. Users are numbered as they first appear."""
    every = [part.marks for part in parts]
    ids, revisions, queries, images, right = (
        np.concatenate([getattr(marks, name) for marks in every])
        for name in ("ids", "revisions", "queries", "images", "right")
    )
    lengths = np.concatenate([np.diff(marks.starts) for marks in every])
    rows = np.delete(np.arange(len(ids)), [] if stale is None else stale)
    rows = rows[np.argsort(ids[rows], kind="stable")]
    starts = np.r_[0, np.cumsum(lengths[rows])]
    if len(rows) < len(ids) or (np.diff(rows) < 0).any():
        # Whole stretches are copied: a change leaves nearly all rows beside their neighbours.
        before = np.r_[0, np.cumsum(lengths)]
        stretches = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
        spans = [slice(0), *(slice(before[s[0]], before[s[-1] + 1]) for s in stretches if len(s))]
        images, right = (np.concatenate([column[span] for span in spans]) for column in (images, right))
    named = np.concatenate([np.array(marks.user_names, object)[marks.users] for marks in every])[
        rows
    ].tolist()
    numbers = {name: number for number, name in enumerate(dict.fromkeys(named))}
    users = np.fromiter(map(numbers.__getitem__, named), np.int64, len(named))
    return Tally(
        Marks(ids[rows], revisions[rows], users, tuple(numbers), queries[rows], starts, images, right),
        np.concatenate([part.times for part in parts])[rows],
        np.concatenate([part.counts for part in parts])[rows],
    )


def _file(connection: Connection) -> Path | None:
    folder = connection.get_execution_options().get("folder")
    return folder / SAVED_FILE if folder else None


def _stamp(connection: Connection, last: int) -> str:
    """Tells this log from one that took another course, as after a restore. Logs only ever grow."""
    entry = connection.execute(select(*entries.c["kind", "user", "time"]).where(entries.c.id == last)).all()
    return log.token_for(_ARRAYS, last, *map(tuple, entry))


def _save(connection: Connection, last: int, tally: Tally) -> None:
    """If two processes write at once, the archive's checksums refuse the mixture."""
    if file := _file(connection):
        facts = json.dumps([last, _stamp(connection, last), tally.marks.user_names]).encode()
        arrays = {name: getattr(tally.marks, name) for name in _ARRAYS}
        with suppress(OSError):
            draft = file.with_suffix(".new.npz")
            draft.touch(mode=0o600)  # as private as the catalog
            np.savez(
                draft, facts=np.frombuffer(facts, np.uint8), times=tally.times, counts=tally.counts, **arrays
            )
            draft.replace(file)


def _saved(connection: Connection) -> list[tuple[int, Tally]]:
    if file := _file(connection):
        # Damage shows as any of many errors, of zipfile's and of NumPy's.
        with suppress(Exception), file.open("rb") as opened:
            saved = np.load(opened)
            last, stamp, names = json.loads(saved["facts"].tobytes())
            if stamp == _stamp(connection, last):
                marks = Marks(user_names=tuple(names), **{name: saved[name] for name in _ARRAYS})
                return [(last, Tally(marks, saved["times"], saved["counts"]))]
    return []
