"""The subspace that a mixture is fitted in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.errors import OstendError
from ostend.learning.rows import ArrayRows, Partition, Rows, sample_ids

T = TypeVar("T")
SAMPLE = 10_000  # images that stand in for a larger collection while a fit finds its start


@dataclass(frozen=True, eq=False)
class Subspace:
    centre: Floats  # (d,)
    basis: Floats  # (d, p)
    radius: Floats  # (1,) the root of the summed variances of the original features

    @classmethod
    def principal(cls, rows: Rows, most: int, seed: int) -> "Subspace":
        """The leading principal axes, scaled together to a mean variance of 1. Flat directions go."""
        if not len(rows.ids):
            raise OstendError("There is nothing to learn from: add images first.")
        vectors = rows.take(sample_ids(rows, SAMPLE, seed)).astype(np.float64)
        centre = vectors.mean(axis=0).astype(np.float32)
        vectors -= centre
        variances, axes = np.linalg.eigh(vectors.T @ vectors / len(vectors))
        kept = np.clip(np.sum(variances > 1e-10 * variances[-1]), 1, most)
        unit = np.sqrt(variances[-kept:].mean()) or 1.0
        basis = np.ascontiguousarray(axes[:, ::-1][:, :kept] / unit, np.float32)
        return cls(centre, basis, np.sqrt(np.abs(variances).sum(keepdims=True)))

    def reduce(self, vectors: Floats) -> Floats:
        return (np.asarray(vectors, np.float32) - self.centre) @ self.basis


@dataclass(frozen=True)
class ReducedRows:
    """`Rows`, as seen in a space."""

    original: Rows
    space: Subspace

    @property
    def ids(self) -> Ints:
        return self.original.ids

    @property
    def width(self) -> int:
        return int(self.space.basis.shape[1])

    def map(self, step: Callable[..., T], *args: Any) -> list[T]:
        return self.original.map(self._reduced(step), *args)

    def map_chosen(self, step: Callable[..., T], ids: Ints, tables: Sequence[Any], *args: Any) -> list[T]:
        return self.original.map_chosen(self._reduced(step), ids, tables, *args)

    def sum(self, step: Callable[..., T], *args: Any) -> T:
        return self.original.sum(self._reduced(step), *args)

    def take(self, ids: Ints) -> Floats:
        return self.space.reduce(self.original.take(ids))

    def _reduced(self, step: Callable[..., T]) -> Callable[..., T]:
        return partial(_reduced_step, self.space, step)


def _reduced_step(space: Subspace, step: Callable[..., T], partition: Partition, *args: Any) -> T:
    return step(Partition(partition.ids, space.reduce(partition.vectors)), *args)


def sample_of(rows: Rows, seed: int, including: Ints | None = None) -> ArrayRows:
    ids = sample_ids(rows, SAMPLE, seed)
    ids = ids if including is None else np.union1d(ids, including)
    return ArrayRows(ids, rows.take(ids))
