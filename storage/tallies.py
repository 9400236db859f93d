"""The log's marks as arrays. A process keeps them, and reads again only the experiences that have changed."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import Connection, Engine, select

from ostend.arrays import Floats, Ints, find_sorted
from ostend.learning.marks import NO_IMAGE, Marks
from ostend.storage import log
from ostend.storage.experiences import Recorded, in_batches
from ostend.storage.schema.log import entries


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


_kept: WeakKeyDictionary[Engine, dict[bool, tuple[int, Tally]]] = WeakKeyDictionary()
_lock = threading.Lock()


def read_tally(connection: Connection, until: int | None = None) -> Tally:
    """Today's is kept, and the last one `until` an entry. Never call it after a transaction appends."""
    last = log.last_entry(connection, until=until)
    with _lock:
        kept = _kept.setdefault(connection.engine, {})
        since, tally = max((k for k in kept.values() if k[0] <= last), key=lambda k: k[0], default=(0, None))
        changed = None if tally is None else _changed(connection, since, last)
        if tally is None or changed is None:
            tally = _joined(_parts(connection, log.ids_of_kinds(connection, [log.EXPERIENCE], last), last))
        elif len(changed):
            stale = find_sorted(tally.marks.ids, changed)[1]
            tally = _joined([tally, *_parts(connection, changed, last)], stale)
        kept[until is None] = last, tally
    return tally


def _changed(connection: Connection, since: int, until: int) -> Ints | None:
    """Ids that include each experience that these entries can have changed. None if it may be any."""
    heads = select(entries.c.id, entries.c.kind, entries.c.target)
    newer = connection.execute(heads.where(entries.c.id > since, entries.c.id <= until))
    further = {id_ for id_, kind, _ in newer if kind in (log.EXPERIENCE, log.MARKS, log.UNDO, log.WITHDRAW)}
    seen, changed = set(), []
    while further:
        seen |= further
        found = log.by_id(connection, list(further)).values()
        if any(entry.kind == log.WITHDRAW and "user" in entry.body for entry in found):
            return None
        changed += [entry.id for entry in found if entry.kind == log.EXPERIENCE]
        further = {id_ for e in found for id_ in (e.target, *e.body.get("experiences", ())) if id_} - seen
    return np.array(sorted(changed), np.int64)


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
