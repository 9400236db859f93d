"""Which candidate is best, and which to update next (first paper, eq. 21 to 24). NumPy only."""

from collections.abc import Sequence

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.learning.contract import Problem
from ostend.learning.ssem.model import SsemModel
from ostend.learning.ssem.settings import Settings


def log_prior(data_fit: float, of_all: Sequence[float]) -> float:
    """Eq. 21: a candidate's probability from the vectors alone."""
    largest = np.abs(of_all).max() or 1.0
    return float(data_fit / largest - np.logaddexp.reduce(np.divide(of_all, largest)))


def consistency_of(problem: Problem, model: SsemModel, data_fits: Sequence[float]) -> float:
    """An experience begins with a query, which is an image like any other and counts with its likelihood.

    Marks alone never tell apart concepts that lie too far apart to be shown together.
    """
    prior, query = log_prior(model.data_fit, data_fits), model.data_fit - max(data_fits)
    return model.forecast(problem).consistency(problem.marks, model.settings, prior, query)


def draw(consistencies: Floats, time: int, settings: Settings, rng: np.random.Generator) -> Ints:
    """K candidates by eq. 24, without replacement. Gumbel noise does it with no exponential to underflow."""
    sharpness = settings.exploitation * time if time > settings.opening else 0
    return np.argsort(-(sharpness * consistencies + rng.gumbel(size=len(consistencies))))[: settings.updated]
