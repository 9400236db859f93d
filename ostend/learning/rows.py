"""A learner's view of the collection's vectors, wherever they lie."""

from collections.abc import Callable
from dataclasses import dataclass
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

    def take(self, ids: Ints) -> Floats:
        return self.vectors[np.searchsorted(self.ids, ids)]


def sample_ids(rows: Rows, most: int, seed: int) -> Ints:
    """At most `most` image ids, ascending, drawn the same way whatever the partitioning."""
    if len(rows.ids) <= most:
        return rows.ids
    return np.sort(np.random.default_rng(seed).choice(rows.ids, most, replace=False))
