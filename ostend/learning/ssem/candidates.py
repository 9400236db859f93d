"""One run of the first paper's Algorithm 2: the candidates, their starts and their updates."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import cast

import numpy as np

from ostend.arrays import Bundle
from ostend.learning.contract import Problem, Round, Workers
from ostend.learning.marks import Marks
from ostend.learning.rows import sample_ids
from ostend.learning.ssem import learner
from ostend.learning.ssem.model import SsemModel, distance_weight
from ostend.learning.ssem.selection import consistency_of, draw, log_prior
from ostend.learning.ssem.settings import Settings
from ostend.learning.steered.clustering import Clustering
from ostend.learning.steered.consistency import first, recent
from ostend.learning.steered.counts import possible_counts, suggested_counts
from ostend.learning.steered.subspace import SAMPLE, ReducedRows, Subspace, sample_of

MOST_UPDATES = 20  # in one run, so that a long backlog takes longer steps and not more of them


@dataclass(frozen=True)
class State:
    """What Algorithm 2 keeps between runs, besides its candidates."""

    request: dict[str, object]  # what the user asked for; another request starts afresh
    newest_image: int  # when the space and the counts were chosen
    image_count: int
    started_at: int = 0  # the length of the log when fresh starts last competed
    absorbed: int = 0  # the id of the last experience that a draw has been made for
    data_fits: tuple[float, ...] = ()  # of all candidates, for eq. 21
    drawn: tuple[int, ...] = ()  # the counts that the last run updated, in order
    current: tuple[int, ...] = ()  # those that its last step updated


def fit(problem: Problem, workers: Workers) -> Round:
    settings = Settings.of(problem.options)
    request = asdict(settings) | {
        "seed": problem.seed,
        "components": list(map(int, problem.components or ())),
    }
    state, models = _carried_over(problem, request)
    if models:
        space, counts = next(iter(models.values())).clustering.space, list(models)
    else:
        space = Subspace.principal(problem.rows, settings.dimensions, problem.seed)
        counts = _counts(problem, space, settings)
    doubled = len(problem.marks) >= max(2 * state.started_at, settings.update_step)
    if not models or (doubled and settings.starts > 1):
        items = [(count, models.get(count)) for count in counts]
        models = dict(zip(counts, workers(best_start, _bare(problem), items, space, settings), strict=True))
        state = replace(state, started_at=len(problem.marks), drawn=tuple(counts), current=tuple(counts))
    else:
        models, drawn = _explore_and_exploit(problem, workers, models, state.absorbed, settings)
        state = replace(state, drawn=drawn, current=drawn[-min(settings.updated, len(counts)) :])

    data_fits = tuple(model.data_fit for model in models.values())
    absorbed = int(problem.marks.ids.max(initial=0))
    state = replace(state, absorbed=absorbed, data_fits=data_fits)
    return Round({f"ssem-{count}": model for count, model in models.items()}, Bundle(facts=asdict(state)))


def caught_up(problem: Problem, model: SsemModel, state: Bundle, workers: Workers) -> SsemModel:
    if model.concept_count in state.facts["current"]:
        return model
    return workers(update, _bare(problem), [model])[0]


def best_start(
    problem: Problem, item: tuple[int, SsemModel | None], space: Subspace, settings: Settings
) -> SsemModel:
    """Several unsupervised fits replay the recent log on a sample. The most consistent gets all the rows."""
    count, incumbent = item
    rows, marks = ReducedRows(problem.rows, space), recent(problem.marks)
    ruled = map(learner.ruled_sample, problem.rulings)
    sample = sample_of(rows, problem.seed, including=np.concatenate([marks.images, *ruled]))
    seeds = np.random.default_rng([problem.seed, count, len(problem.marks)]).integers(
        2**31, size=settings.starts
    )
    starts = [_learner_of(incumbent)] if incumbent else []
    starts += [learner.unsupervised(sample, count, settings, seed) for seed in seeds[len(starts) :]]
    rivals = [learner.replay(start, sample, marks, problem.rulings, settings) for start in starts]
    data_fits = [rival.data_fit for rival in rivals]
    best = max(
        rivals, key=lambda one: one.forecasts.consistency(marks, settings, log_prior(one.data_fit, data_fits))
    )
    length = len(marks)
    while (length := 2 * length) < len(problem.marks):  # the older part of a long log, also in steps
        best = learner.update(best, rows, recent(problem.marks, length), problem.rulings, settings)
    return _updated(problem, best, space, settings)


def update(problem: Problem, model: SsemModel) -> SsemModel:
    return _updated(problem, _learner_of(model), model.clustering.space, model.settings)


def _explore_and_exploit(
    problem: Problem, workers: Workers, models: Mapping[int, SsemModel], absorbed: int, settings: Settings
) -> tuple[dict[int, SsemModel], tuple[int, ...]]:
    models, counts, history = dict(models), list(models), []
    for time in _update_points(problem.marks, absorbed, settings.update_step):
        so_far = replace(_bare(problem), marks=first(problem.marks, time))
        data_fits = [model.data_fit for model in models.values()]
        scores = np.array([consistency_of(so_far, model, data_fits) for model in models.values()])
        drawn = [
            counts[at] for at in draw(scores, time, settings, np.random.default_rng([problem.seed, time]))
        ]
        models.update(zip(drawn, workers(update, so_far, [models[count] for count in drawn]), strict=True))
        history += drawn
    return models, tuple(history)


def _update_points(marks: Marks, absorbed: int, step: int) -> list[int]:
    """The lengths of the log at which updates are due. The last is the whole log, news or not."""
    done = int(np.sum(marks.ids <= absorbed))
    step = max(step, math.ceil((len(marks) - done) / MOST_UPDATES))
    return [*range(done + step, len(marks), step), len(marks)]


def _carried_over(problem: Problem, request: dict[str, object]) -> tuple[State, dict[int, SsemModel]]:
    """The last run's state and candidates, unless the request or most of the images have changed."""
    ids = problem.rows.ids
    if problem.previous:
        state = State(**problem.previous.state.facts)
        models = sorted(
            cast(list[SsemModel], problem.previous.candidates.values()), key=lambda m: m.concept_count
        )
        remaining = np.searchsorted(ids, state.newest_image, "right")
        room_for_rulings = problem.components or len(problem.rulings) <= models[0].concept_count
        if state.request == request and 2 * remaining > max(state.image_count, len(ids)) and room_for_rulings:
            return state, {model.concept_count: model for model in models}
    return State(request, int(ids.max(initial=0)), len(ids)), {}


def _counts(problem: Problem, space: Subspace, settings: Settings) -> list[int]:
    if problem.components is not None:
        return possible_counts(problem, problem.components)
    counts = suggested_counts(problem, space, settings)
    lacking = max(len(problem.rulings) - counts[0], 0)
    return possible_counts(problem, tuple(count + lacking for count in counts))


def _updated(problem: Problem, start: learner.Learner, space: Subspace, settings: Settings) -> SsemModel:
    rows, marks = problem.rows, problem.marks
    fitted = learner.update(start, ReducedRows(rows, space), marks, problem.rulings, settings)
    sample = rows.take(sample_ids(rows, SAMPLE, problem.seed))
    clustering = Clustering.calibrated(space, fitted.mixture, fitted.steering, sample)
    weight = distance_weight(len(marks), len(rows.ids), rows.width, space.radius.item(), settings)
    return SsemModel(clustering, fitted.forecasts, settings, len(marks), fitted.data_fit, weight)


def _learner_of(model: SsemModel) -> learner.Learner:
    return learner.Learner(
        model.clustering.mixture, model.data_fit, model.clustering.steering, model.forecasts
    )


def _bare(problem: Problem) -> Problem:
    """Workers need none of the stored models that a problem carries."""
    return replace(problem, previous=None, live=None)
