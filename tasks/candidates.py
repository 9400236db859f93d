"""Fitting, storing and scoring candidates on workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from ostend.learning.contract import Model, Problem, Round
from ostend.learning.methods import method_named
from ostend.learning.plain import PlainNeighbours
from ostend.learning.ranking_score import ranking_scores
from ostend.progress import Listener, Progress
from ostend.storage.arrays import Arrays, Ref
from ostend.storage.models.rounds import Basis, StoredRound, Trial
from ostend.storage.models.versions import Version
from ostend.tasks.pools import Pool

T = TypeVar("T")
MOST_TRIED = 2000


@dataclass(frozen=True)
class PoolWorkers:
    """`Workers` on a pool."""

    pool: Pool
    progress: Listener
    stage: str

    def __call__(
        self, job: Callable[..., T], problem: Problem, items: Sequence[Any], *shared: Any
    ) -> list[T]:
        results = []
        for result in self.pool.map(_run_job, items, job, problem, shared):
            results.append(result)
            self.progress(Progress(self.stage, len(results), len(items)))
        return results


def _run_job(item: Any, job: Callable[..., T], problem: Problem, shared: tuple[Any, ...]) -> T:
    return job(problem, item, *shared)


def load_model(arrays: Arrays, method: str, ref: Ref) -> Model:
    return method_named(method).unpack(arrays.read(ref))


def load_round(arrays: Arrays, stored: StoredRound) -> Round:
    models = {name: load_model(arrays, stored.basis.method, ref) for name, ref in stored.candidates.items()}
    return Round(models, arrays.read(stored.state))


def store_round(
    arrays: Arrays, lease: str, fitted: Round, basis: Basis, request: dict[str, Any]
) -> StoredRound:
    refs = {name: arrays.write("models", lease, model.pack()) for name, model in fitted.candidates.items()}
    return StoredRound(basis, request, arrays.write("models", lease, fitted.state), refs)


def score_round(
    arrays: Arrays, problem: Problem, stored: StoredRound, workers: PoolWorkers
) -> dict[str, float]:
    """Each candidate's consistency."""
    names = list(stored.candidates)
    return dict(zip(names, workers(_consistency, problem, names, arrays, stored), strict=True))


def _consistency(problem: Problem, name: str, arrays: Arrays, stored: StoredRound) -> float:
    model = load_model(arrays, stored.basis.method, stored.candidates[name])
    return float(method_named(stored.basis.method).consistency(problem, model, arrays.read(stored.state)))


def try_new_experiences(
    arrays: Arrays, problem: Problem, live: Version, after: int, workers: PoolWorkers
) -> list[Trial]:
    """Scores the latest experiences begun after log entry `after`, which the live model has never seen."""
    new = problem.marks.select(problem.marks.ids > max(after, live.basis.seen))
    new = new.select(np.arange(len(new)) >= len(new) - MOST_TRIED)
    if not len(new):
        return []
    learned, plain = workers(_ranking_scores, replace(problem, marks=new), [live, None], arrays)
    scored = np.flatnonzero(np.isfinite(learned) & np.isfinite(plain))
    return [Trial(int(new.ids[at]), live.id, float(learned[at]), float(plain[at])) for at in scored]


def _ranking_scores(problem: Problem, version: Version | None, arrays: Arrays) -> Any:
    model = (
        load_model(arrays, version.basis.method, version.files.model)
        if version and version.files
        else PlainNeighbours()
    )
    return ranking_scores(model, problem.marks, problem.rows)
