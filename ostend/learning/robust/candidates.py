"""One run of the method `robust`: a candidate for each c_max."""

from dataclasses import replace
from typing import cast

import numpy as np

from ostend.learning.contract import Problem, Round, Workers
from ostend.learning.robust.discriminant import DiscriminantEm, over_split_start
from ostend.learning.robust.model import RobustModel
from ostend.learning.robust.seeds import seeds_from, steering_of
from ostend.learning.robust.settings import Settings
from ostend.learning.rows import sample_ids
from ostend.learning.steered.clustering import Clustering
from ostend.learning.steered.consistency import RECENT, Forecasts, first
from ostend.learning.steered.counts import possible_counts, suggested_counts
from ostend.learning.steered.subspace import SAMPLE, ReducedRows, Subspace, sample_of

OVER_SPLIT = 1.5  # c_max against the suggested count
HELD_OUT = 0.2  # of the log, to score a candidate that has no predecessor


def fit(problem: Problem, workers: Workers) -> Round:
    settings = Settings.of(problem.options)
    space = Subspace.principal(problem.rows, settings.dimensions, problem.seed)
    counts = problem.components
    if counts is None:
        counts = (int(OVER_SPLIT * suggested_counts(problem, space, settings)[-1]),)
    names = {count: f"robust-{count}" for count in possible_counts(problem, counts)}
    before = problem.previous.candidates if problem.previous else {}
    items = [(count, cast(RobustModel | None, before.get(name))) for count, name in names.items()]
    models = workers(candidate, replace(problem, previous=None, live=None), items, space, settings)
    return Round(dict(zip(names.values(), models, strict=True)))


def candidate(
    problem: Problem, item: tuple[int, RobustModel | None], space: Subspace, settings: Settings
) -> RobustModel:
    """Every fit starts afresh. Its predecessor scores the newest experiences before they are used."""
    most_concepts, earlier = item
    marks = problem.marks
    if len(marks) and (earlier is None or earlier.settings != settings):
        older = first(marks, len(marks) - min(int(np.ceil(HELD_OUT * len(marks))), RECENT))
        ruled = [images for ruling in problem.rulings for images in (ruling.members, ruling.examples)]
        sample = sample_of(
            problem.rows, problem.seed, including=np.concatenate([older.images, *ruled]).astype(int)
        )
        unscored = Forecasts(absorbed=int(older.ids.max(initial=0)))
        earlier = _fitted(
            replace(problem, rows=sample, marks=older), most_concepts, space, settings, unscored
        )
    forecasts = earlier.forecast(problem) if earlier else Forecasts()
    return _fitted(problem, most_concepts, space, settings, forecasts)


def _fitted(
    problem: Problem, most_concepts: int, space: Subspace, settings: Settings, forecasts: Forecasts
) -> RobustModel:
    rows = ReducedRows(problem.rows, space)
    rulings = [ruling for ruling in problem.rulings if len(ruling.members) or len(ruling.examples)]
    seeds = seeds_from(problem.marks, rulings, most_concepts, settings)
    em = DiscriminantEm(
        rows, steering_of(seeds).overruled(rulings, range(len(rulings))), settings, len(rulings)
    )
    mixture = em.run(over_split_start(rows, seeds, most_concepts, problem.seed))
    assert em.projection is not None  # EM makes at least one M-step
    projected = replace(space, basis=(space.basis @ em.projection).astype(np.float32))
    sample = problem.rows.take(sample_ids(problem.rows, SAMPLE, problem.seed))
    clustering = Clustering.calibrated(projected, mixture, em.steering, sample, em.clutter)
    return RobustModel(clustering, forecasts, settings, len(problem.marks), len(seeds))
