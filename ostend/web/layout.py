"""The map: each concept is an island, alike ones lie near each other, and images spread within their own.

Only the islands' centres go through t-SNE, so the cost grows with the images as one pass over them does.
"""

import threading
import zlib
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.collection import Collection
from ostend.collection.view import View
from ostend.learning.contract import NO_CONCEPT

MAP_IMAGES = 100_000  # a larger collection is shown by a sample
DIMENSIONS = 32
FITTED_ROWS = 5_000
GAP = 1.15  # between two islands' centres, as a share of the sum of their radii


@dataclass(frozen=True)
class Layout:
    ids: Ints
    places: Floats  # (n, 2), within the unit square
    concepts: Ints  # stable ids, as the model has them


class Mapper:
    """Keeps the layout while model and images stay, so that curators' decisions recolour it in place."""

    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self._kept: tuple[object, Layout] | None = None
        self._lock = threading.Lock()

    def current(self) -> Layout:
        with self._lock:
            view = self.collection.view()
            basis = view.state.encoder, view.state.live_version, zlib.crc32(view.labels.ids.data)
            if self._kept is None or self._kept[0] != basis:
                self._kept = basis, _layout_of(view)
            return self._kept[1]


def _layout_of(view: View) -> Layout:
    ids = view.labels.ids
    if len(ids) > MAP_IMAGES:
        ids = np.random.default_rng(0).choice(ids, MAP_IMAGES, replace=False)
    block = view.describe_images(ids)
    if block is None:
        return Layout(ids, np.empty((0, 2), np.float32), ids)
    concepts = view.stable_ids(block.description.concepts[:, 0])
    return Layout(block.ids, lay_out(block.description.points, concepts), concepts)


def lay_out(points: Floats, concepts: Ints) -> Floats:
    """(n, 2) places in the unit square. Images with no concept form islands by k-means."""
    points = _principal(points, DIMENSIONS)
    groups = _groups(points, concepts)
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    radii = np.sqrt([len(rows) for rows in members])
    centres = _separated(_embedded(np.array([points[rows].mean(axis=0) for rows in members])), radii)
    places = np.empty((len(points), 2), np.float32)
    for rows, centre, radius in zip(members, centres, radii, strict=True):
        places[rows] = centre + radius * _on_disc(_principal(points[rows], 2))
    low, high = (centres - radii[:, None]).min(axis=0), (centres + radii[:, None]).max(axis=0)
    return ((places - (low + high) / 2) / (high - low).max() + 0.5).astype(np.float32)


def _principal(points: Floats, width: int) -> Floats:
    """The leading principal components, with zeros for those that the points lack."""
    sample = points[:: -(-len(points) // FITTED_ROWS)].astype(np.float64)
    mean = sample.mean(axis=0)
    axes = np.linalg.eigh((sample - mean).T @ (sample - mean)).eigenvectors[:, ::-1][:, :width]
    projected = (points - mean.astype(np.float32)) @ axes.astype(np.float32)
    return np.pad(projected, ((0, 0), (0, width - axes.shape[1])))


def _groups(points: Floats, concepts: Ints) -> Ints:
    import faiss

    groups, loose = concepts.astype(np.int64), concepts == NO_CONCEPT
    if loose.any():
        count = max(1, int(np.sqrt(loose.sum()) / 2))
        means = faiss.Kmeans(
            DIMENSIONS, count, niter=10, min_points_per_centroid=1, max_points_per_centroid=64
        )
        means.train(points[loose])
        groups[loose] = -1 - means.assign(points[loose])[1]
    return np.unique(groups, return_inverse=True)[1]


def _embedded(centres: Floats) -> Floats:
    flat = _principal(centres, 2)
    if len(centres) < 20 or not flat.any():
        return flat
    from sklearn.manifold import TSNE

    tsne = TSNE(perplexity=min(15, len(centres) / 4), max_iter=400, angle=0.8, random_state=0)
    embedded: Floats = tsne.fit_transform(centres)
    return embedded


def _separated(centres: Floats, radii: Floats) -> Floats:
    """Draws the islands together, then pushes apart those that overlap."""
    room, slack = float(np.linalg.norm(radii)), float(np.median(radii))
    nudge = np.random.default_rng(0).normal(scale=room / 1e3, size=centres.shape)  # parts equal centres
    placed = room * _on_disc(centres) * (1.3, 0.8) + nudge  # screens are wider than high
    listed_at = None
    for _ in range(400):
        if listed_at is None or np.linalg.norm(placed - listed_at, axis=1).max() > slack:
            listed_at, (a, b) = placed.copy(), _near_pairs(placed, GAP * radii + slack)
        apart = placed.take(a, 0) - placed.take(b, 0)
        distances, reach = np.hypot(*apart.T), radii[a] + radii[b]
        overlaps = GAP * reach - distances
        if not (overlaps > (GAP - 1) / 2 * reach).any():
            break
        yielded = radii[b] / reach  # the smaller one gives way
        for axis, push in enumerate(apart.T * (np.maximum(overlaps, 0) / distances)):
            placed[:, axis] += np.bincount(a, push * yielded, len(placed))
            placed[:, axis] -= np.bincount(b, push * (1 - yielded), len(placed))
    return np.asarray(placed)


def _near_pairs(centres: Floats, radii: Floats) -> tuple[Ints, Ints]:
    """The discs that overlap. The larger of two finds the other, so one giant does not widen every search."""
    from scipy.spatial import KDTree

    near = KDTree(centres).query_ball_point(centres, 2 * radii)
    a, b = np.repeat(np.arange(len(near)), list(map(len, near))), np.fromiter(chain.from_iterable(near), int)
    larger = (radii[a] > radii[b]) | ((radii[a] == radii[b]) & (a < b))
    kept = larger & (np.linalg.norm(centres[a] - centres[b], axis=1) <= radii[a] + radii[b])
    return a[kept], b[kept]


def _on_disc(flat: Floats) -> Floats:
    """Keeps each point's direction, and evens out the distances so that far ones do not squeeze the rest."""
    flat = flat - flat.mean(axis=0)
    lengths = np.linalg.norm(flat, axis=1)
    even = np.sqrt((np.argsort(np.argsort(lengths)) + 0.5) / len(flat))
    angles = np.where(lengths > 0, np.arctan2(flat[:, 1], flat[:, 0]), 2.4 * np.arange(len(flat)))
    return np.asarray(even[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))
