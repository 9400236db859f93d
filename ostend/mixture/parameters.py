"""A Gaussian mixture's parameters, and its densities in plain float64 NumPy.

Search evaluates single queries with this module, so it imports nothing slow.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import log, pi
from typing import Literal

import numpy as np

from ostend.arrays import Bools, Floats, Ints
from ostend.errors import OstendError

Form = Literal["full", "tied", "diag", "spherical"]


class MixtureError(OstendError, ValueError):
    """Also a ValueError, which is what scikit-learn's users catch."""


def covariance_shape(form: Form, count: int, width: int) -> tuple[int, ...]:
    shapes = {"full": (count, width, width), "tied": (width, width), "diag": (count, width)}
    return shapes.get(form, (count,))


@dataclass(frozen=True, eq=False)
class Mixture:
    """k Gaussians in d dimensions. The weights may sum to less than 1, which leaves room for clutter."""

    weights: Floats  # (k,)
    means: Floats  # (k, d)
    covariances: Floats  # full (k, d, d), tied (d, d), diag (k, d), spherical (k,)
    form: Form = "full"

    def __post_init__(self) -> None:
        for name in ("weights", "means", "covariances"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), np.float64))
        expected = (len(self), self.width), covariance_shape(self.form, len(self), self.width)
        if (self.means.shape, self.covariances.shape) != expected:
            raise MixtureError(
                f"Means of shape {self.means.shape} and covariances of shape {self.covariances.shape} "
                f"do not make a {self.form} mixture of {len(self)} components."
            )

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def width(self) -> int:
        return int(self.means.shape[1])

    @property
    def correlated(self) -> bool:
        return self.form in ("full", "tied")

    @property
    def free_parameters(self) -> int:
        k, d = self.means.shape
        triangle = d * (d + 1) // 2
        return (
            {"full": k * triangle, "tied": triangle, "diag": k * d, "spherical": k}[self.form] + k * d + k - 1
        )

    @cached_property
    def whitening(self) -> Floats:
        """Upper triangular W with W W^T the precision, shaped like `covariances`; or 1 / deviation."""
        if not self.correlated:
            if np.all(self.covariances > 0):
                return 1 / np.sqrt(self.covariances)
        else:
            try:
                return _invert_upper(np.linalg.cholesky(self.covariances).mT)
            except np.linalg.LinAlgError:
                pass
        raise MixtureError(
            "A component has an ill-defined covariance: its rows are too few, or equal in some direction. "
            "Use fewer components or more regularisation (reg_covar)."
        )

    @property
    def precisions(self) -> Floats:
        return self.whitening @ self.whitening.mT if self.correlated else 1 / self.covariances

    @cached_property
    def log_peaks(self) -> Floats:
        """(k,) each component's log density at its own mean."""
        if self.correlated:
            logs = np.log(self.whitening.diagonal(axis1=-2, axis2=-1)).sum(axis=-1)
        else:
            logs = (
                np.log(self.whitening).sum(axis=1)
                if self.form == "diag"
                else np.log(self.whitening) * self.width
            )
        return logs + np.full(len(self), -self.width * log(2 * pi) / 2)

    @cached_property
    def log_weights(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.weights)

    def squared_distances(self, rows: Floats) -> Floats:
        """(n, k) Mahalanobis. Differences come first, so nothing cancels however far from zero rows lie."""
        points, means = np.asarray(rows, np.float64), self.means
        if self.form == "tied":
            points, means = (points - means[0]) @ self.whitening, self._whitened_means
        distances = np.empty((len(points), len(self)))
        step = max(1, (1 << 17) // means.size)
        for at in range(0, len(points), step):
            offsets = points[None, at : at + step] - means[:, None]
            if self.form == "full":
                offsets = offsets @ self.whitening
            elif self.form != "tied":
                offsets *= self.whitening.reshape(len(self), 1, -1)
            distances[at : at + step] = np.einsum("knd,knd->nk", offsets, offsets)
        return distances

    @cached_property
    def _whitened_means(self) -> Floats:
        return (self.means - self.means[0]) @ self.whitening

    def log_densities(self, rows: Floats) -> Floats:
        """(n, k) log N(row | component), without the weights. `kernel.log_densities` suits many rows."""
        return self.log_peaks - self.squared_distances(rows) / 2

    def memberships(self, rows: Floats) -> Floats:
        """(n, k) each row's posterior over the components."""
        return softmax(self.log_densities(rows) + self.log_weights)

    def select(self, keep: Bools | Ints) -> "Mixture":
        """Only these components, which share out the weight of the others."""
        weights = self.weights[keep]
        return replace(
            self,
            weights=weights * (self.weights.sum() / weights.sum()),
            means=self.means[keep],
            covariances=self.covariances if self.form == "tied" else self.covariances[keep],
        )


def _invert_upper(upper: Floats) -> Floats:
    """By halves: NumPy has no triangular inverse, and its general one is several times slower."""
    half = upper.shape[-1] // 2
    if half < 8:
        return np.linalg.inv(upper)
    inverse = np.zeros(upper.shape)
    inverse[..., :half, :half] = first = _invert_upper(upper[..., :half, :half])
    inverse[..., half:, half:] = second = _invert_upper(upper[..., half:, half:])
    inverse[..., :half, half:] = -first @ upper[..., :half, half:] @ second
    return inverse


def softmax(logs: Floats) -> Floats:
    """Along the last axis. SciPy has one, but importing it would double the time to a first search."""
    shares = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)
