"""The rows that one search reads, where they lie."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from ostend.arrays import Bools, Floats, Ints
from ostend.learning.contract import Description
from ostend.search.codes import Coder
from ostend.search.ranking import Block, Ranker, best, distances_from

Run = tuple[Block, slice]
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
    rows_read: int


@dataclass(frozen=True)
class Reading:
    """A place counts through all the runs, of which there is at least one."""

    runs: Sequence[Run]
    hidden: Bools | None = None  # which of the first places do not count
    coder: Coder | None = None

    def best(self, rank: Ranker, k: int, leave_out: Ints) -> Found:
        """Codes tell which images may be among the `k` best, and those images' points decide."""
        wanted, (shared, distances, scores, coder) = k + len(leave_out), self._scored(rank)
        if coder:
            bar = np.partition(scores, -wanted)[-wanted] if len(scores) > wanted else -np.inf
            hopes = rank.model.score(shared, coder.nearer(distances))
            places = ((hopes >= bar) & (scores > -np.inf)).nonzero()[0]
            distances = distances_from(
                rank.point, [block.description.points.take(rows, 0) for block, rows, _ in self._where(places)]
            )
            scores = rank.model.score(shared[places] if len(shared) > 1 else shared, distances)
        else:
            places = np.arange(len(scores))
        top = _leading(scores, distances, self._ids[places] if coder else self._ids, k, leave_out)
        concepts = np.concatenate([block.description.concepts[rows, 0] for block, rows in self.runs])
        return Found(self._ids[places[top]], scores[top], concepts[places[top]], len(self._ids))

    def shortlist(self, rank: Ranker, k: int, leave_out: Ints) -> Shortlist | None:
        """The `k` best images as far as codes can tell. Their points give their order."""
        shared, distances, scores, coder = self._scored(rank)
        places = np.sort(_leading(scores, distances, self._ids, k, leave_out))
        if not len(places):
            return None
        like = vars(self.runs[0][0].description)
        columns = {name: np.empty((len(places), *one.shape[1:]), one.dtype) for name, one in like.items()}
        for block, rows, cut in self._where(places):
            for name, column in vars(block.description).items():
                column.take(rows, 0, columns[name][cut], "clip")  # in the default mode it would copy twice
        images = Block(self._ids[places], Description(**columns))
        distances = distances_from(rank.point, [images.description.points]) if coder else distances[places]
        scores = rank.model.score(shared[places] if len(shared) > 1 else shared, distances)
        return Shortlist(images, best(scores, distances, images.ids, k), len(self._ids))

    def _scored(self, rank: Ranker) -> tuple[Floats, Floats, Floats, Coder | None]:
        """Each place's shared concept, distance and score; and the coder, if they are only its estimates."""
        shared, distances = rank.shared([(block.description, rows) for block, rows in self.runs]), None
        if self.coder:
            codes = [block.codes[rows] for block, rows in self.runs if block.codes is not None]
            distances = self.coder.distances(rank.point, codes)
        coder = None if distances is None else self.coder
        if distances is None:
            distances = distances_from(
                rank.point, [block.description.points[rows] for block, rows in self.runs]
            )
        scores = rank.model.score(shared, distances)
        if self.hidden is not None:
            scores[: len(self.hidden)][self.hidden] = -np.inf
        return shared, distances, scores, coder

    @cached_property
    def _ids(self) -> Ints:
        return np.concatenate([block.ids[rows] for block, rows in self.runs])

    def _where(self, places: Ints) -> list[tuple[Block, Ints, slice]]:
        """For each run that has any of these ascending places: its block, their rows there, and which."""
        spans = [rows.indices(len(block.ids)) for block, rows in self.runs]
        firsts = [0, *accumulate(end - start for start, end, _ in spans)]
        cuts = pairwise(places.searchsorted(firsts).tolist())
        return [
            (block, places[low:high] + (start - first), slice(low, high))
            for (block, _), (start, _, _), first, (low, high) in zip(
                self.runs, spans, firsts, cuts, strict=False
            )
            if low < high
        ]


def _leading(scores: Floats, distances: Floats, ids: Ints, k: int, leave_out: Ints) -> Ints:
    top = best(scores, distances, ids, k + len(leave_out))
    left_out = set(leave_out.tolist())  # for a page or so, far quicker than `np.isin`
    kept = np.array([image not in left_out for image in ids[top].tolist()], bool)
    return top[kept & (scores[top] > -np.inf)][:k]
