"""The one EM loop."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ostend.mixture.parameters import Mixture
from ostend.mixture.statistics import Statistics, maximise, total


@dataclass(frozen=True, eq=False)
class Fit:
    mixture: Mixture
    statistics: Statistics  # of the last E-step, from which `mixture` was made
    history: tuple[float, ...]  # the mean log-likelihood at each E-step
    converged: bool


def run_em(
    e_step: Callable[[Mixture], Iterable[Statistics]],
    start: Mixture,
    m_step: Callable[[Statistics], Mixture] = maximise,
    *,
    max_iterations: int = 100,
    tolerance: float = 1e-3,
    previous: float = -np.inf,
) -> Fit:
    """Alternates, at least once, until the mean log-likelihood moves by less than `tolerance`.

    `e_step` gives each partition's statistics, wherever it computes them. `m_step` may drop components.
    `previous` is the mean log-likelihood at which an earlier run stopped, to carry on from it.
    """
    mixture, history = start, [previous]
    while True:
        statistics = total(e_step(mixture))
        components, mixture = len(mixture), m_step(statistics)
        history.append(statistics.log_likelihood / statistics.rows)
        converged = abs(history[-1] - history[-2]) < tolerance and len(mixture) == components
        if converged or len(history) > max_iterations:
            return Fit(mixture, statistics, tuple(history[1:]), converged)
