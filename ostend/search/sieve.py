"""A first pass over a broad reading, in two bits a value, that leaves a few hundred rows to be scored.

Where points fill their space evenly, as whitened ones do, no cells hold a query's neighbours in few rows.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import faiss
import numpy as np

from ostend.arrays import Bools, Floats, Ints
from ostend.learning.neighbours import Nearest
from ostend.search.codes import to_neighbours

BITS = 4  # for a pair of values: FAISS looks up codes of this size in the processor's registers
TRAINING_ROWS = 4096
ROWS_AT_ONCE = 4096
DEVIATIONS = 3.0  # of a sketched distance's error, by which two images can change places


@dataclass(frozen=True)
class Sketcher:
    """A product quantiser, after a random turn that gives every pair of columns the same spread."""

    centre: Floats  # (p,)
    turn: Floats  # (p, 2 * pairs) with orthonormal rows
    levels: Floats  # (pairs, 2 ** BITS, 2)
    slack: Floats  # () the distance by which an image can seem farther than it is, against others

    @classmethod
    def fitted_to(cls, sample: Floats) -> "Sketcher":
        width, centre = sample.shape[1], sample.mean(axis=0)
        pairs = (width + 1) // 2
        normal = np.random.default_rng(0).normal(size=(2 * pairs, width))
        turn = np.ascontiguousarray(np.linalg.qr(normal)[0].T, np.float32)
        quantiser: Any = faiss.ProductQuantizer(2 * pairs, pairs, BITS)
        quantiser.cp.min_points_per_centroid = 1
        some = (sample[:: 1 + len(sample) // TRAINING_ROWS] - centre) @ turn
        quantiser.train(some)
        true, sketched = to_neighbours(some, quantiser.decode(quantiser.compute_codes(some)), some)
        slack = np.array(DEVIATIONS * np.sqrt((sketched - true).var(axis=1, ddof=1).mean()), np.float32)
        return cls(centre, turn, faiss.vector_to_array(quantiser.centroids).reshape(pairs, -1, 2), slack)

    def turned(self, points: Floats) -> Floats:
        return np.asarray((points - self.centre) @ self.turn, np.float32)

    def encode(self, points: Floats) -> Ints:
        quantiser, starts = self.quantiser(), range(0, len(points), ROWS_AT_ONCE)
        return np.concatenate(
            [quantiser.compute_codes(self.turned(points[at : at + ROWS_AT_ONCE])) for at in starts]
        )

    def quantiser(self) -> Any:
        quantiser = faiss.ProductQuantizer(self.turn.shape[1], len(self.levels), BITS)
        faiss.copy_array_to_vector(self.levels.ravel(), quantiser.centroids)
        return quantiser


@dataclass(frozen=True)
class Sieve:
    sketcher: Sketcher
    cell_starts: Ints
    sketches: Callable[[], Iterable[Ints]]  # of each shard in turn

    def nearest(self, point: Floats, cells: Ints, count: int, visible: Ints | None) -> Nearest:
        """The rows in `cells` that seem so. `visible` is from `as_bits`."""
        query, cells = self.sketcher.turned(point), np.ascontiguousarray(cells, np.int64)
        settings = faiss.SearchParametersIVF()
        settings.nprobe = len(cells)
        if visible is not None:
            selector = faiss.IDSelectorBitmap(len(visible), faiss.swig_ptr(visible))
            settings.sel = selector  # only a pointer, so the name has to outlive the search
        distances, rows = np.empty(count, np.float32), np.empty(count, np.int64)
        # The wrapper of this method takes no settings, and without them searches would share one `nprobe`.
        asked, probed, estimates, found = map(faiss.swig_ptr, (query, cells, distances, rows))
        self._lists.search_preassigned_c(1, asked, count, probed, None, estimates, found, False, settings)
        return distances[rows >= 0], rows[rows >= 0]

    @cached_property
    def _lists(self) -> Any:
        """FAISS interleaves the sketches in memory of its own. How it does so is not stored."""
        quantiser, cells = self.sketcher.quantiser(), len(self.cell_starts) - 1
        plain: Any = faiss.IndexIVFPQ(faiss.IndexFlatL2(quantiser.d), quantiser.d, cells, quantiser.M, BITS)
        plain.pq, plain.by_residual, plain.is_trained = quantiser, False, True
        for sketches in self.sketches():
            first, plain.ntotal = plain.ntotal, plain.ntotal + len(sketches)
            low, high = self.cell_starts.searchsorted([first, plain.ntotal]).tolist()
            for cell, (start, end) in enumerate(pairwise(self.cell_starts[low : high + 1].tolist()), low):
                rows, codes = np.arange(start, end, dtype=np.int64), sketches[start - first : end - first]
                plain.invlists.add_entries(cell, len(rows), faiss.swig_ptr(rows), faiss.swig_ptr(codes))
        interleaved = faiss.IndexIVFPQFastScan(plain)
        interleaved.orig_invlists = None
        plain.replace_invlists(None)  # or the new index would keep them alive
        return interleaved


def as_bits(visible: Bools) -> Ints:
    return np.packbits(visible, bitorder="little")
