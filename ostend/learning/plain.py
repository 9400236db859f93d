"""Plain neighbours: the model that has learned nothing, and that every other has to beat."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ostend.arrays import Bundle, Floats, Ints
from ostend.learning.contract import NO_CONCEPT, Description
from ostend.learning.marks import NO_IMAGE
from ostend.learning.rows import Partition, Rows, sample_ids

EXHAUSTIVE_PAIRS = 300_000_000  # beyond this many pairs of query and image, only the nearest cells are read
CELLS = 256
PROBES = 4


@dataclass(frozen=True)
class PlainNeighbours:
    """Ranks by the distance between the vectors as they are."""

    concept_count: int = 0
    searches_one_concept: bool = False

    def describe(self, vectors: Floats, ids: Ints | None = None) -> Description:
        n = len(vectors)
        return Description(
            np.asarray(vectors, np.float32),
            np.full((n, 1), NO_CONCEPT, np.int32),
            np.zeros((n, 1), np.float32),
            np.zeros(n, np.float32),
        )

    def score(self, shared: Floats, squared_distance: Floats) -> Floats:
        return -squared_distance

    def summary(self) -> dict[str, Any]:
        return {"ranking": "distance", "users": {}}

    def pack(self) -> Bundle:
        return Bundle(facts={"kind": "plain"})


def nearest(queries: Floats, points: Floats, count: int) -> tuple[Floats, Ints]:
    """Squared distances and rows of each query's nearest points: two (q, min(count, n)) arrays."""
    import faiss  # search loads this module and has no use for FAISS here

    queries, points = (np.ascontiguousarray(side, np.float32) for side in (queries, points))
    return faiss.knn(queries, points, min(count, len(points)))


def nearest_images(rows: Rows, queries: Floats, count: int) -> Ints:
    """(q, count) ids of the images nearest each query, nearest first, padded with NO_IMAGE."""
    centres = (
        rows.take(sample_ids(rows, CELLS, 0)) if len(queries) * len(rows.ids) > EXHAUSTIVE_PAIRS else None
    )
    return _best(rows.map(_nearest_in_partition, queries, count, centres), count)[1]


def _nearest_in_partition(
    partition: Partition, queries: Floats, count: int, centres: Floats | None
) -> tuple[Floats, Ints]:
    if centres is None:
        cells, probes = np.zeros(len(partition.ids), int), np.zeros((len(queries), 1), int)
    else:
        cells, probes = nearest(partition.vectors, centres, 1)[1][:, 0], nearest(queries, centres, PROBES)[1]
    distances = np.full((*probes.shape, count), np.inf, np.float32)
    ids = np.full(distances.shape, NO_IMAGE)
    for cell in np.intersect1d(cells, probes):
        inside, (asking, probe) = np.flatnonzero(cells == cell), np.nonzero(probes == cell)
        found, where = nearest(queries[asking], partition.vectors[inside], count)
        distances[asking, probe, : found.shape[1]] = found
        ids[asking, probe, : found.shape[1]] = partition.ids[inside[where]]
    return _best([(distances[:, probe], ids[:, probe]) for probe in range(probes.shape[1])], count)


def _best(parts: list[tuple[Floats, Ints]], count: int) -> tuple[Floats, Ints]:
    distances, ids = (np.hstack(side) for side in zip(*parts, strict=True))
    order = np.argsort(distances, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(ids, order, 1)
