"""The statistics of one span from its memberships, each component by the fastest accurate route."""

import numpy as np
from scipy.linalg.lapack import dpotrf
from scipy.sparse import csr_array

from ostend.arrays import Bools, Floats, Ints
from ostend.mixture import loops
from ostend.mixture.expansion import SMALLEST_EXPANDED, expansion, middle, precisions_for
from ostend.mixture.parameters import Form, covariance_shape
from ostend.mixture.products import expanded_moments
from ostend.mixture.statistics import Statistics, spread

# Memberships under this share of a span's largest are left out, by the type of the rows.
NEGLIGIBLE = {np.dtype(np.float32): 1e-8, np.dtype(np.float64): 1e-18}
# Gathering a row for a component costs about this many rows of the expanded product; expanding them all
# costs about this many components.
GATHER_COST, EXPANSION_COST = 8, 6
SMALLEST_REMAINDER = 1e-3  # of a second moment, after the mean's part is subtracted


def dense_moments(rows: Floats, memberships: Floats, form: Form) -> Statistics:
    """From contiguous rows (n, d) and memberships (k, n) of one type."""
    if form == "tied" and (pooled := _pooled(rows, memberships)):
        return pooled
    statistics = _empty(len(memberships), rows, form)
    floor = rows.dtype.type(NEGLIGIBLE[rows.dtype] * memberships.max(initial=0))
    members = loops.count_above(memberships, floor)
    if form != "tied" and members.sum() * (rows.shape[1] + 8) > SMALLEST_EXPANDED:
        for precision in precisions_for(rows.dtype):
            savings = members * (GATHER_COST * 4 / precision.itemsize) - len(rows)
            if form == "full":
                savings[members < 8 * rows.shape[1]] = 0  # unpacking and checking would cost more
            if savings[savings > 0].sum() > EXPANSION_COST * len(rows):
                members[_expanded(rows, memberships, np.flatnonzero(savings > 0), precision, statistics)] = 0
    _gather(rows, *loops.compress(memberships, floor, members), statistics)
    return statistics


def sparse_moments(rows: Floats, memberships: csr_array, form: Form) -> Statistics:
    """From contiguous rows (n, d) and positive memberships (k, n)."""
    if form == "tied" and (pooled := _pooled(rows, memberships)):
        return pooled
    statistics = _empty(memberships.shape[0], rows, form)
    starts, members = memberships.indptr.astype(np.int64), memberships.indices.astype(np.int64)
    _gather(rows, starts, members, memberships.data.astype(np.float64), statistics)
    return statistics


def _empty(count: int, rows: Floats, form: Form) -> Statistics:
    width = rows.shape[1]
    shape = covariance_shape("diag" if form == "spherical" else form, count, width)
    return Statistics(form, np.zeros(count), np.zeros((count, width)), np.zeros(shape), len(rows))


def _gather(rows: Floats, starts: Ints, members: Ints, weights: Floats, into: Statistics) -> None:
    matrices = 1 if into.form == "tied" else len(into.counts)
    scatter = into.scatter.reshape(matrices, -1, rows.shape[1])
    loops.centred_moments(rows, starts, members, weights, into.counts, into.means, scatter)


@np.errstate(over="ignore", invalid="ignore")
def _expanded(rows: Floats, memberships: Floats, chosen: Ints, precision: np.dtype, into: Statistics) -> Ints:
    """Fills in those of the `chosen` components that come out accurate, and returns them."""
    products = expansion(rows.shape[1], into.form == "full")
    centre = middle(rows).astype(np.float64)
    grouped = expanded_moments(rows, centre, products.pairs, memberships, chosen, precision)
    counts, sums, squares = products.moments(grouped, len(chosen))
    gaps = sums / counts[:, None]
    scatter = squares - spread(counts, gaps, into.form)
    good = _accurate(scatter, squares, precision)
    done = chosen[good]
    into.counts[done], into.means[done], into.scatter[done] = counts[good], centre + gaps[good], scatter[good]
    return done


@np.errstate(over="ignore", invalid="ignore")
def _pooled(rows: Floats, memberships: Floats | csr_array) -> Statistics | None:
    """Tied statistics as the total scatter less that of the means, unless that cancels too much."""
    if len(rows) == 0:
        return None
    centre = middle(rows)
    counts = memberships.sum(axis=1, dtype=np.float64)
    for precision in precisions_for(rows.dtype):
        weights = memberships.astype(precision, copy=False)
        centred = np.subtract(rows, centre, dtype=precision)
        gaps = (weights @ centred) / np.where(counts > 0, counts, 1)[:, None]
        centred *= np.sqrt(weights.sum(axis=0))[:, None]
        squares = (centred.T @ centred).astype(np.float64)
        scatter = squares - spread(counts, gaps, "tied")
        if _accurate(scatter[None], squares[None], precision)[0]:
            return Statistics("tied", counts, centre + gaps, scatter, len(rows))
    return None


def _accurate(scatter: Floats, squares: Floats, precision: np.dtype) -> Bools:
    """Whether each scatter stands clear of the rounding of the `squares` that it was subtracted from."""
    if scatter.ndim == 2:
        return np.all(np.isfinite(squares) & (scatter >= SMALLEST_REMAINDER * squares), axis=1)
    diagonals = squares.diagonal(axis1=1, axis2=2)
    good = _accurate(scatter.diagonal(axis1=1, axis2=2), diagonals, precision)
    if precision == np.float32:
        # Its rounding can exceed the regularisation, so the scatter must stand clear in every direction.
        remainders = scatter.copy()
        np.einsum("kii->ki", remainders)[:] -= np.where(diagonals > 0, SMALLEST_REMAINDER * diagonals, -1)
        good &= [dpotrf(matrix.T, overwrite_a=True, clean=False)[1] == 0 for matrix in remainders]
    return good
