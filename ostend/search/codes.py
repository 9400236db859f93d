"""Points in one byte a value. A search's time goes into fetching rows, and these are a quarter the size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import faiss
import numpy as np

from ostend.arrays import Floats, Ints
from ostend.learning.neighbours import nearest

WIDEST_UNCODED = 64
HEADROOM = 1.15  # for the rows that reach beyond the sample
# Steps by which rounding can reorder two distances. Each is off by 0.4 of a step, in deviation.
SLACK = 2.0


@dataclass(frozen=True)
class Coder:
    """All columns have the same step, so that distances between codes are sums of whole numbers."""

    origin: Floats  # (p,)
    step: float

    @classmethod
    def fitted_to(cls, sample: Floats) -> "Coder | None":
        """None where codes would save little, or where they misjudge the sample's own neighbours."""
        low, high = sample.min(axis=0), sample.max(axis=0)
        step = HEADROOM * float((high - low).max(initial=0)) / 255
        if not step or len(low) <= WIDEST_UNCODED:
            return None
        # Each column is shifted a little, or narrow ones that move together would all round together.
        shifts = np.random.default_rng(0).uniform(127, 128, len(low)).astype(np.float32)
        coder, some = cls((low + high) / 2 - shifts * step, step), sample[:: 1 + len(sample) // 2048]
        rounded = coder.encode(some) * np.float32(step)
        true, coded = to_neighbours(some - coder.origin, rounded, rounded)
        faithful = np.median(np.ptp(coded - true, axis=1)) < coder.slack < np.median(true)
        return coder if faithful else None

    def encode(self, points: Floats) -> Ints:
        steps = points - self.origin
        steps /= self.step
        return np.clip(np.rint(steps, out=steps), 0, 255, out=steps).astype(np.uint8)

    def distances(self, point: Floats, runs: Sequence[Ints]) -> Floats | None:
        """Squared, to the rows of each array of codes in turn. None for a point that no code stands for."""
        query = np.rint((point - self.origin) / self.step)
        if query.min() < 0 or query.max() > 255:
            return None
        scanner = self._quantiser.select_InvertedListScanner(faiss.METRIC_L2, None, False, None)
        distances, done = np.empty(sum(map(len, runs)), np.float32), 0
        try:
            scanner.set_query(faiss.swig_ptr(query))
            for codes in runs:
                scanner.distances_to_codes(
                    len(codes), faiss.swig_ptr(codes), faiss.swig_ptr(distances[done:])
                )
                done += len(codes)
        finally:
            # FAISS leaves it to the caller, and taking it over with `thisown` breaks SWIG's table of types.
            type(scanner).__swig_destroy__(scanner)
        distances *= self.step**2
        return distances

    @property
    def slack(self) -> float:
        return SLACK * self.step

    @cached_property
    def _quantiser(self) -> Any:
        return faiss.ScalarQuantizer(len(self.origin), faiss.ScalarQuantizer.QT_8bit_direct)

    def __reduce__(self) -> tuple[type, tuple[Floats, float]]:
        return Coder, (self.origin, self.step)


def to_neighbours(points: Floats, rounded: Floats, queries: Floats) -> tuple[Floats, Floats]:
    """From some points to their ten nearest: the distances, and those between `queries` and `rounded`."""
    near = nearest(points[::16], points, 11)[1][:, 1:]
    true, seeming = (
        np.linalg.norm(to[near] - at[::16, None], axis=2) for at, to in ((points, points), (queries, rounded))
    )
    return true, seeming


def nearer(distances: Floats, slack: float) -> Floats:
    """The least that these estimates of squared distances may be worth against others."""
    return np.square(np.maximum(np.sqrt(np.maximum(distances, 0)) - slack, 0))
