"""A collection's vectors as `Rows`: partitions that workers read from Zarr by themselves."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache, cached

from ostend.arrays import Bundle, Floats, Ints
from ostend.learning.rows import Partition
from ostend.learning.space import Space
from ostend.storage.arrays import Arrays, Ref
from ostend.storage.segments import Placement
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

    def located(self) -> Placement:
        if isinstance(self.placement, Placement):
            return self.placement
        stored = self.arrays.read(self.placement)
        refs = {int(number): Ref(*ref) for number, ref in stored.facts.items()}
        return Placement(stored.arrays["ids"], stored.arrays["segments"], stored.arrays["rows"], refs)

    def read(self, placement: Placement) -> Floats:
        return self.space.prepare(placement.read(self.arrays, self.width))


@dataclass(frozen=True)
class StoredRows:
    parts: tuple[Part, ...]
    pool: Pool | None  # None on a worker, which finds its own way to the others

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredRows, (self.parts, None)

    @property
    def width(self) -> int:
        return self.parts[0].width

    @property
    def ids(self) -> Ints:
        return self._placement.ids

    def map(self, step: Callable[..., T], *args: Any) -> list[T]:
        if self.pool is None and len(self.parts) > 1:
            from distributed import worker_client

            # Unlike get_client(), this gives up the task's slot, which the steps may need.
            with worker_client() as client:
                return list(OnDask(client).map(_on_partition, self.parts, step, args))
        return list((self.pool or InProcess()).map(_on_partition, self.parts, step, args))

    def take(self, ids: Ints) -> Floats:
        rows = np.searchsorted(self.ids, ids)
        return (
            _load(self.parts[0]).vectors[rows]
            if len(self.parts) == 1
            else self.parts[0].read(self._placement[rows])
        )

    def seen_in(self, space: Space) -> "StoredRows":
        return StoredRows(tuple(replace(part, space=space) for part in self.parts), self.pool)

    @cached_property
    def _placement(self) -> Placement:
        each = [part.located() for part in self.parts]
        ids, segments, rows = (
            np.concatenate([getattr(one, name) for one in each]) for name in ("ids", "segments", "rows")
        )
        refs = {number: ref for one in each for number, ref in one.refs.items()}
        return Placement(ids, segments, rows, refs)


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
    parts = []
    for number, rows in enumerate(np.array_split(np.arange(len(placement.ids)), count)):
        own = placement[rows]
        # Stored once, so that what each task is sent does not grow with the rows.
        handle = own if isinstance(pool, InProcess) else arrays.write("scratch", lease, _pack(own))
        parts.append(Part(arrays, handle, width, space, f"{lease} {number}"))
    return StoredRows(tuple(parts), pool)


def forget_partitions() -> None:
    _load.cache_clear()


def _pack(placement: Placement) -> Bundle:
    refs = {str(number): placement.refs[number] for number in np.unique(placement.segments).tolist()}
    return Bundle({"ids": placement.ids, "segments": placement.segments, "rows": placement.rows}, refs)


def _on_partition(part: Part, step: Callable[..., T], args: tuple[Any, ...]) -> T:
    return step(_load(part), *args)


@cached(
    LRUCache(CACHED_BYTES, getsizeof=lambda loaded: loaded.vectors.nbytes),
    key=lambda part: (part.name, repr(part.space)),
    lock=threading.Lock(),
)
def _load(part: Part) -> Partition:
    placement = part.located()
    vectors = part.read(placement)
    vectors.flags.writeable = False
    return Partition(placement.ids, vectors)
