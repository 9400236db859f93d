"""The closed loop: simulated users search and mark, images come and go, and the learner refits."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ostend.arrays import Floats
from ostend.errors import OstendError
from ostend.evaluation.labelled import Labelled
from ostend.evaluation.measures import Checkpoint, measure
from ostend.evaluation.memory import MemoryCollection
from ostend.evaluation.users import PAGE, crowd, run_session
from ostend.progress import Listener, Progress, ignore
from ostend.tasks.pools import Pool

LEAST_IMAGES = PAGE + 1


@dataclass(frozen=True)
class Scenario:
    pauses: tuple[int, ...]  # measure after so many events; the last ends the run
    method: str | None = None
    components: tuple[int, ...] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    learn_every: int = 50  # experiences
    misses: float = 0.0
    false_alarms: float = 0.0
    pages: int = 2  # that each user marks: the search's first, then PFRL's
    negatives: bool = True  # whether marks of "wrong" are logged
    held_back: float = 0.0  # the share of the images that start outside
    ratio: float = math.inf  # r: searches for each insertion or removal
    removals: float = 0.0  # the share of those changes that are removals
    queries: int = 200  # measured at each pause, from inside and again from outside
    concept_of: tuple[int, ...] | None = None  # of each class, where users take several for one


@dataclass(frozen=True)
class Outcome:
    """One scenario's repeats, each a list of checkpoints."""

    runs: Sequence[Sequence[Checkpoint]]

    def __getitem__(self, name: str) -> Floats:
        """A field of the checkpoints, as (repeats, pauses, ...)."""
        return np.array([[getattr(point, name) for point in run] for run in self.runs])

    def mean(self, name: str) -> Floats:
        return self[name].mean(axis=0)


def simulate(
    data: Labelled,
    scenarios: Sequence[Scenario],
    seeds: Sequence[int],
    pool: Pool,
    progress: Listener = ignore,
) -> list[Outcome]:
    """Each scenario once for each seed, in parallel. A seed gives every scenario the same split."""
    jobs = [(scenario, seed) for scenario in scenarios for seed in seeds]
    runs = []
    progress(Progress("Simulate", 0, len(jobs)))
    for run in pool.map(_job, jobs, data):
        runs.append(run)
        progress(Progress("Simulate", len(runs), len(jobs)))
    return [Outcome(runs[at : at + len(seeds)]) for at in range(0, len(runs), len(seeds))]


def _job(job: tuple[Scenario, int], data: Labelled) -> list[Checkpoint]:
    return list(run_once(data, *job))


def run_once(data: Labelled, scenario: Scenario, seed: int) -> Iterator[Checkpoint]:
    # Ids must ascend in the order of arrival, as in a stored collection.
    order = np.random.default_rng([seed, 0]).permutation(len(data.labels))
    world = _World(replace(data, vectors=data.vectors[order], labels=data.labels[order]), scenario, seed)
    world.learn()
    for events in range(max(scenario.pauses) + 1):
        if events:
            world.step()
        if events in scenario.pauses:
            checkpoint = world.measure(events)
            yield replace(checkpoint, clusters=checkpoint.clusters[np.argsort(order)])


class _World:
    def __init__(self, data: Labelled, scenario: Scenario, seed: int) -> None:
        self.data, self.scenario, self.seed = data, scenario, seed
        self.rng = np.random.default_rng([seed, 1])
        self.arrived = round(len(data.labels) * (1 - scenario.held_back))
        if self.arrived < LEAST_IMAGES:
            raise OstendError(
                f"A simulation needs {LEAST_IMAGES} images in the collection to fill a page, and this would "
                f"have {self.arrived}. Give more, or hold fewer back."
            )
        self.collection = MemoryCollection(data, np.arange(len(data.labels)) < self.arrived)
        self.sought = (
            data.labels if scenario.concept_of is None else np.take(scenario.concept_of, data.labels)
        )
        self.users = crowd(scenario.misses, false_alarms=scenario.false_alarms)

    def step(self) -> None:
        """Of two Poisson processes at rates r to 1, the next event is the first's with chance r / (r + 1)."""
        present = np.flatnonzero(self.collection.present)
        if self.rng.random() >= 1 / (1 + self.scenario.ratio):
            self._search(int(self.rng.choice(present)))
        elif self.rng.random() < self.scenario.removals:
            if len(present) > LEAST_IMAGES:
                self.collection.remove(int(self.rng.choice(present)))
        elif self.arrived < len(self.sought):
            self.collection.insert(self.arrived)
            self.arrived += 1

    def learn(self) -> None:
        self.collection.learn(
            self.scenario.method, self.scenario.components, self.scenario.options, self.seed
        )

    def measure(self, events: int) -> Checkpoint:
        """The rows are in random order, so the first and the last are fair samples that change little."""
        inside = np.flatnonzero(self.collection.present)[: self.scenario.queries]
        outside = np.arange(self.arrived, len(self.sought))[-self.scenario.queries :]
        return measure(self.collection, events, inside, outside, self.users[0])

    def _search(self, query: int) -> None:
        collection, scenario, user = (
            self.collection,
            self.scenario,
            self.users[self.rng.integers(len(self.users))],
        )
        first = collection.search(query, PAGE)
        session = run_session(
            self.data.vectors, self.sought, query, user, self.rng,
            pages=scenario.pages, first_page=first.ids, searchable=collection.present,
        )  # fmt: skip
        collection.log.append(session.experience(scenario.negatives))
        if len(collection.log) % scenario.learn_every == 0:
            self.learn()
