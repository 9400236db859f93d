"""The products [1, x, upper(x x^T)], in which log densities and moments are both linear."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.mixture.products import STRIP

# Rows times components times (dimensions + 8): less work than this does not repay setting up an expansion.
SMALLEST_EXPANDED = 150_000


@dataclass(frozen=True, eq=False)
class Expansion:
    """Each product is of two columns of [1, x]: first 1, then x, then the quadratic ones, then padding."""

    width: int
    pairs: Ints  # (products, 2)
    places: Ints  # (d, d), or (d,) for squares alone: which product each quadratic term is
    sources: Ints  # for each quadratic product, its first term in `places`, flattened
    repeats: Ints  # and how many terms it stands for

    def coefficients(self, constant: Floats, linear: Floats, quadratic: Floats) -> Floats:
        """(k, products) for constant + linear . x + x^T quadratic x, each quadratic shaped like `places`."""
        terms = quadratic.reshape(len(constant), -1).take(self.sources, axis=1) * self.repeats
        padding = np.zeros((len(constant), len(self.pairs) - 1 - self.width - len(self.sources)))
        return np.column_stack([constant, linear, terms, padding])

    def moments(self, grouped: Floats, count: int) -> tuple[Floats, Floats, Floats]:
        """From summed products (groups, products, GROUP): the sums of 1, x, and x x^T or its diagonal."""
        flat = grouped.mT.reshape(-1, len(self.pairs))[:count]
        return flat[:, 0], flat[:, 1 : self.width + 1], flat.take(self.places, axis=1)


def middle(rows: Floats) -> Floats:
    """A centre to expand about: a rough median that is one of each column's values.

    So a constant column becomes exactly zero, and a stray row or component does not move it.
    """
    sample = rows[:: 1 + len(rows) // 64]
    return np.sort(sample, axis=0)[len(sample) // 2]


def precisions_for(dtype: np.dtype) -> list[np.dtype]:
    """The types to try for rows of this one, fastest first."""
    return [dtype] if dtype == np.float64 else [dtype, np.dtype(np.float64)]


@lru_cache(maxsize=16)
def expansion(width: int, correlated: bool) -> Expansion:
    left, right = np.triu_indices(width) if correlated else np.diag_indices(width)
    numbers = width + 1 + np.arange(len(left))
    pairs = np.zeros((numbers[-1] // STRIP * STRIP + STRIP, 2), np.int64)
    pairs[: width + 1, 1] = np.arange(width + 1)
    pairs[numbers] = np.column_stack([left, right]) + 1
    places = numbers
    if correlated:
        places = np.empty((width, width), np.int64)
        places[left, right] = places[right, left] = numbers
    return Expansion(width, pairs, places, left * width + right if correlated else left, 1 + (left != right))
