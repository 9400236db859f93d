"""Where EM starts: scikit-learn's four ways on a bounded sample, and parameters that the user gives."""

from typing import Any

import numpy as np
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.utils import check_array

from ostend.arrays import Floats
from ostend.mixture.kernel import accumulate, accumulate_top
from ostend.mixture.parameters import Form, MixtureError, covariance_shape
from ostend.mixture.statistics import Statistics
from ostend.mixture.tables import Table

SAMPLE_ROWS, SAMPLE_VALUES = 1 << 18, 1 << 24


def sample_size(components: int, width: int) -> int:
    return max(min(SAMPLE_ROWS, SAMPLE_VALUES // width), 20 * components)


def sample(table: Table, size: int, random: np.random.RandomState) -> Floats:
    """Every row, or one from each of `size` equal stretches: the same rows whatever the partitioning."""
    rows = table.shape[0]
    if rows <= size:
        return table.take(np.arange(rows))
    edges = np.arange(size + 1) * rows // size
    return table.take(random.randint(edges[:-1], edges[1:]))


def first_statistics(
    rows: Floats, components: int, form: Form, method: str, random: np.random.RandomState
) -> Statistics:
    """Draws from `random` as scikit-learn does, so that one seed gives both the same start."""
    if method == "random":
        memberships = random.uniform(size=(len(rows), components))
        return accumulate(rows, memberships / memberships.sum(axis=1, keepdims=True), form)
    if method == "kmeans":
        labels = KMeans(components, n_init=1, random_state=random).fit(rows).labels_
    elif method == "k-means++":
        # Centred, as its distances cancel far from zero.
        _, seeds = kmeans_plusplus(rows - rows.mean(axis=0), components, random_state=random)
        rows, labels = rows[seeds], np.arange(components)
    else:
        rows, labels = rows[random.choice(len(rows), components, replace=False)], np.arange(components)
    return accumulate_top(rows, labels[:, None], np.ones((len(rows), 1)), components, form)


def given_parameters(
    weights: Any, means: Any, precisions: Any, components: int, width: int, form: Form
) -> dict[str, Floats]:
    """Those that are not None, checked, by their names in `Mixture`."""
    given = {}
    if weights is not None:
        weights = _shaped("weights", weights, (components,))
        if weights.min() < 0 or weights.max() > 1:
            raise MixtureError("The parameter 'weights' should be in the range [0, 1].")
        if abs(weights.sum() - 1) > 1e-5:
            raise MixtureError(f"The parameter 'weights' should be normalized, but sums to {weights.sum()}.")
        given["weights"] = weights
    if means is not None:
        given["means"] = _shaped("means", means, (components, width))
    if precisions is not None:
        precisions = _shaped(f"{form} precision", precisions, covariance_shape(form, components, width))
        given["covariances"] = _inverse(precisions, form)
    return given


def _shaped(name: str, values: Any, shape: tuple[int, ...]) -> Floats:
    array = check_array(values, dtype=np.float64, ensure_2d=False, allow_nd=True, copy=True, input_name=name)
    if array.shape != shape:
        raise MixtureError(f"The parameter '{name}' should have the shape of {shape}, but got {array.shape}.")
    return array


def _inverse(precisions: Floats, form: Form) -> Floats:
    if form in ("diag", "spherical"):
        if precisions.min() <= 0:
            raise MixtureError(f"'{form} precision' should be positive.")
        return 1 / precisions
    if not np.allclose(precisions, precisions.mT) or np.linalg.eigvalsh(precisions).min() <= 0:
        raise MixtureError(f"'{form} precision' should be symmetric, positive-definite.")
    return np.linalg.inv(precisions)
