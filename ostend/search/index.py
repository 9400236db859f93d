"""The concept index: finds the best images for a ranking while reading few of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ostend.arrays import Bools, Ints, distinct, find_sorted, ranges
from ostend.learning.contract import NO_CONCEPT, Description, Model
from ostend.search.codes import Coder
from ostend.search.layout import PAGE, Layout, sifted_for
from ostend.search.ranking import Block, Ranker, best, ranker_for
from ostend.search.reading import EVERY_ROW, Found, Reading, Run, Shortlist
from ostend.search.sieve import as_bits

GATHERED_ROWS = 16_384  # a filter that keeps up to this many gets a copy of them, and is exact
SMALL_BLOCK = 8192
COPYING = 20  # rows that are read in place in the time that one is copied out
SIFTING = 4  # a sieve pays once there are this many rows for each that may pass it


@dataclass(frozen=True)
class Index:
    """A stored layout, less the rows that no longer count, plus the images that came or changed since."""

    layout: Layout | None = None
    hidden: Bools | None = None  # (rows,)
    loose: Sequence[Block] = field(default=())  # none is empty, and each one's ids ascend
    coder: Coder | None = None  # of every block's codes

    @cached_property
    def size(self) -> int:
        laid_out = len(self.layout.ids) if self.layout else 0
        hidden = 0 if self.hidden is None else int(np.count_nonzero(self.hidden))
        return laid_out - hidden + sum(map(len, self.loose))

    def changed(self, gone: Ints, arrived: Sequence[Block]) -> "Index":
        """Without the images in `gone`, and then with those in `arrived`."""
        layout, hidden = self.layout, self.hidden
        if layout and len(rows := layout.rows_of(gone)):
            hidden = np.zeros(len(layout.ids), bool) if hidden is None else hidden.copy()
            hidden[rows] = True
        if coder := self.coder:
            arrived = [
                replace(block, codes=coder.encode(block.description.points)) if block.codes is None else block
                for block in arrived
            ]
        kept = [block[~out] if (out := np.isin(block.ids, gone)).any() else block for block in self.loose]
        return replace(self, hidden=hidden, loose=_consolidated([*kept, *arrived]))

    def only(self, ids: Ints) -> "Index":
        """The index of these images alone."""
        if len(ids) <= GATHERED_ROWS:
            return Index(
                loose=_consolidated([block[rows] for block, rows in self._runs_of(distinct(ids))]),
                coder=self.coder,
            )
        loose = _consolidated([block[np.isin(block.ids, ids)] for block in self.loose])
        if not self.layout:
            return Index(loose=loose)
        hidden = np.ones(len(self.layout.ids), bool)
        hidden[self._visible(self.layout.rows_of(ids))] = False
        return replace(self, hidden=hidden, loose=loose)

    def lookup(self, ids: Ints) -> Block | None:
        """Those of `ids` that are here, once each and in their order; None if none is."""
        stored = self.layout.image(ids.item()) if self.layout and len(ids) == 1 else None
        if stored and (self.hidden is None or not self.hidden[stored[0]]):
            return stored[1]
        asked = dict.fromkeys(ids.tolist())
        if not (runs := self._runs_of(np.fromiter(asked, int))):
            return None
        found = Block.join([Block(block.ids[rows], block.description[rows]) for block, rows in runs])
        place_of = {image: place for place, image in enumerate(found.ids.tolist())}
        return found[np.array([place_of[image] for image in asked if image in place_of])]

    def blocks(self) -> Iterator[Block]:
        """Every image, a bounded number at a time. Their points may be left out."""
        if self.layout:
            for number, (start, end) in enumerate(pairwise(self.layout.shard_bounds)):
                shard = self.layout.pointless(number)
                yield shard if self.hidden is None else shard[~self.hidden[start:end]]
        yield from self.loose

    def search_for(
        self, model: Model, query: Description, k: int, leave_out: Ints, exact: bool = False
    ) -> Found:
        """By the model's own ranking for the one image in `query`."""
        within = int(query.concepts[0, 0]) if model.searches_one_concept else NO_CONCEPT
        return self.search(ranker_for(model, query), k, leave_out, within, exact)

    def search(
        self, rank: Ranker, k: int, leave_out: Ints, within: int = NO_CONCEPT, exact: bool = False
    ) -> Found:
        """The `k` best images. `within` a concept, it reads other cells only to fill the page."""
        wanted = k + len(leave_out)
        reading = self._reading(rank, wanted, max(wanted / PAGE, 1) ** 0.5, within, exact)
        return reading.best(rank, k, leave_out) if reading.runs else Found.nothing()

    def shortlist(self, rank: Ranker, k: int, leave_out: Ints, exact: bool = False) -> Shortlist | None:
        """As `Reading.shortlist`."""
        reading = self._reading(rank, k + len(leave_out), 1, NO_CONCEPT, exact)
        return reading.shortlist(rank, k, leave_out) if reading.runs else None

    def _reading(self, rank: Ranker, wanted: int, budgets: float, within: int, exact: bool) -> Reading:
        layout, coder = self.layout, None if exact else self.coder
        if not layout or exact or (within == NO_CONCEPT and len(layout.ids) <= layout.budget):
            shards = (
                [layout.shard(number) for number in range(len(layout.shard_starts) - 1)] if layout else []
            )
            return Reading([(block, EVERY_ROW) for block in (*shards, *self.loose)], self.hidden, coder)
        cells = self._probe(layout, rank, wanted, max(int(budgets * layout.budget), 4 * wanted), within)
        beside: list[Run] = [(block, EVERY_ROW) for block in self._beside(cells) if len(block)]
        starts, ends = layout.cell_starts[cells], layout.cell_starts[cells + 1]
        spanned, counting = int((ends - starts).sum()), int(self._laid_out[cells].sum())
        sifts = layout.sieve and spanned > SIFTING * sifted_for(wanted)
        if sifts and (rows := layout.sift(rank, cells, wanted, self._visible_bits)) is not None:
            return Reading(layout.scattered(rows) + beside, None, coder, counting - len(rows))
        if self.hidden is None:
            return Reading(layout.runs(cells) + beside, None, coder)
        rows = ranges(starts, ends)
        if COPYING * counting < spanned:
            return Reading(layout.scattered(self._visible(rows)) + beside, None, coder)
        return Reading(layout.runs(cells) + beside, self.hidden[rows], coder)

    def _probe(self, layout: Layout, rank: Ranker, wanted: int, enough: int, within: int) -> Ints:
        """The cells to read, ascending."""
        (scores, distances), sizes = layout.rank_cells(rank), self._cell_sizes
        if within != NO_CONCEPT:
            own = layout.cell_concepts == within
            scores, enough = np.where(own, np.inf, scores), max(sizes[own].sum(), wanted)
        # Sorting every cell would cost as much as the search, and the first few nearly always do.
        for most in 16 + 2 * enough * len(sizes) // max(self.size, 1), len(sizes):
            order = best(scores, distances, layout.cell_starts, most)
            if (reached := sizes[order].cumsum())[-1] >= enough:
                break
        return np.sort(order[: reached.searchsorted(enough) + 1])

    def _beside(self, cells: Ints) -> list[Block]:
        """The loose images that are read with these cells."""
        if not self.loose:
            return []
        chosen = np.zeros(len(self._cell_sizes), bool)
        chosen[cells] = True
        return [
            block if block.cells is None else block[chosen.take(block.cells).nonzero()[0]]
            for block in self.loose
        ]

    @cached_property
    def _laid_out(self) -> Ints:
        """(cells,) the rows of each that count."""
        assert self.layout
        if self.hidden is None:
            return np.diff(self.layout.cell_starts)
        return np.add.reduceat(~self.hidden, self.layout.cell_starts[:-1], dtype=int)

    @cached_property
    def _cell_sizes(self) -> Ints:
        """The same with their loose images."""
        sizes = self._laid_out
        placed = [block.cells for block in self.loose if block.cells is not None]
        return sizes + np.bincount(np.concatenate(placed), minlength=len(sizes)) if placed else sizes

    @cached_property
    def _visible_bits(self) -> Ints | None:
        return None if self.hidden is None else as_bits(~self.hidden)

    def _visible(self, rows: Ints) -> Ints:
        return rows if self.hidden is None else rows[~self.hidden[rows]]

    def _runs_of(self, ids: Ints) -> list[Run]:
        """No id may come twice."""
        runs = self.layout.scattered(np.sort(self._visible(self.layout.rows_of(ids)))) if self.layout else []
        return runs + [(block, rows) for block in self.loose if len(rows := find_sorted(block.ids, ids)[1])]


def _consolidated(blocks: Sequence[Block]) -> list[Block]:
    """Small blocks joined, since each costs a search the same fixed time; ids ascending in each."""
    joined = [block for block in blocks if len(block) >= SMALL_BLOCK]
    for placed in True, False:
        small = [
            block for block in blocks if 0 < len(block) < SMALL_BLOCK and (block.cells is not None) == placed
        ]
        joined += [Block.join(small)] if small else []
    return [block if (np.diff(block.ids) > 0).all() else block[np.argsort(block.ids)] for block in joined]
