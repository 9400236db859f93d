"""The candidates of a round, and the refit of its winner to the whole log. Each job runs on a worker."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ostend.arrays import Bundle
from ostend.errors import OstendError
from ostend.learning.consensus.finishing import finish, resume
from ostend.learning.consensus.fitting import Fit, Ground, Settings, advance, start
from ostend.learning.consensus.history import aged, demands, extent, needs_teaching, warm_model
from ostend.learning.consensus.holdout import Exam, training_log
from ostend.learning.consensus.model import ConsensusModel, arrays_of, from_arrays
from ostend.learning.consensus.rankings import RANKINGS, ranked
from ostend.learning.consensus.restructuring import misfits
from ostend.learning.consensus.survey import Survey, survey
from ostend.learning.consensus.teaching import Shape
from ostend.learning.contract import Model, Problem, Round, Workers
from ostend.learning.marks import Around, Marks
from ostend.learning.plain import PlainNeighbours
from ostend.learning.ranking_score import surrounded

PLAIN, USUAL = "plain", "usual"
VARIANTS = {
    USUAL: Settings(),
    "sharp": Settings(Shape(shrinkage=0.05, dimensions=64), merge_evidence=3.0),
    "soft": Settings(Shape(shrinkage=0.7, dimensions=128), merge_evidence=8.0),
}
MOST_COUNTS = 4
LONG_LOG = 250_000  # marks. Beyond it the variants score alike, and each iteration is dear.


def fit_round(problem: Problem, workers: Workers) -> Round:
    _check(problem)
    previous, live = problem.previous, warm_model(problem)
    earlier = previous.state.arrays if previous else {}
    parts = [
        (_survey, from_arrays(Survey, earlier) if previous else None),
        (_around, from_arrays(Around, earlier)),
    ]
    surveyed, around = workers(_part, replace(problem, previous=None, live=None), parts)
    problem = replace(problem, marks=replace(problem.marks, around=around))
    training = replace(problem, marks=training_log(problem.marks), previous=None, live=None)
    held_out = problem.marks.select(~np.isin(problem.marks.ids, training.marks.ids))
    name = live.facts["fit"]["name"] if live else ""
    if previous and isinstance(last := previous.candidates.get(name), ConsensusModel):
        models = workers(_refresh, training, [last], surveyed)
    else:
        models = _fit_cold(training, surveyed, held_out, workers)
    candidates: dict[str, Model] = {model.facts["fit"]["name"]: model for model in models}
    state = Bundle(
        arrays_of(surveyed) | arrays_of(around) | {"trained": training.marks.ids},
        {"users": models[0].facts["users"]},
    )
    return Round({**candidates, PLAIN: PlainNeighbours()}, state)


def _fit_cold(training: Problem, surveyed: Survey, held_out: Marks, workers: Workers) -> list[ConsensusModel]:
    if not training.components and (_is_long(training.marks) or not Exam.is_possible(held_out)):
        return workers(_vary, training, [(USUAL, None)], surveyed, None, held_out)
    [opening] = workers(_open, training, [surveyed])
    counts = sorted(
        training.components or (), key=lambda count: abs(count - len(opening.lesson.appearance.offsets))
    )
    items: list[tuple[str, int | None]] = [(USUAL, count) for count in counts[:MOST_COUNTS]]
    items = items or [(name, None) for name in VARIANTS]
    return workers(_vary, training, items, surveyed, opening, held_out)


def _is_long(marks: Marks) -> bool:
    return len(marks.images) > LONG_LOG


def refit(
    problem: Problem, winner: ConsensusModel, state: Bundle, live: ConsensusModel | None
) -> ConsensusModel:
    """The winner on the whole log: from the live model if the round was warm, and with more anchors."""
    ground, history = Ground.of(problem, from_arrays(Survey, state.arrays)), winner.facts["fit"]
    usual = _settings(history)
    voted = int(np.count_nonzero(np.bincount(ground.votes.images))) + ground.votes.ruled.nnz
    final = replace(usual, shape=replace(usual.shape, anchors=max(voted, usual.shape.anchors)))
    if live and history["warm"]:
        fit, history = _catch_up(ground, live, [usual, final])
    else:
        if _is_long(problem.marks):
            fit = resume(ground, winner)
        else:
            # Pooled anew, or a concept that only held-out experiences sought could be lost in its neighbour.
            fit = (
                advance(ground, _opening(ground, usual), usual)
                if len(problem.marks)
                else start(ground, usual)
            )
        fit = advance(ground, fit, final)
        history = history | {"started": extent(problem), "taught": extent(problem)}
    return finish(ground, fit, history["count"], winner.ranking, history)


def _check(problem: Problem) -> None:
    if problem.options:
        raise OstendError(f"The consensus method has no settings, so leave out {', '.join(problem.options)}.")
    if problem.components and max(problem.components) < len(problem.rulings):
        raise OstendError(
            f"Curators have settled {len(problem.rulings)} concepts, so there cannot be only "
            f"{max(problem.components)}. Ask for more components, or merge concepts first."
        )


def _survey(problem: Problem, earlier: Survey | None) -> Survey:
    return survey(problem.rows, problem.seed, earlier)


def _around(problem: Problem, earlier: Around) -> Around:
    return surrounded(problem.marks, problem.rows, earlier).around


def _part(problem: Problem, item: tuple[Callable[[Problem, Any], Any], Any]) -> Any:
    job, earlier = item
    return job(problem, earlier)


def _open(problem: Problem, surveyed: Survey) -> Fit:
    """The first iterations, which all candidates share."""
    return _opening(Ground.of(problem, surveyed), VARIANTS[USUAL])


def _opening(ground: Ground, settings: Settings) -> Fit:
    fit = start(ground, settings)
    return advance(ground, fit, settings) if len(ground.problem.marks) else fit


def _vary(
    problem: Problem, item: tuple[str, int | None], surveyed: Survey, opening: Fit | None, held_out: Marks
) -> ConsensusModel:
    (variant, count), ground = item, Ground.of(problem, surveyed)
    settings = replace(VARIANTS[variant], least_concepts=count or 1)
    history = {
        "name": f"{count} concepts" if count else variant,
        "settings": asdict(settings),
        "count": count,
        "demands": demands(problem),
        "started": extent(problem),
        "taught": extent(problem),
        "warm": False,
    }
    fit = advance(ground, opening or _opening(ground, VARIANTS[USUAL]), settings)
    return ranked(finish(ground, fit, count, RANKINGS[0], history), problem, held_out)


def _refresh(problem: Problem, last: ConsensusModel, surveyed: Survey) -> ConsensusModel:
    ground = Ground.of(problem, surveyed)
    fit, history = _catch_up(ground, last, [_settings(last.facts["fit"])])
    return finish(ground, fit, None, last.ranking, history)


def _catch_up(ground: Ground, model: ConsensusModel, steps: list[Settings]) -> tuple[Fit, dict[str, Any]]:
    """One E-step takes in a few new marks. Appearance is taught again once there is more for it to learn."""
    problem, fit = ground.problem, resume(ground, model)
    history = aged(model.facts["fit"], problem)
    history["warm"] = True
    unexplained = problem.marks.revisions[misfits(ground.votes, fit.beliefs, fit.weights)]
    if needs_teaching(model, problem) or (unexplained > history["taught"]["revision"]).any():
        for settings in steps:
            fit = advance(ground, fit, settings)
        history |= {"taught": extent(problem), "renewed": 0}
    return fit, history


def _settings(history: dict[str, Any]) -> Settings:
    return Settings(**history["settings"] | {"shape": Shape(**history["settings"]["shape"])})
