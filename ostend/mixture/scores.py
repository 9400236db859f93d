"""Log densities of many rows, each component by the fastest route that is accurate for it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.mixture import loops
from ostend.mixture.expansion import expansion
from ostend.mixture.parameters import Mixture

# Fills (k, n) from contiguous (n, d) rows.
Scorer = Callable[[Floats, Floats], None]

# The rounding error that a log density may have, by the type of the rows.
TOLERANCE = {np.dtype(np.float32): 2e-3, np.dtype(np.float64): 1e-10}
FEWEST_EXPANDED = 4  # fewer full components do not repay the expansion


def scorer(mixture: Mixture, offsets: Floats, dtype: np.dtype) -> Scorer:
    """For `offsets` (k,) minus half the squared Mahalanobis distances of rows of this type."""
    if mixture.form == "tied":
        return _tied(mixture, offsets, dtype)
    centre = np.median(mixture.means, axis=0)
    gaps = mixture.means - centre
    if mixture.form == "full":
        precisions = mixture.precisions
        variances = np.diagonal(mixture.covariances, axis1=1, axis2=2)
        pulls = (precisions @ gaps[:, :, None])[:, :, 0]
    else:
        variances = np.broadcast_to(mixture.covariances.reshape(len(mixture), -1), gaps.shape)
        precisions = 1 / variances
        pulls = precisions * gaps
    # Tight components far from the centre make the expansion a small difference of large terms.
    extents = gaps**2 + variances
    from_centre = (pulls * gaps).sum(axis=1)
    cancelled = from_centre + _size_of_terms(precisions, extents)

    steps: list[Scorer] = []
    left = np.ones(len(mixture), bool)
    for precision in dict.fromkeys([dtype, np.dtype(np.float64)]):
        chosen = np.flatnonzero(left & (cancelled * np.finfo(precision).eps < TOLERANCE[dtype]))
        if len(chosen) >= (FEWEST_EXPANDED if mixture.form == "full" else 1):
            left[chosen] = False
            units = np.sqrt(extents[chosen].max(axis=0))
            squared_units = np.outer(units, units) if mixture.form == "full" else units**2
            products = expansion(mixture.width, mixture.form == "full")
            coefficients = products.coefficients(
                -from_centre[chosen] / 2, pulls[chosen] * units, precisions[chosen] * (-squared_units / 2)
            )
            terms = (centre, 1 / units, products.pairs, np.ascontiguousarray(coefficients, precision))
            steps.append(partial(_expanded, (*terms, offsets[chosen], chosen)))
    if left.any():
        steps.append(partial(_centred, mixture, offsets, np.flatnonzero(left)))

    def score(rows: Floats, out: Floats) -> None:
        for step in steps:
            step(rows, out)

    return score


def _size_of_terms(precisions: Floats, extents: Floats) -> Floats:
    """(k,) the root of the summed squares of the terms of x^T precision x, where x^2 is `extents`."""
    if precisions.ndim == 2:
        return np.linalg.norm(precisions * extents, axis=1)
    return np.sqrt(extents[:, None, :] @ precisions**2 @ extents[:, :, None])[:, 0, 0]


def _expanded(arguments: tuple, rows: Floats, out: Floats) -> None:
    loops.expanded_scores(rows, *arguments, out)


def _centred(mixture: Mixture, offsets: Floats, components: Ints, rows: Floats, out: Floats) -> None:
    for c in components:
        mean, whitening = mixture.means[c], mixture.whitening[c]
        if mixture.form == "full":
            precision = _whitening_type(whitening, np.diagonal(mixture.covariances[c]), out.dtype)
            loops.centred_scores(rows, mean, np.ascontiguousarray(whitening, precision), offsets[c], out[c])
        else:
            whitened = (rows - mean) * whitening
            out[c] = offsets[c] - np.einsum("nd,nd->n", whitened, whitened) / 2


def _whitening_type(whitening: Floats, extents: Floats, dtype: np.dtype) -> np.dtype:
    """The rows' type if it can whiten offsets whose squares are about `extents`, else float64."""
    error = np.sqrt((extents @ whitening**2).sum()) * np.finfo(dtype).eps
    in_range = 1e-50 < extents.min() <= extents.max() < 1e50
    return dtype if in_range and 10 * error < TOLERANCE[dtype] else np.dtype(np.float64)


def _tied(mixture: Mixture, offsets: Floats, dtype: np.dtype) -> Scorer:
    """Whitened once, the rows meet unit spheres."""
    centre = np.median(mixture.means, axis=0).astype(dtype)
    gaps = mixture.means - centre
    precision = _whitening_type(
        mixture.whitening, (gaps**2).max(axis=0) + mixture.covariances.diagonal(), dtype
    )
    whitening = mixture.whitening.astype(precision)
    spheres = Mixture(mixture.weights, gaps @ mixture.whitening, np.ones(len(mixture)), "spherical")
    score_spheres = scorer(spheres, offsets, dtype)

    def score(rows: Floats, out: Floats) -> None:
        centred = np.subtract(rows, centre, dtype=precision)
        whitened = np.empty_like(centred)
        for at in range(0, mixture.width, 96):  # in strips, to skip the zeros under the diagonal
            end = at + 96
            np.matmul(centred[:, :end], whitening[:end, at:end], out=whitened[:, at:end])
        score_spheres(whitened, out)

    return score
