"""The concept index: finds the best images for a ranking while reading few of them."""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ostend.arrays import Bools, Floats, Ints, find_sorted
from ostend.learning.contract import NO_CONCEPT, Description
from ostend.search.ranking import Block, Ranker, best

EXHAUSTIVE_ROWS = 8192  # reading this many costs less than a search's fixed work, and is exact
PROBED_SHARE = 0.012
GATHERED_BUDGETS = 2  # a filter that keeps up to this many searches' rows gets a copy of them


@dataclass(frozen=True)
class Layout:
    """A model version's images, cell by cell. A row number counts through all the shards."""

    ids: Ints  # (rows,)
    concepts: Ints  # (rows,) the likeliest of each
    cell_starts: Ints  # (cells + 1,)
    typical: Description  # (cells,)
    shard_starts: Ints  # (shards + 1,); no cell spans two
    shard: Callable[[int], Block]

    @cached_property
    def _row_of_id(self) -> Ints:
        rows = np.full(self.ids.max() + 2, -1, np.int32)
        rows[self.ids] = np.arange(len(self.ids))
        return rows

    def rows_of(self, ids: Ints) -> Ints:
        """-1 for an image that is not here."""
        return self._row_of_id.take(ids, mode="clip")

    @cached_property
    def shard_bounds(self) -> list[int]:
        return list(self.shard_starts.tolist())

    def run(self, start: int, end: int) -> tuple[Block, slice]:
        """The shard that holds these rows, and where."""
        shard = bisect(self.shard_bounds, start) - 1
        return self.shard(shard), slice(start - self.shard_bounds[shard], end - self.shard_bounds[shard])

    def gather(self, rows: Ints) -> list[Block]:
        """`rows` ascend."""
        cuts = np.searchsorted(rows, self.shard_starts)
        return [
            self.shard(shard)[rows[cuts[shard] : cuts[shard + 1]] - self.shard_starts[shard]]
            for shard in np.flatnonzero(np.diff(cuts)).tolist()
        ]


@dataclass(frozen=True)
class Found:
    ids: Ints
    scores: Floats
    concepts: Ints
    rows_read: int


@dataclass(frozen=True)
class Index:
    """A stored layout, less the rows that no longer count, plus images that are in no cell."""

    layout: Layout | None = None
    hidden: Bools | None = None  # (rows,)
    loose: Sequence[Block] = field(default=())  # none is empty, and each one's ids ascend

    @cached_property
    def size(self) -> int:
        laid_out = len(self.layout.ids) if self.layout else 0
        return laid_out - (0 if self.hidden is None else int(self.hidden.sum())) + sum(map(len, self.loose))

    def changed(self, gone: Ints, arrived: Sequence[Block]) -> "Index":
        """Without the images in `gone`, and then with those in `arrived`."""
        hidden = self.hidden
        if self.layout and len(rows := _found(self.layout.rows_of(gone))):
            hidden = np.zeros(len(self.layout.ids), bool) if hidden is None else hidden.copy()
            hidden[rows] = True
        kept = [block[~out] if (out := np.isin(block.ids, gone)).any() else block for block in self.loose]
        return Index(self.layout, hidden, _consolidated([*kept, *arrived]))

    def only(self, ids: Ints) -> "Index":
        """The index of these images alone. A few are gathered, so that a search reads no others."""
        if len(ids) <= GATHERED_BUDGETS * self._budget:
            return Index(loose=_consolidated(self._blocks_of(ids)))
        loose = _consolidated([block[np.isin(block.ids, ids)] for block in self.loose])
        if not self.layout:
            return Index(loose=loose)
        hidden = np.ones(len(self.layout.ids), bool)
        hidden[self._visible_rows(self.layout, ids)] = False
        return replace(self, hidden=hidden, loose=loose)

    def lookup(self, ids: Ints) -> Block | None:
        """Those of `ids` that are here, once each and in their order; None if none is."""
        blocks = [block for block in self._blocks_of(ids) if len(block)]
        if not blocks:
            return None
        found = Block.join(blocks)
        if len(found) == 1:
            return found
        distinct, first_places = np.unique(ids, return_index=True)
        return found[np.argsort(first_places[np.searchsorted(distinct, found.ids)])]

    def blocks(self) -> Iterator[Block]:
        """Every image, a bounded number at a time."""
        if self.layout:
            for number, (start, end) in enumerate(pairwise(self.layout.shard_bounds)):
                shard = self.layout.shard(number)
                yield shard if self.hidden is None else shard[~self.hidden[start:end]]
        yield from self.loose

    def search(
        self, rank: Ranker, k: int, leave_out: Ints, within: int = NO_CONCEPT, exact: bool = False
    ) -> Found:
        """The `k` best images. `within` a concept, it reads other cells only to fill the page."""
        wanted = k + len(leave_out)
        spans = self._probe(self.layout, rank, wanted, within, exact) if self.layout else []
        runs = [self.layout.run(*span) for span in spans if self.layout] + [
            (block, slice(None)) for block in self.loose
        ]
        if not runs:
            return Found(np.empty(0, int), np.empty(0), np.empty(0, int), 0)
        ids = np.concatenate([block.ids[rows] for block, rows in runs])
        concepts = np.concatenate([block.description.concepts[rows] for block, rows in runs])
        memberships = np.concatenate([block.description.memberships[rows] for block, rows in runs])
        distances = rank.distances([block.description.points[rows] for block, rows in runs])
        scores, read = rank.scores(concepts, memberships, distances), len(ids)
        if self.hidden is not None and spans:
            shown = np.ones(read, bool)
            hidden = np.concatenate([self.hidden[start:end] for start, end in spans])
            shown[: len(hidden)] = ~hidden
            ids, concepts, distances, scores = ids[shown], concepts[shown], distances[shown], scores[shown]
        top = best(scores, distances, ids, wanted)
        left_out = set(leave_out.tolist())
        top = top[[image not in left_out for image in ids[top].tolist()]][:k]
        return Found(ids[top], scores[top], concepts[top, 0], read)

    @property
    def _budget(self) -> int:
        return max(EXHAUSTIVE_ROWS, int(PROBED_SHARE * len(self.layout.ids)) if self.layout else 0)

    @cached_property
    def _cell_sizes(self) -> Ints:
        assert self.layout
        if self.hidden is None:
            return np.diff(self.layout.cell_starts)
        return np.add.reduceat(~self.hidden, self.layout.cell_starts[:-1], dtype=int)

    def _probe(
        self, layout: Layout, rank: Ranker, wanted: int, within: int, exact: bool
    ) -> list[tuple[int, int]]:
        """The spans of rows to read, each within one shard."""
        if exact or (within == NO_CONCEPT and len(layout.ids) <= self._budget):
            return list(pairwise(layout.shard_bounds))
        starts, sizes, typical = layout.cell_starts, self._cell_sizes, layout.typical
        distances = rank.distances([typical.points])
        scores, enough = (
            rank.scores(typical.concepts, typical.memberships, distances),
            max(self._budget, 4 * wanted),
        )
        if within != NO_CONCEPT:
            own = layout.concepts[starts[:-1]] == within
            scores, enough = np.where(own, np.inf, scores), max(sizes[own].sum(), wanted)
        # Sorting every cell would cost as much as the search, and the first few hundred nearly always do.
        for most in 256, len(sizes):
            order = best(scores, distances, starts, most)
            if (reached := np.cumsum(sizes[order]))[-1] >= enough:
                break
        chosen = np.sort(order[: np.searchsorted(reached, enough) + 1])
        spans: list[tuple[int, int]] = []
        for start, end in np.c_[starts[chosen], starts[chosen + 1]][sizes[chosen] > 0].tolist():
            follows = spans and spans[-1][1] == start and start not in layout.shard_bounds
            spans.append((spans.pop()[0] if follows else start, end))
        return spans

    def _visible_rows(self, layout: Layout, ids: Ints) -> Ints:
        rows = np.unique(_found(layout.rows_of(ids)))
        return rows if self.hidden is None else rows[~self.hidden[rows]]

    def _blocks_of(self, ids: Ints) -> list[Block]:
        blocks = self.layout.gather(self._visible_rows(self.layout, ids)) if self.layout else []
        return blocks + [block[np.unique(find_sorted(block.ids, ids)[1])] for block in self.loose]


def _found(rows: Ints) -> Ints:
    return rows[rows >= 0]


def _consolidated(blocks: Sequence[Block]) -> list[Block]:
    """Small blocks joined, since each costs a search the same fixed time; ids ascending in each."""
    large = [block for block in blocks if len(block) >= EXHAUSTIVE_ROWS]
    small = [block for block in blocks if 0 < len(block) < EXHAUSTIVE_ROWS]
    joined = [*large, Block.join(small)] if small else large
    return [block if (np.diff(block.ids) > 0).all() else block[np.argsort(block.ids)] for block in joined]
