"""A learner's view of the collection's vectors, wherever they lie."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any, Protocol, TypeVar

import numpy as np

from ostend.arrays import Floats, Ints

T = TypeVar("T")


@dataclass(frozen=True)
class Partition:
    """As many rows as one task may hold. Read-only."""

    ids: Ints  # (n,) image ids, ascending, with gaps
    vectors: Floats  # (n, d) float32: unit length for the cosine metric, standardised for classic features


class Rows(Protocol):
    @property
    def ids(self) -> Ints:
        """Every image id, ascending."""

    @property
    def width(self) -> int: ...

    def map(self, step: Callable[..., T], *args: Any) -> list[T]:
        """`step(partition, *args)` for each partition, in order; on Dask workers if there are several.

        `step` and `args` are pickled, and a distributed call costs 30 ms or more.
        """

    def sum(self, step: Callable[..., T], *args: Any) -> T:
        """The sum of what `map` would give. Workers add up their own share, so more rows send no more."""

    def map_chosen(self, step: Callable[..., T], ids: Ints, tables: Sequence[Any], *args: Any) -> list[T]:
        """`step(partition, *tables, *args)` over the images `ids` alone, which ascend.

        Each table has a row for each of them, and a step is sent only the rows of its own.
        """

    def take(self, ids: Ints) -> Floats:
        """The vectors of these images, in the order given."""


@dataclass(frozen=True)
class ArrayRows:
    """Rows that are in memory already."""

    ids: Ints
    vectors: Floats
    partition_rows: int = 1 << 17

    @property
    def width(self) -> int:
        return int(self.vectors.shape[1])

    def map(self, step: Callable[..., T], *args: Any) -> list[T]:
        cuts = [slice(at, at + self.partition_rows) for at in range(0, len(self.ids), self.partition_rows)]
        return [step(Partition(self.ids[cut], self.vectors[cut]), *args) for cut in cuts]

    def sum(self, step: Callable[..., T], *args: Any) -> T:
        return reduce(add, self.map(step, *args))

    def map_chosen(self, step: Callable[..., T], ids: Ints, tables: Sequence[Any], *args: Any) -> list[T]:
        return [
            step(Partition(ids[cut], self.take(ids[cut])), *(table[cut] for table in tables), *args)
            for cut in cuts_at(ids, self.ids[:: self.partition_rows]).values()
        ]

    def take(self, ids: Ints) -> Floats:
        return self.vectors[np.searchsorted(self.ids, ids)]


def cuts_at(ids: Ints, firsts: Ints | Sequence[int]) -> dict[int, slice]:
    """The stretch of ascending `ids` in each partition that has any, from the partitions' first ids."""
    bounds = [*np.searchsorted(ids, firsts).tolist(), len(ids)]
    return {number: slice(start, end) for number, (start, end) in enumerate(pairwise(bounds)) if start < end}


def sample_ids(rows: Rows, most: int, seed: int) -> Ints:
    """At most `most` image ids, ascending, drawn the same way whatever the partitioning."""
    if len(rows.ids) <= most:
        return rows.ids
    return np.sort(np.random.default_rng(seed).choice(rows.ids, most, replace=False))
