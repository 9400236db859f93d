"""The products [1, x, upper(x x^T)], in which log densities and moments are both linear."""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.mixture.loops import TILE


@dataclass(frozen=True, eq=False)
class Expansion:
    """Product p is column `left[p]` times column `right[p]` of [1, x]: first 1, then x, then the rest."""

    width: int
    correlated: bool  # if not, the rest are only the squares
    left: Ints
    right: Ints
    pairs: Ints  # (tiles, size, 2): the same, padded with 1 x 1

    def coefficients(self, constant: Floats, linear: Floats, quadratic: Floats) -> Floats:
        """(tiles, k, size) for constant + linear . x + x^T quadratic x, the last (k, d, d) or diagonals."""
        if self.correlated:
            left, right = self.left[self.width + 1 :] - 1, self.right[self.width + 1 :] - 1
            quadratic = quadratic[:, left, right] * np.where(left == right, 1, 2)
        tiles, size, _ = self.pairs.shape
        padding = np.zeros((len(constant), tiles * size - len(self.left)))
        flat = np.column_stack([constant, linear, quadratic, padding])
        return flat.reshape(-1, tiles, size).swapaxes(0, 1)

    def moments(self, tiled: Floats) -> tuple[Floats, Floats, Floats]:
        """From summed products (tiles, k, size): the sums of 1, of x, and of x x^T or its diagonal."""
        flat = tiled.swapaxes(0, 1).reshape(tiled.shape[1], -1)
        edge = self.width + 1
        if not self.correlated:
            return flat[:, 0], flat[:, 1:edge], flat[:, edge : len(self.left)]
        places = np.empty((edge, edge), np.int64)
        places[self.left, self.right] = places[self.right, self.left] = np.arange(len(self.left))
        return flat[:, 0], flat[:, 1:edge], flat.take(places[1:, 1:], axis=1)


@lru_cache(maxsize=16)
def expansion(width: int, correlated: bool) -> Expansion:
    left, right = np.triu_indices(width + 1) if correlated else _squares(width)
    tiles = ceil(len(left) / TILE)
    pairs = np.zeros((tiles * ceil(len(left) / tiles), 2), np.int64)
    pairs[: len(left)] = np.column_stack([left, right])
    return Expansion(width, correlated, left, right, pairs.reshape(tiles, -1, 2))


def _squares(width: int) -> tuple[Ints, Ints]:
    columns = np.arange(1, width + 1)
    return np.r_[np.zeros(width + 1, np.int64), columns], np.r_[0, columns, columns]
