"""Log densities of many rows, each component by the fastest route that is accurate for it."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.mixture import loops
from ostend.mixture.expansion import SMALLEST_EXPANDED, expansion, middle, precisions_for
from ostend.mixture.parameters import Mixture
from ostend.mixture.products import expanded_scores, group

# Fills (k, n) from contiguous (n, d) rows.
Scorer = Callable[[Floats, Floats], None]

# The rounding error that a log density may have, by the type of the rows.
TOLERANCE = {np.dtype(np.float32): 2e-3, np.dtype(np.float64): 1e-10}
FEWEST_EXPANDED = 3  # fewer full components do not repay the expansion


class Polynomials:
    """Minus half of each component's squared distance, multiplied out about one centre. Not for tied."""

    def __init__(self, mixture: Mixture) -> None:
        self.centre = middle(mixture.means)
        self.expansion = expansion(mixture.width, mixture.form == "full")
        gaps = mixture.means - self.centre
        if mixture.form == "full":
            precisions, variances = mixture.precisions, mixture.covariances.diagonal(axis1=1, axis2=2)
            self._linear = (precisions @ gaps[:, :, None])[:, :, 0]
        else:
            variances = np.broadcast_to(mixture.covariances.reshape(len(mixture), -1), gaps.shape)
            precisions = 1 / variances
            self._linear = precisions * gaps
        self._precisions, self._extents = precisions, gaps**2 + variances
        self._constant = (self._linear * gaps).sum(axis=1) / -2

    @cached_property
    @np.errstate(over="ignore", invalid="ignore")
    def cancellation(self) -> Floats:
        """(k,) the size of the terms near each mean. A tight component far from the centre has large ones."""
        if self._precisions.ndim == 2:
            squares = ((self._precisions * self._extents) ** 2).sum(axis=1)
        else:
            squares = (self._extents[:, None, :] @ self._precisions**2 @ self._extents[:, :, None])[:, 0, 0]
        return np.sqrt(squares) - 2 * self._constant

    def terms(self, chosen: Ints, precision: np.dtype) -> tuple[Floats, Floats]:
        """A scale (d,) that keeps the centred rows in range, and coefficients (chosen, products) for them."""
        units = np.sqrt(self._extents[chosen].max(axis=0))
        coefficients = self.expansion.coefficients(
            self._constant[chosen], self._linear[chosen], self._precisions[chosen] / -2
        )
        return 1 / units, (coefficients * np.append(1, units)[self.expansion.pairs].prod(axis=1)).astype(
            precision
        )


def scorer(mixture: Mixture, offsets: Floats, dtype: np.dtype, rows: int) -> Scorer:
    """For `offsets` (k,) minus half the squared Mahalanobis distances of so many rows of this type."""
    count, width = mixture.means.shape
    if mixture.form == "tied":
        return _tied(mixture, offsets, dtype, rows)
    if rows * count * (width + 8) < SMALLEST_EXPANDED or (mixture.form == "full" and rows < 8 * width):
        return _centred(mixture, offsets, np.arange(count), dtype)
    polynomials = Polynomials(mixture)
    steps: list[Scorer] = []
    left = np.ones(len(mixture), bool)
    for precision in precisions_for(dtype):
        chosen = np.flatnonzero(
            left & (polynomials.cancellation * np.finfo(precision).eps < TOLERANCE[dtype])
        )
        if len(chosen) >= (FEWEST_EXPANDED if mixture.form == "full" else 1):
            left[chosen] = False
            scale, coefficients = polynomials.terms(chosen, precision)
            grouped = group(coefficients, np.arange(len(chosen)))
            arguments = (
                polynomials.centre,
                scale,
                polynomials.expansion.pairs,
                grouped,
                offsets[chosen],
                chosen,
            )
            steps.append(partial(_expanded, arguments))
    if left.any():
        steps.append(_centred(mixture, offsets, np.flatnonzero(left), dtype))

    def score(rows: Floats, out: Floats) -> None:
        for step in steps:
            step(rows, out)

    return score


def _expanded(
    arguments: tuple[Floats, Floats, Ints, Floats, Floats, Ints], rows: Floats, out: Floats
) -> None:
    expanded_scores(rows, *arguments, out)


def _centred(mixture: Mixture, offsets: Floats, components: Ints, dtype: np.dtype) -> Scorer:
    whitening = mixture.whitening[components]
    if mixture.form == "full":
        variances = mixture.covariances.diagonal(axis1=1, axis2=2)[components]
        whitening = whitening.astype(_whitening_type(whitening, variances, dtype), order="C")
    else:
        whitening = whitening.reshape(len(components), 1, -1) * np.ones(mixture.width)
    means = mixture.means.copy()
    return lambda rows, out: loops.centred_scores(rows, means, whitening, offsets, components, out)


def _whitening_type(whitening: Floats, extents: Floats, dtype: np.dtype) -> np.dtype:
    """The rows' type if it can whiten offsets whose squares are about `extents`, else float64."""
    if dtype == np.float64 or not 1e-50 < extents.min() <= extents.max() < 1e50:
        return np.dtype(np.float64)
    error = np.sqrt((extents[..., None, :] @ whitening**2).sum(axis=-1).max()) * np.finfo(dtype).eps
    return dtype if 10 * error < TOLERANCE[dtype] else np.dtype(np.float64)


def _tied(mixture: Mixture, offsets: Floats, dtype: np.dtype, rows: int) -> Scorer:
    """Whitened once, the rows meet unit spheres."""
    centre = middle(mixture.means).astype(dtype)
    gaps = mixture.means - centre
    precision = _whitening_type(
        mixture.whitening, (gaps**2).max(axis=0) + mixture.covariances.diagonal(), dtype
    )
    whitening = mixture.whitening.astype(precision)
    spheres = Mixture(mixture.weights, gaps @ mixture.whitening, np.ones(len(mixture)), "spherical")
    score_spheres = scorer(spheres, offsets, dtype, rows)

    @np.errstate(over="ignore", invalid="ignore")  # the caller finds these in the scores
    def score(rows: Floats, out: Floats) -> None:
        centred = np.subtract(rows, centre, dtype=precision)
        whitened = np.empty_like(centred)
        for at in range(0, mixture.width, 96):  # in strips, to skip the zeros under the diagonal
            end = at + 96
            np.matmul(centred[:, :end], whitening[:end, at:end], out=whitened[:, at:end])
        whitened.flags.writeable = False  # like all other rows, to share their compiled code
        score_spheres(whitened, out)

    return score
