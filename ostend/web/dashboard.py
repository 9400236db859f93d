"""The dashboard's figures, which the page, the REST API and `ostend report` all show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from sqlalchemy import select

from ostend.arrays import Floats, Ints
from ostend.collection import Collection
from ostend.collection.concepts import Concept
from ostend.collection.learning import ModelVersion, described_versions
from ostend.collection.status import RECENT_TRIALS, Status
from ostend.learning.contract import OUTLIER
from ostend.storage.bulk import floats
from ostend.storage.feedback.experiences import standing_ids
from ostend.storage.feedback.tallies import Tally, read_tally
from ostend.storage.library.readings import Skipped
from ostend.storage.models.rounds import Score
from ostend.storage.models.versions import get_version
from ostend.storage.schema.models import trials, versions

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
    status, concepts = collection.status(), collection.concepts()
    labels = collection.view().labels
    with collection.store.catalog.read() as connection:
        by_user, tally = standing_ids(connection), read_tally(connection)
        scored = select(trials.c.experience, trials.c.learned, trials.c.plain).order_by(trials.c.experience)
        table = floats(connection, scored).T
    scores = table[
        np.isin(table[:, 0].astype(int), np.concatenate([np.empty(0, int), *by_user.values()])), 1:
    ]
    marked = np.zeros(labels.ids[-1:].sum() + 2, bool)
    marked.put(tally.marks.images, True, mode="clip")
    return Dashboard(
        made=datetime.now(UTC),
        status=status,
        progress=_stretches(scores),
        gain=_gain(scores[-RECENT_TRIALS:]),
        scores=collection.score_history(),
        concept_count=len(concepts),
        named_count=sum(concept.name is not None for concept in concepts),
        largest=concepts[:LISTED_CONCEPTS],
        coverage=_share(marked[labels.ids]),
        outlier_share=_share(labels.outlierness >= OUTLIER),
        users=_users(by_user, tally, status.model),
        skipped=collection.skipped()[:LISTED_SKIPPED] if status.library.skipped else [],
        latency=_latency(search_seconds),
        models=_models(collection),
    )


def _stretches(scores: Floats) -> list[Stretch]:
    """`scores` are (n, 2): learned and plain."""
    if not len(scores):
        return []
    parts = np.array_split(scores, min(STRETCHES, max(1, len(scores) // SHORTEST_STRETCH)))
    ends = np.cumsum([len(part) for part in parts]).tolist()
    return [Stretch(end, *part.mean(axis=0).tolist()) for end, part in zip(ends, parts, strict=True)]


def _gain(scores: Floats) -> Gain | None:
    if len(scores) < SHORTEST_STRETCH:
        return None
    gains = scores[:, 0] - scores[:, 1]
    return Gain(float(gains.mean()), 1.96 * float(gains.std(ddof=1)) / math.sqrt(len(gains)))


def _users(by_user: dict[str, Ints], tally: Tally, model: ModelVersion | None) -> list[User]:
    rates = model.summary.get("users", {}) if model else {}
    given = np.bincount(tally.marks.users, tally.counts).astype(int).tolist()
    marks = dict(zip(tally.marks.user_names, given, strict=True))
    return [
        User(name, len(ids), marks.get(name, 0), *map(rates.get(name, {}).get, ("misses", "false_alarms")))
        for name, ids in sorted(by_user.items(), key=lambda pair: (-len(pair[1]), pair[1].min()))
    ]


def _models(collection: Collection) -> list[ModelVersion]:
    """The others are not read: a busy collection has thousands."""
    newest = select(versions.c.id).order_by(versions.c.id.desc())
    listed = newest.where(
        versions.c.id.in_(newest.limit(LISTED_MODELS).correlate(None)) | versions.c.stored.is_not(None)
    )
    with collection.store.catalog.read() as connection:
        stored = [get_version(connection, number)[0] for number in connection.scalars(listed).all()]
        return described_versions(connection, stored)


def _latency(seconds: Sequence[float]) -> Latency | None:
    return Latency(len(seconds), *(1000 * np.percentile(seconds, [50, 95])).tolist()) if seconds else None


def _share(chosen: np.ndarray) -> float:
    return float(chosen.mean()) if len(chosen) else 0.0
