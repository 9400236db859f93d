"""Scores described images against a query, and picks the best."""

from collections.abc import Sequence
from dataclasses import dataclass

import faiss
import numpy as np

from ostend.arrays import Floats, Ints, picked
from ostend.learning.contract import Description, Model, ranks_by_concepts


@dataclass(frozen=True)
class Block:
    """Some images, with what the model says of them."""

    ids: Ints
    description: Description
    cells: Ints | None = None  # for images outside a layout, the cell that each is read with
    codes: Ints | None = None  # of the points, in an index that has a `Coder`

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | Ints | np.ndarray) -> "Block":
        cells, codes = (None if column is None else column[rows] for column in (self.cells, self.codes))
        return Block(self.ids[rows], self.description[rows], cells, codes)

    @classmethod
    def join(cls, parts: Sequence["Block"]) -> "Block":
        if len(parts) == 1:
            return parts[0]
        ids, description = (
            np.concatenate([p.ids for p in parts]),
            Description.join([p.description for p in parts]),
        )
        return cls(ids, description, _joined([p.cells for p in parts]), _joined([p.codes for p in parts]))


def _joined(columns: Sequence[Ints | None]) -> Ints | None:
    present = [column for column in columns if column is not None]
    return np.concatenate(present) if len(present) == len(columns) else None


@dataclass(frozen=True)
class Ranker:
    model: Model
    point: Floats  # float32
    # (concepts + 1,) the query's memberships; the last is what NO_CONCEPT, -1, looks up.
    # None where they count for nothing.
    sought: Floats | None = None

    @property
    def most_shared(self) -> Floats:
        """(1,) the most that `shared` can be."""
        return np.zeros(1, np.float32) if self.sought is None else self.sought.max(keepdims=True)

    def shared(self, runs: Sequence[tuple[Description, slice | Ints]]) -> Floats:
        """The chance that each row is in the query's concept; or one 0 for all."""
        if self.sought is None:
            return np.zeros(1, np.float32)
        concepts = np.concatenate([picked(images.concepts, rows) for images, rows in runs])
        memberships = np.concatenate([picked(images.memberships, rows) for images, rows in runs])
        shared: Floats = np.einsum("ij,ij->i", self.sought.take(concepts), memberships)
        return shared


def distances_from(point: Floats, runs: Sequence[Floats]) -> Floats:
    """Squared, to the rows of each array in turn, with no copy of them.

    From differences: expanding the square would lose near rows that lie far from zero.
    """
    distances, done = np.zeros(sum(map(len, runs)), np.float32), 0
    point = np.ascontiguousarray(point, np.float32)
    origin, width = faiss.swig_ptr(point), len(point)
    for points in runs:
        if points.size:
            points = np.ascontiguousarray(points, np.float32)
            faiss.fvec_L2sqr_ny(  # type: ignore[attr-defined]
                faiss.swig_ptr(distances[done:]), origin, faiss.swig_ptr(points), width, len(points)
            )
        done += len(points)
    return distances


def ranker_for(model: Model, query: Description) -> Ranker:
    """The model's own ranking for the one image in `query`."""
    point = np.ascontiguousarray(query.points[0], np.float32)
    if not ranks_by_concepts(model):
        return Ranker(model, point)
    sought = np.zeros(model.concept_count + 1, np.float32)
    sought[query.concepts[0]] = query.memberships[0]
    return Ranker(model, point, sought)


def best(scores: Floats, distances: Floats, ids: Ints, k: int) -> Ints:
    """The places of the `k` highest scores, in order. Ties break by distance, then by id."""
    return _in_order(_reaching(scores, k), scores, distances, ids)[:k]


def among_best(scores: Floats, distances: Floats, ids: Ints, k: int) -> Ints:
    """The same places, ascending."""
    places = _reaching(scores, k)
    return places if len(places) <= k else np.sort(_in_order(places, scores, distances, ids)[:k])


def _reaching(scores: Floats, k: int) -> Ints:
    return (
        (scores >= np.partition(scores, -k)[-k]).nonzero()[0] if len(scores) > k else np.arange(len(scores))
    )


def _in_order(places: Ints, scores: Floats, distances: Floats, ids: Ints) -> Ints:
    if len(places) > 100:  # one quick sort nearly always does, and is cheaper than three
        by_score = places[(-scores[places]).argsort()]
        if (scores[by_score[1:]] < scores[by_score[:-1]]).all():
            return by_score
    return places[np.lexsort((ids[places], distances[places], -scores[places]))]
