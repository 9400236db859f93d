"""What an image's looks say of its concept. NumPy alone, since search loads it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ostend.arrays import Floats, Ints

BLOCK_VALUES = 1 << 19  # of a table of rows by anchors or concepts
BEYOND = 8.0  # log odds lost at twice the reach
FARTHEST = 3.0  # in widths: a Gaussian's tail says little, so components beyond this count alike


def squared_distances(rows: Floats, others: Floats, other_norms: Floats | None = None) -> Floats:
    distances = (-2 * rows) @ others.T
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    distances += np.einsum("ij,ij->i", others, others) if other_norms is None else other_norms
    return np.maximum(distances, 0, out=distances)


def blocks(rows: int, columns: int) -> list[slice]:
    """At least one slice, so that no rows give empty results of the right shape."""
    step = max(BLOCK_VALUES // max(columns, 1), 128)
    return [slice(at, at + step) for at in range(0, max(rows, 1), step)]


def closeness(distances: Floats) -> Floats:
    """The Cauchy kernel, in place. Its long tail makes the choice of width matter little."""
    distances += 1
    return np.reciprocal(distances, out=distances)


def likeliest(logits: Floats, count: int) -> tuple[Ints, Floats]:
    """The best columns of each row, best first, and their values, which become -inf in `logits`."""
    rows = np.arange(len(logits))
    columns = np.empty((len(logits), min(count, logits.shape[1])), np.int32)
    values = np.empty(columns.shape, logits.dtype)
    for place in range(columns.shape[1]):
        best = columns[:, place] = logits.argmax(axis=1)
        values[:, place], logits[rows, best] = logits[rows, best], -np.inf
    return columns, values


@dataclass(frozen=True)
class Projection:
    """Into the space where concepts are round, scaled so that an image's neighbourhood is about 1 wide."""

    centre: Floats  # (d,)
    axes: Floats  # (d, p)
    radius: Floats  # () points lie on a sphere of this radius, unless it is 0

    def __call__(self, vectors: Floats) -> Floats:
        points = (np.asarray(vectors, np.float32) - self.centre) @ self.axes
        if self.radius:
            points *= self.radius / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
        return points


@dataclass(frozen=True)
class Appearance:
    """A vote of anchor images and a Gaussian term for each concept, blended into log odds against clutter."""

    anchors: Floats  # (a, p)
    ballots: Floats  # (a, k) what each anchor says for each concept, to a point that coincides with it
    means: Floats  # (layers, k, p) each concept's components; one with fewer repeats them
    blend: Floats  # (3,) the weights of `terms`
    offsets: Floats  # (k,)
    reach: Floats  # (k,) the squared distance from its components beyond which a concept is in doubt

    @cached_property
    def _norms(self) -> tuple[Floats, Floats]:
        return np.square(self.anchors).sum(axis=1), np.square(self.means).sum(axis=2).ravel()

    def closeness(self, points: Floats) -> Floats:
        """(n, a)"""
        return closeness(squared_distances(points, self.anchors, self._norms[0]))

    def vote(self, near: Floats) -> Floats:
        """(n, k) from `closeness`: roughly each concept's share of the labelled images around each point."""
        return near @ self.ballots

    def component_distances(self, points: Floats) -> Floats:
        """(n, layers, k)"""
        layers, concepts, width = self.means.shape
        return squared_distances(points, self.means.reshape(-1, width), self._norms[1]).reshape(
            -1, layers, concepts
        )

    def logits(self, vote: Floats, component_distances: Floats) -> Floats:
        nearest = component_distances.min(axis=1)
        # The blend is fitted where there are marks. Far from them, the least unlikely concept is no answer.
        logits = self.offsets - BEYOND * np.clip(nearest / self.reach - 1, 0, 1.5)
        for weight, term in zip(self.blend, terms(vote, nearest), strict=True):
            logits += weight * term
        return logits


def terms(vote: Floats, nearest: Floats) -> tuple[Floats, Floats, Floats]:
    """`nearest` (n, k) is the squared distance to each concept's nearest component."""
    gaussian = np.maximum(nearest.min(axis=1, keepdims=True) - nearest, -FARTHEST)
    return vote, np.log1p(np.maximum(vote, 0) * 30), gaussian
