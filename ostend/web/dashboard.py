"""The dashboard's figures, which the page, the REST API and `ostend report` all show."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from ostend.collection import Collection
from ostend.collection.concepts import Concept
from ostend.collection.learning import ModelVersion
from ostend.collection.status import RECENT_TRIALS, Status
from ostend.learning.contract import OUTLIER
from ostend.storage.experiences import Recorded, read_experiences
from ostend.storage.readings import Skipped
from ostend.storage.rounds import Score, Trial

STRETCHES, SHORTEST_STRETCH = 24, 10
LISTED_CONCEPTS, LISTED_MODELS, LISTED_SKIPPED = 12, 12, 200


@dataclass(frozen=True)
class Stretch:
    """Mean ranking scores of consecutive experiences, each taken before it was learned."""

    last: int  # how many had been scored by its end
    learned: float
    plain: float


@dataclass(frozen=True)
class Gain:
    """Learned less plain, over the newest experiences, and half the width of its 95% interval."""

    mean: float
    margin: float


@dataclass(frozen=True)
class User:
    name: str
    experiences: int
    marks: int
    misses: float | None  # as the live model estimates them; None if it has no estimate
    false_alarms: float | None


@dataclass(frozen=True)
class Latency:
    searches: int
    median_ms: float
    p95_ms: float


@dataclass(frozen=True)
class Dashboard:
    made: datetime
    status: Status
    progress: list[Stretch]
    gain: Gain | None
    scores: list[Score]
    concept_count: int
    named_count: int
    largest: list[Concept]
    coverage: float  # the share of images that have a mark or were a query
    outlier_share: float
    users: list[User]
    skipped: list[Skipped]  # the first of them
    latency: Latency | None
    models: list[ModelVersion]  # the newest, and every other one that can go live


def gather(collection: Collection, search_seconds: Sequence[float]) -> Dashboard:
    status, trials, concepts = collection.status(), collection.trials(), collection.concepts()
    labels = collection.view().labels
    with collection.store.catalog.read() as connection:
        experiences = read_experiences(connection)
    standing = {experience.id for experience in experiences}
    trials = [trial for trial in trials if trial.experience in standing]
    marked = {image for e in experiences if e.marks for image in (e.query or 0, *e.marks)}
    return Dashboard(
        made=datetime.now(UTC),
        status=status,
        progress=_stretches(trials),
        gain=_gain(trials[-RECENT_TRIALS:]),
        scores=collection.score_history(),
        concept_count=len(concepts),
        named_count=sum(concept.name is not None for concept in concepts),
        largest=concepts[:LISTED_CONCEPTS],
        coverage=_share(np.isin(labels.ids, list(marked))),
        outlier_share=_share(labels.outlierness >= OUTLIER),
        users=_users(experiences, status.model),
        skipped=collection.skipped()[:LISTED_SKIPPED],
        latency=_latency(search_seconds),
        models=[m for at, m in enumerate(collection.models()) if at < LISTED_MODELS or not m.retired],
    )


def _stretches(trials: list[Trial]) -> list[Stretch]:
    if not trials:
        return []
    scores = np.array([(trial.learned, trial.plain) for trial in trials])
    parts = np.array_split(scores, min(STRETCHES, max(1, len(trials) // SHORTEST_STRETCH)))
    ends = np.cumsum([len(part) for part in parts]).tolist()
    return [Stretch(end, *part.mean(axis=0).tolist()) for end, part in zip(ends, parts, strict=True)]


def _gain(trials: list[Trial]) -> Gain | None:
    if len(trials) < SHORTEST_STRETCH:
        return None
    gains = np.array([trial.learned - trial.plain for trial in trials])
    return Gain(float(gains.mean()), 1.96 * float(gains.std(ddof=1)) / math.sqrt(len(gains)))


def _users(experiences: list[Recorded], model: ModelVersion | None) -> list[User]:
    rates = model.summary.get("users", {}) if model else {}
    searches, marks = Counter(e.user for e in experiences), Counter[str]()
    for experience in experiences:
        marks[experience.user] += len(experience.marks)
    return [
        User(name, count, marks[name], *map(rates.get(name, {}).get, ("misses", "false_alarms")))
        for name, count in searches.most_common()
    ]


def _latency(seconds: Sequence[float]) -> Latency | None:
    return Latency(len(seconds), *(1000 * np.percentile(seconds, [50, 95])).tolist()) if seconds else None


def _share(chosen: np.ndarray) -> float:
    return float(chosen.mean()) if len(chosen) else 0.0
