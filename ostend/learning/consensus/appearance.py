"""What an image's looks say of its concept. NumPy alone, since search loads it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ostend.arrays import Floats, Ints, squared_distances

BLOCK_VALUES = 1 << 19  # of a table of rows by anchors or concepts
BEYOND = 8.0  # log odds lost at twice the reach
FARTHEST = 3.0  # in widths: a Gaussian's tail says little, so components beyond this count alike


def blocks(rows: int, columns: int) -> list[slice]:
    """At least one slice, so that no rows give empty results of the right shape."""
    step = max(BLOCK_VALUES // max(columns, 1), 128)
    return [slice(at, at + step) for at in range(0, max(rows, 1), step)]


def as_kernel(anchors: Floats) -> Floats:
    """What `closeness` takes: with two more columns, one product gives the squared distances plus 1."""
    return np.column_stack([-2 * anchors, np.ones_like(anchors[:, 0]), np.square(anchors).sum(axis=1) + 1])


def closeness(points: Floats, kernel: Floats) -> Floats:
    """(n, a) the Cauchy kernel. Its long tail makes the choice of width matter little."""
    norms = np.einsum("ij,ij->i", points, points)
    near = np.column_stack([points, norms, np.ones_like(norms)]) @ kernel.T
    return np.reciprocal(np.maximum(near, 1, out=near), out=near)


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
        points = np.empty((len(vectors), self.axes.shape[1]), np.float32)
        for block in blocks(*vectors.shape):
            np.matmul(np.asarray(vectors[block], np.float32) - self.centre, self.axes, out=points[block])
        if self.radius:
            points *= self.radius / np.sqrt(np.maximum(np.einsum("ij,ij->i", points, points), 1e-24))[:, None]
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
    # With many concepts, only those that contend for an image's district are weighed (truncated EM).
    districts: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))  # (r, p) centres
    contenders: Ints = field(default_factory=lambda: np.empty((0, 0), np.int32))  # (r, t) each row ascending

    @cached_property
    def _kernel(self) -> Floats:
        return as_kernel(self.anchors)

    @cached_property
    def _by_concept(self) -> Floats:
        return np.ascontiguousarray(self.ballots.T)

    def contests(self, points: Floats) -> Iterator[tuple[Ints, Ints]]:
        """Every row of `points` once, in blocks, each with the concepts to weigh for it."""
        groups: list[tuple[Ints, Ints]] = [(np.arange(len(points)), np.arange(len(self.offsets)))]
        if len(self.districts):
            nearest = squared_distances(points, self.districts).argmin(axis=1)
            groups = [(np.flatnonzero(nearest == one), self.contenders[one]) for one in np.unique(nearest)]
        for rows, concepts in groups:
            yield from ((rows[cut], concepts) for cut in blocks(len(rows), len(self.anchors) + len(concepts)))

    def among(self, concepts: Ints) -> "Appearance":
        """With only these concepts, which ascend."""
        if len(concepts) == len(self.offsets):
            return self
        ballots, means = self._by_concept[concepts].T, self.means[:, concepts]
        return Appearance(
            self.anchors, ballots, means, self.blend, self.offsets[concepts], self.reach[concepts]
        )

    def closeness(self, points: Floats) -> Floats:
        """(n, a)"""
        return closeness(points, self._kernel)

    def vote(self, near: Floats) -> Floats:
        """(n, k) from `closeness`: roughly each concept's share of the labelled images around each point."""
        return near @ self.ballots

    def component_distances(self, points: Floats) -> Floats:
        """(n, layers, k)"""
        layers, concepts, width = self.means.shape
        return squared_distances(points, self.means.reshape(-1, width)).reshape(-1, layers, concepts)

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
    return vote, np.log(np.maximum(vote, 0) * 30 + 1), gaussian
