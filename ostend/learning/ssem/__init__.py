"""Dong and Bhanu's semi-supervised EM with active model selection. See docs/methods.md."""

from collections.abc import Mapping
from typing import cast

from ostend.arrays import Bundle
from ostend.learning.contract import Model, Problem, Round, Verdict, Workers
from ostend.learning.ssem.model import SsemModel, unpack
from ostend.learning.ssem.selection import consistency_of

__all__ = ["consistency", "fit", "promote", "unpack"]


def fit(problem: Problem, workers: Workers) -> Round:
    # Fitting needs Numba and SciPy, which a search must not wait for.
    from ostend.learning.ssem import candidates

    return candidates.fit(problem, workers)


def consistency(problem: Problem, model: Model, state: Bundle) -> float:
    return consistency_of(problem, cast(SsemModel, model), state.facts["data_fits"])


def promote(
    problem: Problem, fitted: Round, scores: Mapping[str, float], workers: Workers, named: bool
) -> Verdict:
    """Eq. 23. A winner that was not drawn for the last update takes in the rest of the log first."""
    from ostend.learning.ssem import candidates

    name = max(fitted.candidates, key=scores.__getitem__)
    model = candidates.caught_up(problem, cast(SsemModel, fitted.candidates[name]), fitted.state, workers)
    return Verdict(
        name, model, f"Of the counts tried, {model.concept_count} is the most consistent with the marks."
    )
