"""Lays images out in cells of near ones. Where concepts lead in the ranking, a cell holds only one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import faiss
import numpy as np
import scipy.sparse

from ostend.arrays import Floats, Ints
from ostend.learning.contract import NO_CONCEPT, Description, Model, ranks_by_concepts
from ostend.learning.neighbours import nearest, nearest_in_groups
from ostend.search.layout import Layout
from ostend.search.ranking import Block

CELL_ROWS = 256
SAMPLE_A_CELL = 20
CONCEPTS_A_CELL = 4
MOST_UNGROUPED = 512  # centres
PROBES = 6
FEWEST_AXES = 48
TELLING = 1.5


@dataclass(frozen=True)
class Centres:
    """Many come in groups, so that finding a point's nearest does not cost all of them."""

    points: Floats
    groups: Ints | None = None  # (centres,)
    of_groups: Floats | None = None

    @classmethod
    def of(cls, sample: Floats, count: int) -> "Centres":
        if count <= MOST_UNGROUPED:
            return cls(_means(sample, count))
        coarse = _means(sample, round(count**0.5))
        used, homes = np.unique(nearest(sample, coarse, 1)[1][:, 0], return_inverse=True)
        shares = np.maximum(np.bincount(homes) * count // len(sample), 1)
        fine = [_means(sample[homes == group], share) for group, share in enumerate(shares.tolist())]
        return cls(np.concatenate(fine), np.repeat(np.arange(len(used)), shares), coarse[used])

    def nearest_to(self, points: Floats) -> Ints:
        if self.groups is None or self.of_groups is None:
            return nearest(points, self.points, 1)[1][:, 0]
        probes = nearest(points, self.of_groups, PROBES)[1]
        return nearest_in_groups(points, probes, self.points, self.groups, 1)[1][:, 0]


@dataclass(frozen=True)
class CellPlan:
    """Slot c + 1 has the cells of concept c, and slot 0 those for no concept, or for any if it is alone."""

    slots: Sequence[Centres]
    axes: Floats | None = None  # (p, fewer) onto which points are projected to meet the centres

    @cached_property
    def firsts(self) -> Ints:
        return np.cumsum([0, *(len(centres.points) for centres in self.slots)])

    @property
    def by_concept(self) -> bool:
        return len(self.slots) > 1

    @property
    def width(self) -> int:
        """Of the images' points."""
        return int(self.slots[0].points.shape[1]) if self.axes is None else len(self.axes)

    def cells_of(self, images: Description) -> Ints:
        slots = (images.concepts[:, 0] + 1) * self.by_concept
        cells, points = self.firsts[slots], images.points if self.axes is None else images.points @ self.axes
        for slot in np.intersect1d(slots, np.flatnonzero(np.diff(self.firsts) > 1)):
            rows = np.flatnonzero(slots == slot) if self.by_concept else slice(None)
            cells[rows] += self.slots[slot].nearest_to(points[rows])
        return cells


def cell_rows(images: int) -> int:
    """A search ranks every cell and reads a few, so both grow as the root of the collection."""
    return max(CELL_ROWS, round(images**0.5 / 4))


def sample_size(images: int) -> int:
    """How many images `plan_cells` wants to see."""
    return min(images, max(4 * CELL_ROWS, SAMPLE_A_CELL * images // cell_rows(images)))


def plan_cells(sample: Description, model: Model, images: int) -> CellPlan:
    by_concept = model.searches_one_concept or _concepts_lead(sample, model)
    slots = (sample.concepts[:, 0] + 1) * by_concept
    seen = np.bincount(slots, minlength=model.concept_count * by_concept + 1)
    counts = np.maximum(1, np.round(seen * images / len(sample) / cell_rows(images))).astype(int)
    axes = None if by_concept else _telling_axes(sample.points)
    points = sample.points if axes is None else sample.points @ axes
    return CellPlan(
        [Centres.of(points[slots == slot], count) for slot, count in enumerate(counts.tolist())], axes
    )


def _telling_axes(points: Floats) -> Floats | None:
    """Those with more spread than most. Along the rest, a cell's few samples would fit only noise."""
    if points.shape[1] <= 2 * FEWEST_AXES or len(points) < 16 * points.shape[1]:
        return None
    spreads, axes = np.linalg.eigh(np.cov(points[:: 1 + len(points) // 20_000].T))
    count = max(np.sum(spreads > TELLING * np.median(spreads)), FEWEST_AXES)
    return np.ascontiguousarray(axes[:, -count:], np.float32)


def _concepts_lead(sample: Description, model: Model) -> bool:
    """Whether an image of the query's concept that is fairly near passes a copy of the query outside it."""
    if not ranks_by_concepts(model):
        return False
    some = sample.points[:: 1 + len(sample) // 2048]
    usual = np.median(nearest(some[::8], some, 20)[0][:, -1])
    within, outside = model.score(np.array([1.0, 0.0]), np.array([usual / 2, 0.0]))
    return bool(within > outside)


def _means(points: Floats, count: int) -> Floats:
    if count == 1:
        return points.sum(axis=0, keepdims=True) / max(len(points), 1)
    means = faiss.Kmeans(points.shape[1], count, niter=8, seed=0, min_points_per_centroid=1)
    means.train(points)
    return np.asarray(means.centroids)


@dataclass(frozen=True)
class Cells:
    """The cells of one shard that hold any image, in the order of their rows."""

    numbers: Ints
    sizes: Ints
    typical: Description


def sort_into_cells(block: Block, cells: Ints) -> tuple[Block, Ints]:
    order = np.lexsort((block.ids, cells))
    return block[order], cells[order]


def describe_cells(images: Description, cells: Ints, concept_count: int) -> Cells:
    numbers, member_of, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    weights = (1 / sizes[member_of]).astype(np.float32)
    average = scipy.sparse.csr_array((weights, (member_of, np.arange(len(cells)))))
    shares = np.zeros((len(numbers), concept_count + CONCEPTS_A_CELL), np.float32)
    np.add.at(shares, (member_of[:, None], images.concepts), images.memberships * weights[:, None])
    likeliest = np.argsort(-shares, axis=1, kind="stable")[:, :CONCEPTS_A_CELL]
    memberships = np.take_along_axis(shares, likeliest, 1)
    concepts = np.where(memberships > 0, likeliest, NO_CONCEPT).astype(np.int32)
    typical = Description(average @ images.points, concepts, memberships, average @ images.outlierness)
    return Cells(numbers, sizes, typical)


def lay_out(block: Block, model: Model) -> Layout:
    """In memory, for a collection so small that a search reads all of it."""
    plan = plan_cells(block.description, model, len(block))
    block, cell_of_row = sort_into_cells(block, plan.cells_of(block.description))
    cells = describe_cells(block.description, cell_of_row, model.concept_count)
    starts, concepts = np.r_[0, np.cumsum(cells.sizes)], block.description.concepts[:, 0]
    shard = (block,).__getitem__
    return Layout(
        block.ids, concepts, starts, cells.typical, starts[[0, -1]], shard, shard, plan.by_concept, len(block)
    )
