"""The E-step: a partition of rows in, addable statistics out."""

from dataclasses import replace

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.mixture.hooks import Hooks, trim
from ostend.mixture.parameters import Form, Mixture
from ostend.mixture.statistics import Statistics

NO_HOOKS = Hooks()


def log_densities(rows: Floats, mixture: Mixture) -> Floats:
    return mixture.log_densities(rows).astype(rows.dtype)


def _posterior(rows: Floats, mixture: Mixture, hooks: Hooks):  # type: ignore[no-untyped-def]
    span = slice(0, len(rows))
    joint = mixture.log_densities(rows if hooks.projection is None else rows @ hooks.projection)
    joint += mixture.log_weights
    if hooks.clutter is not None:
        joint = np.column_stack([joint, np.broadcast_to(hooks.clutter, len(rows))])
    top = joint.max(axis=1, keepdims=True)
    tau = np.exp(joint - top)
    likelihoods = np.log(tau.sum(axis=1)) + top[:, 0]
    tau /= tau.sum(axis=1, keepdims=True)
    tau_log_tau = float((tau * np.log(tau + 1e-300)).sum())
    bent, histogram = np.empty(0, int), None
    if hooks.bias is not None:
        bent, values = hooks.bias.memberships(joint, span)
        tau[bent] = values
    if hooks.reach is not None:
        histogram = trim(joint, tau, mixture, hooks.reach, bent)
    if hooks.adjust is not None:
        hooks.adjust(tau, span)
    return tau, likelihoods, tau_log_tau, histogram


def posterior(rows: Floats, mixture: Mixture, hooks: Hooks = NO_HOOKS) -> tuple[Floats, Floats]:
    tau, likelihoods, *_ = _posterior(rows, mixture, hooks)
    return tau.astype(rows.dtype), likelihoods


def expect(rows: Floats, mixture: Mixture, hooks: Hooks = NO_HOOKS) -> Statistics:
    tau, likelihoods, tau_log_tau, histogram = _posterior(rows, mixture, hooks)
    return replace(
        accumulate(rows, tau[:, : len(mixture)], hooks.form or mixture.form),
        log_likelihood=float(likelihoods.sum()),
        tau_log_tau=tau_log_tau,
        clutter=float(tau[:, len(mixture) :].sum()),
        histogram=histogram,
    )


def accumulate(rows: Floats, memberships: Floats, form: Form) -> Statistics:
    x, tau = rows.astype(np.float64), memberships.astype(np.float64)
    counts = tau.sum(axis=0)
    means = tau.T @ x / np.maximum(counts, 1e-300)[:, None]
    if form == "full":
        scatter = np.stack([(x - m).T * t @ (x - m) for m, t in zip(means, tau.T, strict=True)])
    elif form == "tied":
        scatter = x.T * tau.sum(axis=1) @ x - means.T * counts @ means
    else:
        scatter = tau.T @ x**2 - counts[:, None] * means**2
    return Statistics(form, counts, means, scatter, len(rows))


def accumulate_top(rows: Floats, components: Ints, memberships: Floats, count: int, form: Form) -> Statistics:
    dense = np.zeros((len(rows), count + 1))
    np.add.at(dense, (np.arange(len(rows))[:, None], components), memberships)
    return accumulate(rows, dense[:, :count], form)
