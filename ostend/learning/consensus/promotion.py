"""Which model goes live."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ostend.arrays import Bundle
from ostend.learning.consensus.candidates import PLAIN, USUAL, refit
from ostend.learning.consensus.history import honours, warm_model
from ostend.learning.consensus.holdout import MARGIN, Exam, Lead
from ostend.learning.consensus.model import ConsensusModel, from_arrays
from ostend.learning.contract import Model, Problem, Round, Verdict, Workers
from ostend.learning.marks import Around
from ostend.learning.plain import PlainNeighbours
from ostend.learning.ranking_score import surrounded

TIE = 0.003  # of consistency: closer than this, the usual settings win
# Held-out experiences, and the standard errors of lead that they must show. A fit to a young log is often
# worse than plain neighbours. One to a mature log hardly ever is, yet sparse marks show little of its gain.
MARGIN_OVER_PLAIN = (10, 40), (2.2, 1.0)


def unseen_exam(problem: Problem, state: Bundle, after: int = -1) -> Exam:
    """On the experiences that the round was not fitted to, and that changed after this revision."""
    marks = problem.marks
    unseen = marks.select(~np.isin(marks.ids, state.arrays["trained"]) & (marks.revisions > after))
    return Exam.of(
        surrounded(unseen, problem.rows, from_arrays(Around, state.arrays)),
        problem.rows,
        state.facts["users"],
    )


def choose(
    problem: Problem, fitted: Round, scores: Mapping[str, float], workers: Workers, named: bool
) -> Verdict:
    learned = {name: model for name, model in fitted.candidates.items() if isinstance(model, ConsensusModel)}
    name = max(learned, key=lambda name: np.nan_to_num(scores.get(name, np.nan)) + TIE * (name == USUAL))
    marks = replace(problem.marks, around=from_arrays(Around, fitted.state.arrays))
    live, bare = problem.live, replace(problem, marks=marks, previous=None, live=None)
    rivals: list[tuple[Model, int]] = [(PlainNeighbours(), -1)]
    if live and not named and honours(live.model, problem):
        rivals.append((live.model, live.seen))
    over_plain, *over_live = workers(_lead, bare, rivals, learned[name], fitted.state)
    ranks, reason = _against_plain(problem, over_plain, learned[name].facts["one_sided"])
    # Plain neighbours may always take over from a live model that it is not known to be worse than.
    if ranks and over_live and over_live[0].errors < -MARGIN:
        [rematch] = workers(_rematch, bare, rivals[1:], learned[name], fitted.state, warm_model(problem))
        if rematch.errors < -MARGIN:
            return Verdict(name, None, f"The live model stays: it orders {_count(rematch)} better.")
    winner = learned[name] if ranks else replace(learned[name], ranking=None)
    [model] = workers(refit, bare, [winner], fitted.state, warm_model(problem))
    return Verdict(name if ranks else PLAIN, model, reason)


def _lead(problem: Problem, rival: tuple[Model, int], challenger: Model, state: Bundle) -> Lead:
    model, seen = rival
    exam = unseen_exam(problem, state, seen)
    return exam.lead(exam.trials.scores(challenger), exam.trials.scores(model))


def _rematch(
    problem: Problem,
    rival: tuple[Model, int],
    challenger: ConsensusModel,
    state: Bundle,
    warm: ConsensusModel | None,
) -> Lead:
    """The live model has seen the older held-out experiences. Before it wins, so does the challenger."""
    marks = problem.marks
    allowed = np.isin(marks.ids, state.arrays["trained"]) | (marks.revisions <= rival[1])
    caught_up = refit(replace(problem, marks=marks.select(allowed)), challenger, state, warm)
    return _lead(problem, rival, caught_up, state)


def _against_plain(problem: Problem, lead: Lead, one_sided: bool) -> tuple[bool, str]:
    """Whether what was learned should rank, and why."""
    live = problem.live.model if problem.live else None
    holding = isinstance(live, ConsensusModel) and live.ranking is not None
    # A log with nothing wrong in it says as little of a gain as a young one.
    margin = np.interp(0 if one_sided else lead.experiences, *MARGIN_OVER_PLAIN)
    if lead.errors > (0 if holding else margin):
        return True, f"It orders {_count(lead)} better than plain neighbours do, by {lead.mean:.3f}."
    if lead.errors > -MARGIN and any(len(ruling.members) for ruling in problem.rulings):
        return (
            True,
            "It follows the curators' labels, and the log does not show plain neighbours to be better.",
        )
    if not lead.errors:
        return False, "Plain neighbours rank: there are too few experiences to show that anything is better."
    return False, f"Plain neighbours rank: on {_count(lead)} no candidate is better beyond sampling error."


def _count(lead: Lead) -> str:
    return f"{lead.experiences:,} held-out experiences"
