"""How many components the vectors suggest by themselves (first paper, eq. 11 and 12)."""

import numpy as np

from ostend.errors import OstendError
from ostend.learning.contract import Problem
from ostend.learning.rows import ArrayRows
from ostend.learning.steered.fitting import spread_start, steered_em
from ostend.learning.steered.settings import MixtureSettings
from ostend.learning.steered.steering import Steering
from ostend.learning.steered.subspace import ReducedRows, Subspace, sample_of
from ostend.mixture.em import Fit

LADDER = (1, 2, 3, 4, 6, 9, 14, 20, 30, 45, 68, 100, 150)
# In more dimensions the covariances cost so much that every criterion settles for a handful of components.
AXES = 8
LEAST_IMAGES = 10  # for each component
PATIENCE = 2
MOST_COMPONENTS = 2000


def cost(fit: Fit, criterion: str) -> float:
    """Minus the log-likelihood, plus the criterion's penalty. Lower is better."""
    rows, parameters = fit.statistics.rows, fit.mixture.free_parameters
    if criterion == "mml":  # Figueiredo and Jain, 2002
        each, counts = (parameters + 1) / len(fit.mixture) - 1, np.maximum(fit.statistics.counts, 1)
        penalty = each / 2 * np.log(counts / 12).sum() + len(counts) / 2 * (np.log(rows / 12) + each + 1)
    else:
        penalty = parameters * (np.log(rows) / 2 if criterion == "bic" else 1)
    return float(penalty - fit.statistics.log_likelihood)


def suggested_counts(problem: Problem, space: Subspace, settings: MixtureSettings) -> tuple[int, ...]:
    """The rung of the ladder that the criterion likes best, after the two below it."""
    sample = sample_of(ReducedRows(problem.rows, space), problem.seed)
    sample = ArrayRows(sample.ids, np.ascontiguousarray(sample.vectors[:, :AXES]))
    ladder = [count for count in LADDER if count <= max(len(sample.ids) // LEAST_IMAGES, 1)]
    costs: list[float] = []
    for count in ladder:
        start = spread_start(sample.vectors, count, settings.regularisation, problem.seed)
        costs.append(
            cost(steered_em(sample, start, Steering(), settings.regularisation, 15), settings.criterion)
        )
        if len(costs) - 1 - np.argmin(costs) == PATIENCE:
            break
    best = int(np.argmin(costs))
    return tuple(ladder[: best + 1][-3:])


def possible_counts(problem: Problem, counts: tuple[int, ...]) -> list[int]:
    """No more components than images."""
    if not counts or min(counts) < 1 or max(counts) > MOST_COMPONENTS:
        raise OstendError(f"Component counts must lie from 1 to {MOST_COMPONENTS:,}, not {list(counts)}.")
    return sorted({min(int(count), len(problem.rows.ids)) for count in counts})
