"""The rows that one search reads, where they lie."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from ostend.arrays import Bools, Floats, Ints
from ostend.search.codes import Coder
from ostend.search.ranking import Block, Ranker, best

Run = tuple[Block, slice]
EVERY_ROW = slice(None)


@dataclass(frozen=True)
class Reading:
    """A place counts through all the runs."""

    runs: Sequence[Run]
    hidden: Bools | None = None  # which of the first places do not count
    coder: Coder | None = None

    def best(self, rank: Ranker, k: int, exactly: bool = True) -> tuple[Block, Floats, int]:
        """The `k` best images in order, their scores, and the rows read.

        Codes find those that may be among them. Unless it need not be done `exactly`, their points decide.
        """
        ids = [block.ids[rows] for block, rows in self.runs]
        starts = [0, *accumulate(map(len, ids))]
        shared, distances = rank.shared([(block.description, rows) for block, rows in self.runs]), None
        if self.coder:
            distances = self.coder.distances(
                rank.point, [b.codes[rows] for b, rows in self.runs if b.codes is not None]
            )
        coder = self.coder if exactly and distances is not None else None
        if distances is None:
            distances = rank.distances([block.description.points[rows] for block, rows in self.runs])
        scores = rank.model.score(shared, distances)
        if self.hidden is not None:
            scores[: len(self.hidden)][self.hidden] = -np.inf
        if not coder:
            top = best(scores, distances, np.concatenate(ids), k)
            top = top[scores[top] > -np.inf]
            return self._pick(top, starts), scores[top], starts[-1]

        hopes = rank.model.score(shared, coder.nearer(distances))
        bar = np.partition(scores, -k)[-k] if len(scores) > k else -np.inf
        places = ((hopes >= bar) & (scores > -np.inf)).nonzero()[0]
        found = self._pick(places, starts)
        distances = rank.distances([found.description.points])
        scores = rank.model.score(shared[places] if len(shared) > 1 else shared, distances)
        top = best(scores, distances, found.ids, k)
        return found[top], scores[top], starts[-1]

    def _pick(self, places: Ints, starts: list[int]) -> Block:
        order = places.argsort()
        ascending = places[order]
        wanted: dict[int, tuple[Block, list[Ints]]] = {}  # the runs of one block follow each other
        for (block, rows), start, (first, last) in zip(
            self.runs, starts, pairwise(ascending.searchsorted(starts).tolist()), strict=False
        ):
            if first < last:
                wanted.setdefault(id(block), (block, []))[1].append(
                    ascending[first:last] + ((rows.start or 0) - start)
                )
        parts = [(block, np.concatenate(rows)) for block, rows in wanted.values()] or [
            (self.runs[0][0], places)
        ]
        picked = Block.join([Block(block.ids[rows], block.description[rows]) for block, rows in parts])
        return picked if (ascending == places).all() else picked[order.argsort()]
