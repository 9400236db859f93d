"""Scores described images against a query, and picks the best."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import faiss
import numpy as np

from ostend.arrays import Floats, Ints
from ostend.learning.contract import Description, Model

# From described images to their scores, and the distances that break ties between equal scores.
Ranker = Callable[[Description], tuple[Floats, Floats]]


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


def squared_distances(point: Floats, points: Floats) -> Floats:
    """From differences, in one pass. Expanding the square would lose near rows that lie far from zero."""
    point, points = np.ascontiguousarray(point, np.float32), np.ascontiguousarray(points, np.float32)
    distances = np.zeros(len(points), np.float32)
    if points.size:
        faiss.fvec_L2sqr_ny(*map(faiss.swig_ptr, (distances, point, points)), len(point), len(points))  # type: ignore[attr-defined]
    return distances


def ranker_for(model: Model, query: Description) -> Ranker:
    """The model's own ranking for the one image in `query`."""
    sought = np.zeros(model.concept_count + 1, np.float32)  # the last is what NO_CONCEPT, -1, looks up
    sought[query.concepts[0]] = query.memberships[0]

    def rank(images: Description) -> tuple[Floats, Floats]:
        shared = np.einsum("ij,ij->i", sought.take(images.concepts), images.memberships)
        distances = squared_distances(query.points[0], images.points)
        return model.score(shared, distances), distances

    return rank


def best(scores: Floats, distances: Floats, ids: Ints, k: int) -> Ints:
    """The places of the `k` highest scores, in order. Ties break by distance, then by id."""
    places = np.arange(len(scores))
    if len(scores) > k:
        places = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
    return places[np.lexsort((ids[places], distances[places], -scores[places]))[:k]]
