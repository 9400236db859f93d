"""The rows that one search reads, where they lie."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ostend.arrays import Bools, Floats, Ints, find_sorted, picked
from ostend.learning.contract import Description
from ostend.search.codes import Coder, nearer
from ostend.search.ranking import Block, Ranker, among_best, best, distances_from

Run = tuple[Block, slice | Ints]
EVERY_ROW = slice(None)


@dataclass(frozen=True)
class Found:
    ids: Ints
    scores: Floats
    concepts: Ints
    rows_read: int

    @classmethod
    def nothing(cls) -> "Found":
        return cls(np.empty(0, int), np.empty(0), np.empty(0, int), 0)


@dataclass(frozen=True)
class Shortlist:
    """For a finer ranking to choose from."""

    images: Block  # as they were read, since sorting their points would cost as much as reading them
    order: Ints
    distances: Floats  # squared, from the ranker's point
    rows_read: int


class Scored(NamedTuple):
    """By place."""

    shared: Floats  # as `Ranker.shared`
    distances: Floats
    scores: Floats
    coder: Coder | None  # if these are only its estimates

    def exactly(self, rank: Ranker, places: Ints, points: Sequence[Floats]) -> "Scored":
        """These places alone, by their points."""
        shared = self.shared[places] if len(self.shared) > 1 else self.shared
        distances = distances_from(rank.point, points)
        return Scored(shared, distances, rank.model.score(shared, distances), None)


@dataclass(frozen=True)
class Reading:
    """A place counts through all the runs, of which there is at least one."""

    runs: Sequence[Run]
    hidden: Bools | None = None  # which of the first places do not count
    coder: Coder | None = None
    sifted_out: int = 0  # the rows that a sieve read, and that are in no run

    def best(self, rank: Ranker, k: int, leave_out: Ints) -> Found:
        """Codes tell which images may be among the `k` best, and those images' points decide."""
        wanted, scored, ids = k + len(leave_out), self.scored(rank), self._ids
        places = np.arange(len(ids))
        if scored.coder:
            bar = np.partition(scored.scores, -wanted)[-wanted] if len(ids) > wanted else -np.inf
            hopes = rank.model.score(scored.shared, nearer(scored.distances, scored.coder.slack))
            places = ((hopes >= bar) & (scored.scores > -np.inf)).nonzero()[0]
            points = [block.description.points.take(rows, 0) for block, rows, _ in self._where(places)]
            scored, ids = scored.exactly(rank, places, points), ids[places]
        top = _leading(best, scored, ids, k, leave_out)
        concepts = np.concatenate([block.description.concepts[rows, 0] for block, rows in self.runs])
        return Found(ids[top], scored.scores[top], concepts[places[top]], len(self._ids) + self.sifted_out)

    def shortlist(self, rank: Ranker, k: int, leave_out: Ints) -> Shortlist | None:
        """The `k` best images as far as codes can tell. Their points give their order."""
        scored = self.scored(rank)
        places = _leading(among_best, scored, self._ids, k, leave_out)
        if not len(places):
            return None
        like = vars(self.runs[0][0].description)
        columns = {name: np.empty((len(places), *one.shape[1:]), one.dtype) for name, one in like.items()}
        for block, rows, cut in self._where(places):
            for name, column in vars(block.description).items():
                column.take(rows, 0, columns[name][cut], "clip")  # in the default mode it would copy twice
        images = Block(self._ids[places], Description(**columns))
        scored = scored.exactly(rank, places, [images.description.points])
        order = best(scored.scores, scored.distances, images.ids, k)
        return Shortlist(images, order, scored.distances, len(self._ids) + self.sifted_out)

    def scored(self, rank: Ranker) -> Scored:
        """By the codes where they can tell, and else by the points."""
        shared, distances = rank.shared([(block.description, rows) for block, rows in self.runs]), None
        if self.coder:
            codes = [picked(block.codes, rows) for block, rows in self.runs if block.codes is not None]
            distances = self.coder.distances(rank.point, codes)
        coder = None if distances is None else self.coder
        if distances is None:
            points = [picked(block.description.points, rows) for block, rows in self.runs]
            distances = distances_from(rank.point, points)
        scores = rank.model.score(shared, distances)
        if self.hidden is not None:
            scores[: len(self.hidden)][self.hidden] = -np.inf
        return Scored(shared, distances, scores, coder)

    @cached_property
    def _ids(self) -> Ints:
        return np.concatenate([block.ids[rows] for block, rows in self.runs])

    def _where(self, places: Ints) -> list[tuple[Block, Ints, slice]]:
        """For each run that has any of these ascending places: its block, their rows there, and which."""
        runs = [
            (block, range(*rows.indices(len(block.ids))) if isinstance(rows, slice) else rows)
            for block, rows in self.runs
        ]
        firsts = [0, *accumulate(len(rows) for _, rows in runs)]
        cuts = pairwise(places.searchsorted(firsts).tolist())
        return [
            (block, _at(rows, places[low:high] - first), slice(low, high))
            for (block, rows), first, (low, high) in zip(runs, firsts, cuts, strict=False)
            if low < high
        ]


def _at(rows: range | Ints, places: Ints) -> Ints:
    return places + rows.start if isinstance(rows, range) else rows[places]


def _leading(choose: Callable[..., Ints], scored: Scored, ids: Ints, k: int, leave_out: Ints) -> Ints:
    """The places that `choose` gives for the `k` best images that count."""
    top = among_best(scored.scores, scored.distances, ids, k + len(leave_out))
    top = top[~find_sorted(np.sort(leave_out), ids[top])[0] & (scored.scores[top] > -np.inf)]
    return top[choose(scored.scores[top], scored.distances[top], ids[top], k)]
