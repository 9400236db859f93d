"""What a simulation measures when it pauses. The searches made for it never enter the log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ostend.arrays import Bools, Floats, Ints
from ostend.evaluation.memory import MemoryCollection
from ostend.evaluation.metrics import jaccard, precision_curve, recall_curve, statistical_index
from ostend.evaluation.users import PAGE, SimulatedUser, run_session
from ostend.learning.contract import NO_CONCEPT

FEEDBACK_ROUNDS = 3
DEPTH = 200  # of the precision and recall curves


@dataclass(frozen=True)
class Checkpoint:
    """Precision is that of the first 20 results, and NaN where there was no query."""

    events: int
    experiences: int
    images: int
    marked_share: float
    jaccard: float
    statistical_index: float
    concepts: int  # that are the likeliest of some image
    dimension: int
    share_read: float
    precision: float
    plain_precision: float  # of plain neighbours, for the same queries
    outside_precision: float
    plain_outside_precision: float
    recall: float
    by_round: Floats  # (FEEDBACK_ROUNDS + 1,) precision after 0, 1, ... rounds of feedback
    precision_curve: Floats  # (DEPTH,) after 1, 2, ... results
    recall_curve: Floats
    by_query: Floats  # precision of each query from the collection
    by_outside_query: Floats
    clusters: Ints  # each row's likeliest concept, NO_CONCEPT for one that is absent
    consistency: Mapping[str, float]


def measure(
    collection: MemoryCollection, events: int, inside: Ints, outside: Ints, user: SimulatedUser
) -> Checkpoint:
    data, ids = collection.data, np.flatnonzero(collection.present)
    description = collection.described(ids).description
    clusters = np.full(len(data.labels), NO_CONCEPT)
    clusters[ids] = description.concepts[:, 0]
    # Images of no concept do not thereby share one.
    partition = np.where(clusters[ids] == NO_CONCEPT, -1 - ids, clusters[ids])
    marked = [image for one in collection.log for image in (one.query, *one.positive, *one.negative)]

    found = [collection.search(query, PAGE) for query in inside.tolist()]
    rng, labels = np.random.default_rng(0), data.labels
    sessions = [
        run_session(
            data.vectors, labels, query, user, rng,
            pages=FEEDBACK_ROUNDS + 1, first_page=first.ids, searchable=collection.present,
        )
        for query, first in zip(inside.tolist(), found, strict=True)
    ]  # fmt: skip
    rounds = [
        _relevant(labels, inside, [session.results(number) for session in sessions]).mean(axis=1)
        for number in range(FEEDBACK_ROUNDS + 1)
    ]
    deep = _relevant(
        labels, inside, [collection.search(query, DEPTH).ids for query in inside.tolist()], DEPTH
    )
    recalls = recall_curve(deep, np.bincount(labels[ids])[labels[inside]] - 1)
    by_outside_query = _precisions(collection, outside)
    plain = MemoryCollection(data, collection.present)
    return Checkpoint(
        events=events,
        experiences=len(collection.log),
        images=len(ids),
        marked_share=float(np.isin(ids, marked).mean()),
        jaccard=jaccard(labels[ids], partition),
        statistical_index=statistical_index(labels[ids], partition),
        concepts=len(np.setdiff1d(clusters, NO_CONCEPT)),
        dimension=collection.model.summary().get("dimension") or description.points.shape[1],
        share_read=_mean([one.rows_read / len(ids) for one in found]),
        precision=_mean(rounds[0]),
        plain_precision=_mean(_precisions(plain, inside)),
        outside_precision=_mean(by_outside_query),
        plain_outside_precision=_mean(_precisions(plain, outside)),
        recall=float(recalls[PAGE - 1]),
        by_round=np.mean(rounds, axis=1),
        precision_curve=precision_curve(deep),
        recall_curve=recalls,
        by_query=rounds[0],
        by_outside_query=by_outside_query,
        clusters=clusters,
        consistency=collection.scores,
    )


def _precisions(collection: MemoryCollection, queries: Ints) -> Floats:
    pages = [collection.search(query, PAGE).ids for query in queries.tolist()]
    return _relevant(collection.data.labels, queries, pages).mean(axis=1)


def _relevant(labels: Ints, queries: Ints, pages: Sequence[Ints], length: int = PAGE) -> Bools:
    """(queries, length); a place that a small collection cannot fill is not relevant."""
    relevant = np.zeros((len(queries), length), bool)
    for row, query, page in zip(relevant, queries, pages, strict=True):
        row[: len(page)] = labels[page] == labels[query]
    return relevant


def _mean(values: Sequence[float] | Floats) -> float:
    return float(np.mean(values)) if len(values) else np.nan
