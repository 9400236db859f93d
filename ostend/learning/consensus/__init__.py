"""The default method: concepts, users' error rates and appearance, learned together from the marks.

Search calls `unpack` alone, so the fitting code (SciPy, Numba) is imported only when it is wanted.
"""

from collections.abc import Mapping

from ostend.arrays import Bundle
from ostend.learning.consensus.model import ConsensusModel
from ostend.learning.contract import Model, Problem, Round, Update, Verdict, Workers
from ostend.learning.plain import PlainNeighbours


def fit(problem: Problem, workers: Workers) -> Round:
    from ostend.learning.consensus.candidates import fit_round

    return fit_round(problem, workers)


def update(problem: Problem) -> Update | None:
    from ostend.learning.consensus import updating

    return updating.update(problem)


def consistency(problem: Problem, model: Model, state: Bundle) -> float:
    from ostend.learning.consensus.promotion import unseen_exam

    exam = unseen_exam(problem, state)
    return exam.mean(exam.trials.scores(model))


def promote(
    problem: Problem, fitted: Round, scores: Mapping[str, float], workers: Workers, named: bool
) -> Verdict:
    from ostend.learning.consensus.promotion import choose

    return choose(problem, fitted, scores, workers, named)


def unpack(bundle: Bundle) -> Model:
    return PlainNeighbours() if bundle.facts["kind"] == "plain" else ConsensusModel.unpack(bundle)
