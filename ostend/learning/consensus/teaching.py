"""The M-step for appearance: the projection, the components, the anchors' ballots and their blend."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.linalg.blas import strmm
from scipy.optimize import minimize

from ostend.arrays import Floats, Ints, find_sorted, squared_distances
from ostend.learning.consensus import districts
from ostend.learning.consensus.appearance import Appearance, Projection, as_kernel, blocks, closeness, terms
from ostend.learning.consensus.votes import best_in_each, dense
from ostend.mixture.kernel import accumulate_top
from ostend.mixture.parameters import Form, softmax
from ostend.mixture.statistics import Statistics, spread

MOST_EXAMPLES = 32_768
LAYERS = 3  # the most components of one concept
COMPONENT_IMAGES = 40
REACH = 1.5
MOST_ANCHORS = 2048
RIDGE = 0.1
WIDTH = 3.0
# The weights of the three terms, of the log of a concept's size, and the log odds against clutter.
USUAL_BLEND = np.array([4.0, 0.7, 1.0, 0.0, 0.0])
BLEND_VALUES = 300_000


@dataclass(frozen=True)
class Shape:
    shrinkage: float = 0.3
    dimensions: int = 96
    anchors: int = 512


# For ranking mostly by distance. Which near image is nearest is told by the directions of least variance too.
METRIC = Shape(shrinkage=0.1, dimensions=512)


@dataclass(frozen=True)
class Examples:
    """The labelled images that appearance is fitted to. Any first few are spread over all concepts."""

    ids: Ints  # (n,)
    targets: sp.csr_array  # (n, k) memberships
    weights: Floats  # (n,) how surely each is labelled at all
    concepts: Ints  # (n,) the likeliest

    @classmethod
    def of(cls, ids: Ints, labels: sp.csr_array, priority: Floats) -> "Examples":
        """`labels` (images, k) has rows that sum to at most 1. `priority` (images,) is a random order."""
        weights, entries = labels.sum(axis=1), labels.tocoo()
        best = best_in_each(entries.row, entries.data)
        best = best[weights[entries.row[best]] > 0.1]
        best = best[np.lexsort((priority[entries.row[best]], entries.col[best]))]
        images, concepts = entries.row[best], entries.col[best]
        place = np.arange(len(images)) - np.searchsorted(concepts, concepts)
        # Between a share by size, which starves rare concepts, and equal shares, which starve varied ones.
        order = np.argsort(place / np.sqrt(np.bincount(concepts)[concepts]), kind="stable")[:MOST_EXAMPLES]
        images, weights = images[order], weights[images[order]]
        targets = sp.csr_array(labels[images] / weights[:, None], dtype=np.float32)
        return cls(ids[images], targets, weights.astype(np.float32), concepts[order])

    def statistics(self, rows: Floats, layers: Ints | int = 0, form: Form = "tied") -> Statistics:
        count = self.targets.shape[1]
        components = self.concepts + count * layers
        total = count * (int(np.max(layers)) + 1)
        return accumulate_top(rows, components[:, None], self.weights[:, None], total, form)


@dataclass(frozen=True)
class Lesson:
    """An appearance, and what it takes to judge each of its examples as if that one had been left out.

    An image that voted for its own label would confirm every mistake.
    """

    projection: Projection
    metric: Projection
    appearance: Appearance
    examples: Examples
    leverage: Floats  # (n,) each example's part in its own vote
    stretch: Floats  # (n, layers) how much farther, squared, its concept's components would lie without it

    def left_out(
        self, points: Floats, examples: Ints, concepts: Ints, among: Appearance
    ) -> tuple[Floats, Floats]:
        """The vote and the component distances of `concepts`, which ascend, and whose appearance is `among`.

        `examples` gives each point's row, or -1 for a stranger.
        """
        vote, distances = among.vote(self.appearance.closeness(points)), among.component_distances(points)
        rows = np.flatnonzero(examples >= 0)
        own, leverage = examples[rows], self.leverage[examples[rows], None]
        vote[rows] = (vote[rows] - leverage * dense(self.examples.targets, own, concepts)) / (1 - leverage)
        listed, columns = find_sorted(concepts, self.examples.concepts[own])
        rows, own = rows[listed], own[listed]
        distances[rows, :, columns] = (distances[rows, :, columns] + 1e-3) * self.stretch[own]
        return vote, distances


def _fit_projection(statistics: Statistics, vectors: Floats, shape: Shape, spherical: bool) -> Projection:
    """Whiten by the shrunk within-concept covariance, and keep the directions of greatest total variance."""
    size, width = statistics.counts.sum(), vectors.shape[1]
    centre = statistics.counts @ statistics.means / size
    between = spread(statistics.counts, statistics.means - centre, "tied")
    # Few examples cannot pin a covariance down, whatever the setting.
    shrinkage = shape.shrinkage + (1 - shape.shrinkage) * width / (width + size)
    level = (np.trace(statistics.scatter) + 1e-3 * np.trace(between)) / width or 1.0
    within = (1 - shrinkage) * statistics.scatter + shrinkage * level * np.eye(width)
    axes = scipy.linalg.eigh(statistics.scatter + between, within)[1][:, ::-1][:, : shape.dimensions]
    axes *= np.sqrt(size)
    projection = Projection(
        centre.astype(np.float32),
        np.ascontiguousarray(axes, np.float32),
        np.array(float(spherical), np.float32),
    )
    scale = np.float32(1 / _neighbourhood(projection(vectors[:2048])))
    return Projection(projection.centre, projection.axes * scale, projection.radius * scale)


def _neighbourhood(points: Floats) -> float:
    distances = np.sort(squared_distances(points[:256], points), axis=1)
    typical = np.median(distances[:, min(20, len(points) - 1)])
    # Duplicates can make every neighbourhood empty.
    return float(np.sqrt(WIDTH * max(typical, 0.01 * distances.mean()))) or 1.0


def teach(
    examples: Examples, vectors: Floats, evidence: sp.csr_array, shape: Shape, spherical: bool
) -> Lesson:
    """`evidence` (n, k) is what the votes say of each example: the blend is the one that predicts it best."""
    statistics = examples.statistics(vectors)
    projection, metric = (_fit_projection(statistics, vectors, one, spherical) for one in (shape, METRIC))
    points = projection(vectors)
    anchors = points[
        : min(max(shape.anchors, min(examples.targets.shape[1], MOST_ANCHORS // 2)), MOST_ANCHORS)
    ]
    ballots, leverage = _regress(examples, points, anchors)
    means, stretch = _components(examples, points)
    sizes = np.log1p(examples.targets.T @ examples.weights)
    sizes = (sizes - sizes.mean()).astype(np.float32)
    reach = _reach(examples, _own_distances(examples, points, means) * stretch.T)
    appearance = Appearance(anchors, ballots, means, USUAL_BLEND[:3], sizes, reach)
    if len(sizes) > districts.FEWEST_CONCEPTS:
        centres, contenders = districts.draw_districts(appearance, points, examples.concepts)
        appearance = replace(appearance, districts=centres, contenders=contenders)
    lesson = Lesson(projection, metric, appearance, examples, leverage, stretch)
    voted = np.flatnonzero(np.diff(evidence.indptr))
    voted = voted[:: 1 + len(voted) * len(sizes) // BLEND_VALUES]
    vote, distances = lesson.left_out(points[voted], voted, np.arange(len(sizes)), appearance)
    features = [*terms(vote, distances.min(axis=1)), sizes, np.float32(1)]
    blend = _fit_blend(np.stack(np.broadcast_arrays(*features)), evidence[voted].toarray()).astype(np.float32)
    appearance = replace(lesson.appearance, blend=blend[:3], offsets=blend[3] * sizes + blend[4])
    return replace(lesson, appearance=appearance)


def _regress(examples: Examples, points: Floats, anchors: Floats) -> tuple[Floats, Floats]:
    """Kernel ridge regression of the memberships on the anchors (Nystroem): ballots and leverages."""
    kernel, unit = as_kernel(anchors), np.eye(len(anchors), dtype=np.float32)
    scale = np.sqrt(examples.weights)[:, None]
    targets, cuts = sp.csr_array(examples.targets * scale), blocks(len(points), len(anchors) // 8)

    def features(block: slice, whitening: Floats) -> Floats:
        """(a, rows). They are made twice, since all the examples' at once would take 270 MB."""
        return strmm(
            1, whitening, (closeness(points[block], kernel) * scale[block]).T, lower=1, overwrite_b=1
        )

    # Whitened by the anchors' own kernel, the normal equations are well enough conditioned for float32.
    first = _inverse_root(closeness(anchors, kernel) + 1e-3 * unit)
    normal, moments = RIDGE * unit, np.zeros((targets.shape[1], len(anchors)), np.float32)
    for block in cuts:
        some = features(block, first)
        normal += some @ some.T
        moments += targets[block].T @ some.T
    second = _inverse_root(normal)
    both = strmm(1, second, first, lower=1)
    leverage = np.concatenate([np.square(features(block, both)).sum(axis=0) for block in cuts])
    ballots = strmm(1, both, strmm(1, second, moments.T, lower=1), lower=1, trans_a=1)
    return np.ascontiguousarray(ballots), np.minimum(leverage, 0.99)


def _inverse_root(matrix: Floats) -> Floats:
    """The inverse of its lower Cholesky factor."""
    return scipy.linalg.lapack.strtri(scipy.linalg.cholesky(matrix, lower=True), lower=1)[0]


def _components(examples: Examples, points: Floats) -> tuple[Floats, Floats]:
    """Hard EM within each concept, on as many components as its size bears: means and `Lesson.stretch`."""
    concepts, count = examples.concepts, examples.targets.shape[1]
    allowed = np.clip(np.bincount(concepts, minlength=count) // COMPONENT_IMAGES, 1, LAYERS)
    layers = np.arange(len(points)) % allowed[concepts]
    for _ in range(4):
        fitted = layers
        statistics = examples.statistics(points, fitted, "spherical")
        sizes = statistics.counts.reshape(-1, count)
        source = np.where(sizes > 0, np.arange(len(sizes))[:, None], sizes.argmax(axis=0))
        means = statistics.means.reshape(len(sizes), count, -1)[source, np.arange(count)].astype(np.float32)
        layers = _own_distances(examples, points, means).argmin(axis=0)
    means[:, sizes.sum(axis=0) == 0] = 1e3  # a concept with no example is far from everything
    size = sizes[fitted, concepts]
    stretch = np.square(size / np.maximum(size - examples.weights, 1e-3))
    return means, np.where(source[:, concepts] == fitted, stretch, 1).T.astype(np.float32)


def _own_distances(examples: Examples, points: Floats, means: Floats) -> Floats:
    """(layers, n) squared, from each example to the components of its concept."""
    return np.array([np.square(points - layer[examples.concepts]).sum(axis=1) for layer in means])


def _reach(examples: Examples, own_distances: Floats) -> Floats:
    """(k,) each concept's spread, shrunk to the usual one, times a ratio that few examples exceed."""
    distances, concepts, count = (
        own_distances.min(axis=0) + 0.01,
        examples.concepts,
        examples.targets.shape[1],
    )
    usual = np.median(distances)
    totals = np.bincount(concepts, distances * examples.weights, count) + 5 * usual
    spreads = totals / (np.bincount(concepts, examples.weights, count) + 5)
    return (spreads * max(REACH * np.quantile(distances / spreads[concepts], 0.97), 1.5)).astype(np.float32)


def _fit_blend(features: Floats, evidence: Floats) -> Floats:
    """The weights under which the examples' votes are likeliest, given only the other examples."""
    flat, evidence = features.reshape(len(features), -1), np.clip(evidence, -30, 30).astype(np.float32)
    clutter = np.zeros((len(evidence), 1), np.float32)

    def cost(blend: Floats) -> tuple[float, Floats]:
        logits = (blend.astype(np.float32) @ flat).reshape(evidence.shape)
        both = np.stack([np.hstack([logits + heard, clutter]) for heard in (0, evidence)])
        shares = softmax(both)
        before, after = (both.max(axis=2) - np.log(shares.max(axis=2))).sum(axis=1, dtype=float)
        gap = blend - USUAL_BLEND
        return before - after + gap @ gap / 2, flat @ (shares[0] - shares[1])[:, :-1].ravel() + gap

    bounds = [(0, None)] * 3 + [(-1, 1), (None, None)]
    return minimize(cost, USUAL_BLEND, jac=True, bounds=bounds, options={"maxiter": 40, "ftol": 1e-6}).x
