"""Lays images out in cells: each concept's together, and a large concept's in several."""

from dataclasses import dataclass, fields

import faiss
import numpy as np
import scipy.sparse

from ostend.arrays import Bundle, Floats, Ints
from ostend.learning.contract import NO_CONCEPT, Description
from ostend.search.ranking import Block

CELL_ROWS = 256
SAMPLE_A_CELL = 20
CONCEPTS_A_CELL = 4


@dataclass(frozen=True)
class CellPlan:
    """Concept c has the cells firsts[c + 1]:firsts[c + 2]; those before them hold images of no concept."""

    firsts: Ints
    centres: Floats

    def cells_of(self, images: Description) -> Ints:
        slots = images.concepts[:, 0] + 1
        cells = self.firsts[slots]
        for slot in np.flatnonzero(np.diff(self.firsts) > 1):
            if len(rows := np.flatnonzero(slots == slot)):
                centres = self.centres[self.firsts[slot] : self.firsts[slot + 1]]
                cells[rows] += faiss.knn(images.points[rows], centres, 1)[1][:, 0]
        return cells


def sample_size(images: int) -> int:
    """How many images `plan_cells` wants to see."""
    return min(images, max(4 * CELL_ROWS, SAMPLE_A_CELL * images // CELL_ROWS))


def plan_cells(sample: Description, concept_count: int, images: int) -> CellPlan:
    slots = sample.concepts[:, 0] + 1
    seen = np.bincount(slots, minlength=concept_count + 1)
    counts = np.maximum(1, np.round(seen * images / len(sample) / CELL_ROWS)).astype(int)
    firsts = np.r_[0, np.cumsum(counts)]
    centres = np.zeros((firsts[-1], sample.points.shape[1]), np.float32)
    for slot in np.flatnonzero(counts > 1):
        means = faiss.Kmeans(centres.shape[1], int(counts[slot]), niter=8, seed=0, min_points_per_centroid=1)
        means.train(sample.points[slots == slot])
        centres[firsts[slot] : firsts[slot + 1]] = means.centroids
    return CellPlan(firsts, centres)


@dataclass(frozen=True)
class Cells:
    """The cells of one shard that hold any image, in the order of their rows."""

    numbers: Ints
    sizes: Ints
    typical: Description  # of each cell's average image, so that a query ranks cells as it does images


def sort_into_cells(block: Block, cells: Ints, concept_count: int) -> tuple[Block, Cells]:
    order = np.lexsort((block.ids, cells))
    block, images = block[order], block.description[order]
    numbers, member_of, sizes = np.unique(cells[order], return_inverse=True, return_counts=True)
    weights = (1 / sizes[member_of]).astype(np.float32)
    average = scipy.sparse.csr_array((weights, (member_of, np.arange(len(block)))))
    shares = np.zeros((len(numbers), concept_count + CONCEPTS_A_CELL), np.float32)
    np.add.at(shares, (member_of[:, None], images.concepts), images.memberships * weights[:, None])
    likeliest = np.argsort(-shares, axis=1, kind="stable")[:, :CONCEPTS_A_CELL]
    memberships = np.take_along_axis(shares, likeliest, 1)
    concepts = np.where(memberships > 0, likeliest, NO_CONCEPT).astype(np.int32)
    typical = Description(average @ images.points, concepts, memberships, average @ images.outlierness)
    return block, Cells(numbers, sizes, typical)


def pack_block(block: Block) -> Bundle:
    return Bundle({"ids": block.ids} | vars(block.description))


def unpack_block(bundle: Bundle) -> Block:
    return Block(bundle.arrays["ids"], Description(*(bundle.arrays[f.name] for f in fields(Description))))
