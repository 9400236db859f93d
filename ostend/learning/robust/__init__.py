"""Dong and Bhanu's concept learning that withstands labelling noise and outliers. See docs/methods.md."""

import math
from collections.abc import Mapping
from typing import cast

from ostend.arrays import Bundle
from ostend.learning.contract import Model, Problem, Round, Verdict, Workers
from ostend.learning.robust.model import RobustModel, unpack

__all__ = ["consistency", "fit", "promote", "unpack"]


def fit(problem: Problem, workers: Workers) -> Round:
    # Fitting needs Numba and SciPy, which a search must not wait for.
    from ostend.learning.robust import candidates

    return candidates.fit(problem, workers)


def consistency(problem: Problem, model: Model, state: Bundle) -> float:
    candidate = cast(RobustModel, model)
    return candidate.forecast(problem).consistency(problem.marks, candidate.settings) or math.nan


def promote(
    problem: Problem, fitted: Round, scores: Mapping[str, float], workers: Workers, named: bool
) -> Verdict:
    scored = [name for name in fitted.candidates if not math.isnan(scores[name])]
    name = max(scored, key=scores.__getitem__, default=next(iter(fitted.candidates)))
    reason = (
        "It is the most consistent with the marks." if scored else "No marks tell the candidates apart yet."
    )
    return Verdict(name, fitted.candidates[name], reason)
