"""A collection's vectors as `Rows`: partitions that workers read from Zarr by themselves."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache, cached

from ostend.arrays import Bundle, Floats, Ints
from ostend.learning.rows import Partition, cuts_at
from ostend.learning.space import Space
from ostend.storage.arrays import SCRATCH, Arrays, Ref
from ostend.storage.library.segments import Placement
from ostend.tasks.pools import InProcess, OnDask, Pool

T = TypeVar("T")
PARTITION_ROWS = 1 << 16
PARTITION_VALUES = 1 << 24
CACHED_BYTES = 400 << 20  # of partitions, in each process


@dataclass(frozen=True)
class Part:
    """One partition: the placement of its images, or for workers the Zarr group that holds it."""

    arrays: Arrays
    placement: Placement | Ref
    width: int
    space: Space
    name: str
    first: int  # image id
    kept: bool  # in memory between steps, which serves nothing unless most partitions can be

    def located(self) -> Placement:
        if isinstance(self.placement, Placement):
            return self.placement
        stored = self.arrays.read(self.placement)
        refs = {int(number): Ref(*ref) for number, ref in stored.facts.items()}
        return Placement(stored.arrays["ids"], stored.arrays["segments"], stored.arrays["rows"], refs)

    def read(self, placement: Placement) -> Floats:
        return self.space.prepare(placement.read(self.arrays, self.width))

    def whole(self) -> Partition:
        return _kept(self) if self.kept else _load(self)

    def take(self, ids: Ints) -> Floats:
        placement = self.located()
        rows = np.searchsorted(placement.ids, ids)
        return (
            _kept(self).vectors[rows]
            if self.kept and 2 * len(ids) > len(placement.ids)
            else self.read(placement[rows])
        )


@dataclass(frozen=True)
class StoredRows:
    parts: tuple[Part, ...]
    pool: Pool | None  # None on a worker, which finds its own way to the others

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredRows, (self.parts, None)

    @property
    def width(self) -> int:
        return self.parts[0].width

    @cached_property
    def ids(self) -> Ints:
        return np.concatenate([part.located().ids for part in self.parts])

    def map(self, step: Callable[..., T], *args: Any) -> list[T]:
        with self._workers() as pool:
            return list(pool.map(_on_partition, self.parts, step, args))

    def map_chosen(self, step: Callable[..., T], ids: Ints, tables: Sequence[Any], *args: Any) -> list[T]:
        # A step has a fixed cost, so partitions with few chosen rows share one.
        groups: list[tuple[tuple[Part, ...], slice]] = []
        for number, cut in cuts_at(ids, [part.first for part in self.parts]).items():
            parts: tuple[Part, ...] = (self.parts[number],)
            if groups and cut.stop - groups[-1][1].start <= len(self.ids) // len(self.parts) // 2:
                earlier, start = groups.pop()
                parts, cut = earlier + parts, slice(start.start, cut.stop)
            groups.append((parts, cut))
        items = ((parts, ids[cut], [table[cut] for table in tables]) for parts, cut in groups)
        with self._workers() as pool:
            return list(pool.map(_on_chosen, items, step, args))

    def sum(self, step: Callable[..., T], *args: Any) -> T:
        with self._workers() as pool:
            return pool.sum(_on_partition, self.parts, step, args)

    @contextmanager
    def _workers(self) -> Iterator[Pool]:
        if self.pool is None and len(self.parts) > 1:
            from distributed import worker_client

            # Unlike get_client(), this gives up the task's slot, which the steps may need.
            with worker_client() as client:
                yield OnDask(client)
        else:
            yield self.pool or InProcess()

    def take(self, ids: Ints) -> Floats:
        if len(self.parts) == 1:
            return self.parts[0].whole().vectors[np.searchsorted(self.ids, ids)]
        return _take(self.parts, ids)

    def seen_in(self, space: Space) -> "StoredRows":
        return StoredRows(tuple(replace(part, space=space) for part in self.parts), self.pool)


def partition(
    arrays: Arrays,
    lease: str,
    placement: Placement,
    width: int,
    space: Space,
    pool: Pool,
    most_rows: int | None = None,
) -> StoredRows:
    """Equal parts, whose number depends on the data alone, so that any cluster sums in the same order."""
    count = math.ceil(len(placement.ids) / (most_rows or min(PARTITION_ROWS, PARTITION_VALUES // width)))
    kept = 4 * width * len(placement.ids) <= CACHED_BYTES * pool.slots
    parts = []
    for number, rows in enumerate(np.array_split(np.arange(len(placement.ids)), count)):
        own = placement[rows]
        # Stored once, so that what each task is sent does not grow with the rows.
        handle = own if isinstance(pool, InProcess) else arrays.write(SCRATCH, lease, _pack(own))
        parts.append(Part(arrays, handle, width, space, f"{lease} {number}", int(own.ids[0]), kept))
    return StoredRows(tuple(parts), pool)


def forget_partitions() -> None:
    _kept.cache_clear()


def _pack(placement: Placement) -> Bundle:
    refs = {str(number): placement.refs[number] for number in np.unique(placement.segments).tolist()}
    return Bundle({"ids": placement.ids, "segments": placement.segments, "rows": placement.rows}, refs)


def _on_partition(part: Part, step: Callable[..., T], args: tuple[Any, ...]) -> T:
    return step(part.whole(), *args)


def _on_chosen(
    item: tuple[Sequence[Part], Ints, Sequence[Any]], step: Callable[..., T], args: tuple[Any, ...]
) -> T:
    parts, ids, tables = item
    return step(Partition(ids, parts[0].take(ids) if len(parts) == 1 else _take(parts, ids)), *tables, *args)


def _take(parts: Sequence[Part], ids: Ints) -> Floats:
    order, vectors = np.argsort(ids, kind="stable"), np.empty((len(ids), parts[0].width), np.float32)
    for number, cut in cuts_at(ids[order], [part.first for part in parts]).items():
        vectors[order[cut]] = parts[number].take(ids[order[cut]])
    return vectors


@cached(
    LRUCache(CACHED_BYTES, getsizeof=lambda loaded: loaded.vectors.nbytes),
    key=lambda part: (part.name, repr(part.space)),
    lock=threading.Lock(),
)
def _kept(part: Part) -> Partition:
    return _load(part)


def _load(part: Part) -> Partition:
    placement = part.located()
    vectors = part.read(placement)
    vectors.flags.writeable = False
    return Partition(placement.ids, vectors)
