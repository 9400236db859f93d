"""From an encoder's vectors to the rows that learners and search work on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ostend.arrays import Floats


@dataclass(frozen=True)
class Space:
    metric: str
    centre: Sequence[float] | None = None  # with `spread`, for an encoder whose columns differ in scale
    spread: Sequence[float] | None = None

    def prepare(self, vectors: Floats) -> Floats:
        """(n, d) float32. It may overwrite `vectors`."""
        if self.centre is not None:
            vectors -= np.asarray(self.centre, np.float32)
            vectors /= np.asarray(self.spread, np.float32)
        if self.metric == "cosine":
            lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
            vectors /= np.where(lengths > 0, lengths, 1).astype(np.float32)[:, None]
        return vectors

    def resembles(self, other: "Space") -> bool:
        """Whether a model made in one would serve about as well in the other."""
        if self.centre is None or other.centre is None:
            return self == other
        ours, theirs = np.asarray(self.spread), np.asarray(other.spread)
        shift = np.abs(np.subtract(self.centre, other.centre)) / ours
        return bool((shift < 0.25).all() and (np.abs(np.log(theirs / ours)) < 0.25).all())


def moments(vectors: Floats) -> Floats:
    """(3, d) count, sum and sum of squares of each column. They add up over partitions."""
    squares = np.einsum("ij,ij->j", vectors, vectors, dtype=np.float64)
    return np.stack([np.full(len(squares), len(vectors)), vectors.sum(0, dtype=np.float64), squares])


def standardised(metric: str, summed: Floats) -> Space:
    """The space in which the columns with these `moments` have mean 0 and deviation 1."""
    mean, square = summed[1:] / np.maximum(summed[0], 1)
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    # A constant column, such as the hue of grey images, must not have its rounding errors blown up.
    spread = np.where(deviation > 1e-5 * np.sqrt(square), deviation, 1)
    return Space(metric, mean.astype(np.float32).tolist(), spread.astype(np.float32).tolist())
