"""A model version's images as they are stored, cell by cell."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.learning.contract import Description
from ostend.learning.neighbours import nearest
from ostend.search.codes import Coder, nearer
from ostend.search.ranking import Block, Ranker
from ostend.search.reading import EVERY_ROW, Reading, Run
from ostend.search.sieve import Sieve

PAGE = 21  # the results that the budget is measured for, with the query itself
BAR_SETTERS = 8  # for each wanted row


@dataclass(frozen=True)
class Layout:
    """A row number counts through all the shards."""

    ids: Ints  # (rows,)
    concepts: Ints  # (rows,) the likeliest of each
    cell_starts: Ints  # (cells + 1,)
    typical: Description  # (cells,) each cell's average image, so that a query ranks cells as it does images
    shard_starts: Ints  # (shards + 1,); no cell spans two
    shard: Callable[[int], Block]
    pointless: Callable[[int], Block]  # the same without its points, which are nearly all of its bytes
    by_concept: bool  # whether all the images of a cell have the same likeliest concept
    budget: int  # the rows that a search reads
    coder: Coder | None = None
    sieve: Sieve | None = None

    @cached_property
    def _row_of_id(self) -> Ints:
        rows = np.full(self.ids.max() + 2, -1, np.int32)
        rows[self.ids] = np.arange(len(self.ids))
        return rows

    def rows_of(self, ids: Ints) -> Ints:
        """Of those images that are here."""
        rows = self._row_of_id.take(ids, mode="clip")
        return rows[rows >= 0]

    @cached_property
    def shard_bounds(self) -> list[int]:
        return list(self.shard_starts.tolist())

    @cached_property
    def cell_concepts(self) -> Ints:
        return self.concepts[self.cell_starts[:-1]]

    @cached_property
    def _cells(self) -> Reading:
        codes = self.coder.encode(self.typical.points) if self.coder else None
        cells = Block(np.arange(len(self.typical)), self.typical, codes=codes)
        return Reading([(cells, EVERY_ROW)], coder=self.coder)

    @cached_property
    def _cell_places(self) -> list[tuple[int, slice]]:
        shards = self.shard_starts.searchsorted(self.cell_starts[:-1], "right") - 1
        starts, ends = (
            rows - self.shard_starts[shards] for rows in (self.cell_starts[:-1], self.cell_starts[1:])
        )
        return list(zip(shards.tolist(), map(slice, starts.tolist(), ends.tolist()), strict=True))

    def runs(self, cells: Ints) -> list[Run]:
        """Where these cells lie. They ascend, and those that follow each other make one run."""
        runs: list[tuple[Block, slice]] = []
        for shard, rows in map(self._cell_places.__getitem__, cells.tolist()):
            block = self.shard(shard)
            if runs and runs[-1][0] is block and runs[-1][1].stop == rows.start:
                rows = slice(runs.pop()[1].start, rows.stop)
            runs.append((block, rows))
        return list(runs)

    def image(self, image: int) -> tuple[int, Block] | None:
        """Its row and itself, at a fraction of the cost of `scattered`."""
        row = self._row_of_id.item(min(image, len(self._row_of_id) - 1))
        if row < 0:
            return None
        shard = bisect(self.shard_bounds, row) - 1
        block, first = self.shard(shard), row - self.shard_bounds[shard]
        at = slice(first, first + 1)
        return row, Block(block.ids[at], block.description[at])

    def scattered(self, rows: Ints) -> list[Run]:
        """Where these rows lie. They ascend."""
        cuts = rows.searchsorted(self.shard_starts)
        shards = (cuts[1:] > cuts[:-1]).nonzero()[0].tolist()
        return [
            (self.shard(shard), rows[cuts[shard] : cuts[shard + 1]] - self.shard_bounds[shard])
            for shard in shards
        ]

    def rank_cells(self, rank: Ranker) -> tuple[Floats, Floats]:
        """Each cell's score and distance."""
        scored = self._cells.scored(rank)
        return scored.scores, scored.distances

    def sift(self, rank: Ranker, cells: Ints, wanted: int, visible: Ints | None) -> Ints | None:
        """The few rows of these cells that can be among the `wanted` best, ascending. None if many can."""
        assert self.sieve
        distances, rows = self.sieve.nearest(rank.point, cells, most := sifted_for(wanted), visible)
        if len(rows) <= wanted:
            return np.sort(rows)
        # The nearest few set a score to beat. Any other row may share as much with the query as a row can.
        few = np.argsort(rows[: BAR_SETTERS * wanted])
        shared = rank.shared([(block.description, own) for block, own in self.scattered(rows[few])])
        bar = np.partition(rank.model.score(shared, distances[few]), -wanted)[-wanted]
        hopes = rank.model.score(rank.most_shared, nearer(distances, float(self.sieve.sketcher.slack)))
        rows = rows[hopes >= bar]
        return np.sort(rows) if len(rows) < most else None

    def place(self, block: Block) -> list[Block]:
        """Images that it holds, described anew, each with the cell that it would now lie in.

        Not for new images: those of a new kind would scatter over the cells, and miss each other.
        """
        if not self.by_concept:
            return [replace(block, cells=nearest(block.description.points, self.typical.points, 1)[1][:, 0])]
        cells, likeliest = np.full(len(block), -1), block.description.concepts[:, 0]
        for concept in np.intersect1d(likeliest, self.cell_concepts):
            rows, own = np.flatnonzero(likeliest == concept), np.flatnonzero(self.cell_concepts == concept)
            cells[rows] = own[nearest(block.description.points[rows], self.typical.points[own], 1)[1][:, 0]]
        return by_placing(replace(block, cells=cells))


def sifted_for(wanted: int) -> int:
    """The most rows that may pass the sieve."""
    return 2048 + 12 * wanted


def by_placing(block: Block) -> list[Block]:
    """The images that have a cell, and apart from them those with -1, which every search reads."""
    assert block.cells is not None
    return [block[block.cells >= 0], replace(block[block.cells < 0], cells=None)]
