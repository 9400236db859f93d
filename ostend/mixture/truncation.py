"""Truncated EM for many full components: each row is scored under a shortlist of them.

A row goes to the cell of its nearest mean, which costs d products a component instead of d^2 / 2. A cell's
shortlist is its own component and those that best explain its mean. Nothing is kept for a row between
iterations, so partitions may be streamed or recomputed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from ostend.arrays import Floats, Ints
from ostend.mixture import loops
from ostend.mixture.expansion import precisions_for
from ostend.mixture.kernel import block, expect, float_type
from ostend.mixture.moments import sparse_moments
from ostend.mixture.parameters import Mixture
from ostend.mixture.products import GROUP, expanded_scores, group, shortlisted_scores
from ostend.mixture.scores import Polynomials
from ostend.mixture.statistics import Statistics, total
from ostend.mixture.threads import map_spans, serial_blas, spans

PROBE_ROWS = 2048
SPAN_ROWS = 1 << 17  # long, so that each cell has rows enough to repay gathering its coefficients
ROUTED_CELLS = 1 << 17  # rows times components at a time
SMALLEST_MEMBERSHIP = 1e-4


def truncated_e_step(mixture: Mixture, probe: Floats, loss: float) -> Callable[[Floats], Statistics]:
    """An E-step with the shortest lists that cost the `probe` rows at most `loss` nats each on average.

    It is the exact one if short lists will not do, or for a form whose densities cost no more than routing.
    """
    exact = partial(expect, mixture=mixture)
    if mixture.form != "full" or len(mixture) < 8 * GROUP:
        return exact
    with serial_blas():
        polynomials, dtype = Polynomials(mixture), float_type(probe)
        worst = polynomials.cancellation.max()
        precision = next((p for p in precisions_for(dtype) if worst * np.finfo(p).eps < loss / 5), None)
        if precision is None:
            return exact
        everything = np.arange(len(mixture))
        scale, coefficients = polynomials.terms(everything, precision)
        expansion = polynomials.centre, scale, polynomials.expansion.pairs
        offsets = mixture.log_peaks + mixture.log_weights

        points = block(np.concatenate([mixture.means, probe], dtype=dtype), slice(None))
        scores = np.empty((len(mixture), len(points)), dtype)
        expanded_scores(points, *expansion, group(coefficients, everything), offsets, everything, scores)
        at_means, at_probe = scores.T[: len(mixture)], scores.T[len(mixture) :]
        np.fill_diagonal(at_means, np.inf)
        shortlists = np.argsort(-at_means, axis=1)[:, : len(mixture) // 4]

        router = _Router.between(mixture, polynomials.centre, precision)
        length = _length(at_probe, shortlists[router.cells(probe)], loss)
    if length is None:
        return exact
    return _Truncated(mixture, router, shortlists[:, :length].copy(), (*expansion, coefficients, offsets))


def _length(scores: Floats, shortlists: Ints, loss: float) -> int | None:
    """How much of each row's shortlist keeps the mean log-likelihood within `loss`, in whole tiles."""
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = np.exp(scores - scores.max(axis=1, keepdims=True), dtype=np.float64)
        kept = np.take_along_axis(shares, shortlists, axis=1).cumsum(axis=1)[:, GROUP - 1 :: GROUP]
        enough = np.flatnonzero(np.log(shares.sum(axis=1, keepdims=True) / kept).mean(axis=0) <= loss)
    return int(enough[0] + 1) * GROUP if len(enough) else None


@dataclass(frozen=True, eq=False)
class _Router:
    """Finds the nearest mean under the components' average covariance."""

    centre: Floats  # (d,)
    planes: Floats  # (d + 1, k), for [x - centre, 1]

    @classmethod
    def between(cls, mixture: Mixture, centre: Floats, precision: np.dtype) -> "_Router":
        gaps = mixture.means - centre
        slopes = np.linalg.solve(np.tensordot(mixture.weights, mixture.covariances, 1), gaps.T)
        return cls(centre, np.vstack([slopes, (slopes * gaps.T).sum(axis=0) / -2]).astype(precision))

    def cells(self, rows: Floats) -> Ints:
        points = np.ones((len(rows), len(self.planes)), self.planes.dtype)
        np.subtract(rows, self.centre, out=points[:, :-1])
        step = max(16, ROUTED_CELLS // self.planes.shape[1])
        cells = np.empty(len(rows), np.int64)
        for at in range(0, len(rows), step):
            np.argmax(points[at : at + step] @ self.planes, axis=1, out=cells[at : at + step])
        return cells


@dataclass(frozen=True, eq=False)
class _Truncated:
    mixture: Mixture
    router: _Router
    shortlists: Ints  # (k, length)
    polynomials: tuple[Floats, Floats, Ints, Floats, Floats]  # as `shortlisted_scores` takes them

    def __call__(self, rows: Floats) -> Statistics:
        cuts = spans(len(rows), self.shortlists.shape[1], SPAN_ROWS)
        return map_spans(lambda span: self._expect(block(rows, span)), cuts, total)

    def _expect(self, rows: Floats) -> Statistics:
        count, length = self.shortlists.shape
        cells = self.router.cells(rows)
        order = np.argsort(cells.astype(np.min_scalar_type(count)), kind="stable")  # a radix sort
        rows, cells = block(rows.take(order, axis=0), slice(None)), cells[order]
        scores, memberships = np.empty((2, length, len(rows)), rows.dtype)
        starts, likelihoods = np.searchsorted(cells, np.arange(count + 1)), np.empty(len(rows))
        shortlisted_scores(rows, starts, self.shortlists, *self.polynomials, scores)
        tau_log_tau = loops.normalise(scores, memberships, likelihoods)
        if not np.isfinite(tau_log_tau):
            return expect(rows, self.mixture)

        floor = rows.dtype.type(SMALLEST_MEMBERSHIP)
        counts = loops.count_above(memberships, floor)
        _, members, weights = loops.compress(memberships, floor, counts)
        components = self.shortlists[cells[members], np.repeat(np.arange(length), counts)]
        statistics = sparse_moments(
            rows, csr_array((weights, (components, members)), (count, len(rows))), "full"
        )
        return replace(statistics, log_likelihood=float(likelihoods.sum()), tau_log_tau=tau_log_tau)
