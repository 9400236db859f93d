"""Scores described images against a query, and picks the best."""

from collections.abc import Sequence
from dataclasses import dataclass

import faiss
import numpy as np

from ostend.arrays import Floats, Ints
from ostend.learning.contract import Description, Model


@dataclass(frozen=True)
class Block:
    """Some images, with what the model says of them."""

    ids: Ints
    description: Description

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | Ints | np.ndarray) -> "Block":
        return Block(self.ids[rows], self.description[rows])

    @classmethod
    def join(cls, parts: Sequence["Block"]) -> "Block":
        if len(parts) == 1:
            return parts[0]
        return cls(np.concatenate([p.ids for p in parts]), Description.join([p.description for p in parts]))


@dataclass(frozen=True)
class Ranker:
    model: Model
    point: Floats  # float32
    sought: Floats  # (concepts + 1,) the query's memberships; the last is what NO_CONCEPT, -1, looks up

    def distances(self, runs: Sequence[Floats]) -> Floats:
        """Squared, to the rows of each array in turn, with no copy of them.

        From differences: expanding the square would lose near rows that lie far from zero.
        """
        distances, done = np.zeros(sum(map(len, runs)), np.float32), 0
        for points in runs:
            if points.size:
                buffers = map(
                    faiss.swig_ptr, (distances[done:], self.point, np.ascontiguousarray(points, np.float32))
                )
                faiss.fvec_L2sqr_ny(*buffers, len(self.point), len(points))  # type: ignore[attr-defined]
            done += len(points)
        return distances

    def scores(self, concepts: Ints, memberships: Floats, distances: Floats) -> Floats:
        shared = np.einsum("ij,ij->i", self.sought.take(concepts), memberships)
        return self.model.score(shared, distances)


def ranker_for(model: Model, query: Description) -> Ranker:
    """The model's own ranking for the one image in `query`."""
    sought = np.zeros(model.concept_count + 1, np.float32)
    sought[query.concepts[0]] = query.memberships[0]
    return Ranker(model, np.ascontiguousarray(query.points[0], np.float32), sought)


def best(scores: Floats, distances: Floats, ids: Ints, k: int) -> Ints:
    """The places of the `k` highest scores, in order. Ties break by distance, then by id."""
    places = np.arange(len(scores))
    if len(scores) > k:
        places = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
    return places[np.lexsort((ids[places], distances[places], -scores[places]))[:k]]
