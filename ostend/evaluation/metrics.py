"""Scores of a clustering or a ranking against true classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ostend.arrays import Bools, Floats, Ints


def jaccard(classes: Ints, clusters: Ints) -> float:
    """Of the pairs that share a class or a cluster, the share that share both."""
    both, same_class, same_cluster = _pair_counts(classes, clusters)
    either = same_class + same_cluster - both
    return both / either if either else 1.0


def statistical_index(classes: Ints, clusters: Ints) -> float:
    """SI: of the pairs that share a class, the share that share a cluster. One cluster scores 1."""
    both, same_class, _ = _pair_counts(classes, clusters)
    return both / same_class if same_class else 1.0


def precision_curve(relevant: Bools) -> Floats:
    """Mean precision after 1, 2, ... k results, from `relevant` (queries, k)."""
    return relevant.cumsum(axis=1).mean(axis=0) / np.arange(1, relevant.shape[1] + 1)


def recall_curve(relevant: Bools, findable: Ints) -> Floats:
    """Mean recall after 1, 2, ... k results. `findable` (queries,) counts each query's relevant images."""
    return (relevant.cumsum(axis=1) / np.maximum(findable, 1)[:, None]).mean(axis=0)


def _pair_counts(classes: Ints, clusters: Ints) -> tuple[int, int, int]:
    """Pairs within the cells of the contingency table, within its rows and within its columns."""
    return _equal_pairs(np.c_[classes, clusters]), _equal_pairs(classes), _equal_pairs(clusters)


def _equal_pairs(values: NDArray[Any]) -> int:
    counts = np.unique(values, axis=0, return_counts=True)[1]
    return int((counts * (counts - 1) // 2).sum())
