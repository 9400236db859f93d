"""The array types that the layers pass to each other, and the few operations that all of them need."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


@dataclass(frozen=True)
class Bundle:
    """Anything that is stored: named numeric arrays and JSON. No pickle, so any version can read it."""

    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


def picked(array: NDArray[Any], rows: slice | Ints) -> NDArray[Any]:
    """`array[rows]`. For rows of a table, `take` is several times as quick as indexing."""
    return array[rows] if isinstance(rows, slice) else array.take(rows, 0)


def find_sorted(sorted_ids: Ints, wanted: Ints) -> tuple[Bools, Ints]:
    """Which of `wanted` are among `sorted_ids`, and where those are."""
    at = np.searchsorted(sorted_ids, wanted)
    found = at < len(sorted_ids)
    found[found] = sorted_ids[at[found]] == wanted[found]
    return found, at[found]


def distinct(values: Ints) -> Ints:
    """`np.unique`, which hashes and is ten times slower on ids unless it is asked for more."""
    return np.unique(values, return_counts=True)[0]


def ranges(starts: Ints, ends: Ints) -> Ints:
    """Every number of each range, end to end."""
    lengths = ends - starts
    return np.repeat(ends - np.cumsum(lengths), lengths) + np.arange(lengths.sum())


def squared_distances(rows: Floats, others: Floats, other_norms: Floats | None = None) -> Floats:
    """By one matrix product, which loses the distances of near rows that lie far from zero."""
    distances = (-2 * rows) @ others.T
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    distances += np.einsum("ij,ij->i", others, others) if other_norms is None else other_norms
    return np.maximum(distances, 0, out=distances)
