"""The E-step: a partition of rows in, addable statistics out.

Float32 rows are computed in float32 wherever that is accurate, and all others in float64.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from ostend.arrays import Floats, Ints
from ostend.mixture import loops
from ostend.mixture.hooks import Hooks, trim
from ostend.mixture.moments import dense_moments, sparse_moments
from ostend.mixture.parameters import Form, Mixture, MixtureError
from ostend.mixture.scores import scorer
from ostend.mixture.statistics import Statistics, total
from ostend.mixture.threads import map_spans, serial_blas, spans

NO_HOOKS = Hooks()


def expect(rows: Floats, mixture: Mixture, hooks: Hooks = NO_HOOKS) -> Statistics:
    """One E-step over rows (n, d)."""
    infer, count = _inference(rows, mixture, hooks), len(mixture)

    def step(span: slice) -> Statistics:
        found = infer(span)
        return replace(
            dense_moments(found.rows, found.memberships[:count], hooks.form or mixture.form),
            log_likelihood=float(found.likelihoods.sum()),
            tau_log_tau=found.tau_log_tau,
            clutter=float(found.memberships[count:].sum(dtype=np.float64)),
            histogram=found.histogram,
        )

    return map_spans(step, spans(len(rows), count), total)


def posterior(rows: Floats, mixture: Mixture, hooks: Hooks = NO_HOOKS) -> tuple[Floats, Floats]:
    """The memberships (n, k), or (n, k + 1) with clutter, and each row's log-likelihood (n,)."""
    infer = _inference(rows, mixture, hooks)
    memberships = np.empty((len(rows), len(mixture) + (hooks.clutter is not None)), float_type(rows))
    likelihoods = np.empty(len(rows))

    def step(span: slice) -> None:
        found = infer(span)
        memberships[span], likelihoods[span] = found.memberships.T, found.likelihoods

    map_spans(step, spans(len(rows), len(mixture)), list)
    return memberships, likelihoods


def classify(rows: Floats, mixture: Mixture) -> tuple[Ints, Floats]:
    """Each row's likeliest component and its log-likelihood, without holding rows times components."""
    infer = _inference(rows, mixture, NO_HOOKS)
    likeliest, likelihoods = np.empty(len(rows), np.int64), np.empty(len(rows))

    def step(span: slice) -> None:
        found = infer(span)
        likeliest[span], likelihoods[span] = found.memberships.argmax(axis=0), found.likelihoods

    map_spans(step, spans(len(rows), len(mixture)), list)
    return likeliest, likelihoods


def log_densities(rows: Floats, mixture: Mixture) -> Floats:
    """(n, k) log N(row | component), without the weights."""
    _check_width(rows.shape[1], mixture)
    with serial_blas():
        score = scorer(mixture, mixture.log_peaks, float_type(rows), len(rows))
    densities = np.empty((len(rows), len(mixture)), float_type(rows))

    def step(span: slice) -> None:
        scores = np.empty(densities[span].T.shape, densities.dtype)
        score(block(rows, span), scores)
        densities[span] = scores.T

    map_spans(step, spans(len(rows), len(mixture)), list)
    return densities


def accumulate(rows: Floats, memberships: Floats, form: Form) -> Statistics:
    """The statistics of given memberships (n, k), which need not sum to 1."""
    if len(memberships) != len(rows):
        raise MixtureError(f"There are {len(rows)} rows, but memberships for {len(memberships)}.")

    def step(span: slice) -> Statistics:
        return dense_moments(
            block(rows, span), np.array(memberships[span].T, float_type(rows), order="C"), form
        )

    return map_spans(step, spans(len(rows), memberships.shape[1]), total)


def accumulate_top(rows: Floats, components: Ints, memberships: Floats, count: int, form: Form) -> Statistics:
    """The same from each row's few `components` (n, t), out of `count`. A negative one is padding."""

    def step(span: slice) -> Statistics:
        present = (components[span] >= 0) & (memberships[span] > 0)
        places = components[span][present], np.nonzero(present)[0]
        weights = memberships[span][present].astype(float_type(rows))
        return sparse_moments(block(rows, span), csr_array((weights, places), (count, len(present))), form)

    return map_spans(step, spans(len(rows), components.shape[1]), total)


def float_type(rows: Floats) -> np.dtype:
    return np.dtype(np.float32 if rows.dtype == np.float32 else np.float64)


def block(rows: Floats, span: slice) -> Floats:
    """Contiguous and read-only whatever was given, as Numba compiles anew for each kind of array."""
    view = np.ascontiguousarray(rows[span], float_type(rows))
    view.flags.writeable = False
    return view


@dataclass(frozen=True)
class _Inferred:
    rows: Floats  # (n, d)
    memberships: Floats  # (k, n), with one more row for clutter
    likelihoods: Floats  # (n,)
    tau_log_tau: float
    histogram: Floats | None


def _inference(rows: Floats, mixture: Mixture, hooks: Hooks) -> Callable[[slice], _Inferred]:
    """Prepares the mixture once, for a function that applies it and the hooks to a span."""
    count, dtype = len(mixture), float_type(rows)
    _check_width((rows if hooks.projection is None else hooks.projection).shape[1], mixture)
    projection = None if hooks.projection is None else hooks.projection.astype(dtype)
    with serial_blas():
        offsets = mixture.log_peaks + mixture.log_weights
        score = scorer(mixture, offsets, dtype, len(rows))

    def infer(span: slice) -> _Inferred:
        original = block(rows, span)
        points = original if projection is None else block(original @ projection, slice(None))
        # As one allocation, which malloc reuses for the next span. Two went back to the system each time.
        joint, memberships = np.empty((2, count + (hooks.clutter is not None), len(points)), dtype)
        likelihoods = np.empty(len(points))
        score(points, joint[:count])
        if hooks.clutter is not None:
            joint[count] = np.broadcast_to(hooks.clutter, len(rows))[span]
        tau_log_tau = loops.normalise(joint, memberships, likelihoods)
        if not np.isfinite(tau_log_tau):
            # Rows so far from every component that float32 overflowed.
            joint = joint.astype(np.float64)
            joint[:count] = offsets[:, None] - _finite_distances(points, mixture).T / 2
            exact = np.empty_like(joint)
            tau_log_tau = loops.normalise(joint, exact, likelihoods)
            memberships[:] = exact

        bent: Ints = np.empty(0, np.int64)
        histogram = None
        if hooks.bias is not None:
            bent, values = hooks.bias.memberships(joint.T, span)
            memberships.T[bent] = values
        if hooks.reach is not None:
            histogram = trim(joint.T, memberships.T, mixture, hooks.reach, bent)
        if hooks.adjust is not None:
            hooks.adjust(memberships.T, span)
        return _Inferred(original, memberships, likelihoods, tau_log_tau, histogram)

    return infer


@np.errstate(over="ignore", invalid="ignore")
def _finite_distances(points: Floats, mixture: Mixture) -> Floats:
    distances = mixture.squared_distances(points)
    if not np.isfinite(distances).all():
        raise MixtureError("The rows contain NaN, infinity or values too large to square. Remove them.")
    return distances


def _check_width(width: int, mixture: Mixture) -> None:
    # The compiled loops check no bounds.
    if width != mixture.width:
        raise MixtureError(f"The rows have {width} features, but the mixture has {mixture.width}.")
