"""Nearest neighbours of many queries at once."""

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.learning.marks import NO_IMAGE
from ostend.learning.rows import Partition, Rows, sample_ids

EXHAUSTIVE_PAIRS = 300_000_000  # beyond this many pairs of query and image, only the nearest groups are read
GROUPS = 256
PROBES = 4
QUERIES_AT_ONCE = 16_384

Nearest = tuple[Floats, Ints]  # squared distances and rows, nearest first


def nearest(queries: Floats, points: Floats, count: int) -> Nearest:
    """Each query's nearest points: two (q, min(count, n)) arrays."""
    import faiss  # slow to load, and marking has no use for it

    queries, points = (np.ascontiguousarray(side, np.float32) for side in (queries, points))
    return faiss.knn(queries, points, min(count, len(points)))


def nearest_in_groups(queries: Floats, probes: Ints, points: Floats, groups: Ints, count: int) -> Nearest:
    """(q, count) among the points whose group is in each query's row of `probes`; padded with NO_IMAGE."""
    distances = np.full((*probes.shape, count), np.inf, np.float32)
    rows = np.full(distances.shape, NO_IMAGE)
    for group in np.intersect1d(groups, probes):
        inside, (asking, probe) = np.flatnonzero(groups == group), np.nonzero(probes == group)
        found, where = nearest(queries[asking], points[inside], count)
        distances[asking, probe, : found.shape[1]] = found
        rows[asking, probe, : found.shape[1]] = inside[where]
    return _best([(distances[:, probe], rows[:, probe]) for probe in range(probes.shape[1])], count)


def nearest_images(rows: Rows, queries: Floats, count: int) -> Ints:
    """(q, count) ids of the images nearest each query, nearest first, padded with NO_IMAGE."""
    exhaustive = len(queries) * len(rows.ids) <= EXHAUSTIVE_PAIRS
    centres = rows.take(sample_ids(rows, 1 if exhaustive else GROUPS, 0))
    found = []
    for at in range(0, len(queries), QUERIES_AT_ONCE):
        some = queries[at : at + QUERIES_AT_ONCE]
        probes = nearest(some, centres, PROBES)[1]
        found.append(_best(rows.map(_nearest_in_partition, some, probes, centres, count), count)[1])
    return np.concatenate(found)


def _nearest_in_partition(
    partition: Partition, queries: Floats, probes: Ints, centres: Floats, count: int
) -> Nearest:
    groups = nearest(partition.vectors, centres, 1)[1][:, 0]
    distances, rows = nearest_in_groups(queries, probes, partition.vectors, groups, count)
    return distances, np.where(rows == NO_IMAGE, NO_IMAGE, partition.ids[rows])


def _best(parts: list[Nearest], count: int) -> Nearest:
    """One part at a time: all of them side by side would take several times their memory."""
    distances, rows = parts[0]
    for part in parts[1:]:
        distances, rows = np.hstack([distances, part[0]]), np.hstack([rows, part[1]])
        order = np.argsort(distances, axis=1, kind="stable")[:, :count]
        distances, rows = np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)
    return distances, rows
