"""From a fit to a model, and from a model back to a fit that can go on."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from ostend.arrays import Ints
from ostend.learning.consensus.counts import join_down_to, join_to_rulings
from ostend.learning.consensus.fitting import Fit, Ground, expect
from ostend.learning.consensus.model import KEPT, ConsensusModel, Known, Outlook, Ranking, by_looks
from ostend.learning.consensus.teaching import Examples, Lesson
from ostend.learning.consensus.votes import RIGHT, WRONG, indicator, widened

CALIBRATION_IMAGES = 512


def finish(
    ground: Ground, fit: Fit, most_concepts: int | None, ranking: Ranking | None, history: Mapping[str, Any]
) -> ConsensusModel:
    votes, lesson, marks = ground.votes, fit.lesson, ground.problem.marks
    examples, appearance = lesson.examples, lesson.appearance
    count = len(appearance.offsets)
    evidence = main_evidence(ground, fit)
    joined = join_to_rulings(evidence, votes.ruled)
    if most_concepts:
        sizes = _sizes(fit)
        joined = join_down_to(most_concepts, joined, sizes, appearance.means.mean(axis=0), votes.ruling_count)
    sample = ground.survey.ids[:: 1 + len(ground.survey.ids) // CALIBRATION_IMAGES]
    remote = by_looks(appearance, lesson.projection(ground.rows.take(sample)))[2]
    low, middle, high = np.quantile(remote, [0.16, 0.5, 0.84])
    spread = np.array([middle, max((high - low) / 2, 0.2)], np.float32)
    outlook = Outlook(np.unique(joined, return_inverse=True)[1].astype(np.int32), spread)
    known, users, targets = (
        known_images(ground, fit, evidence, outlook),
        user_facts(ground, fit),
        examples.targets.tocoo(),
    )
    memory = sought_memory(marks.ids, fit.sought) | {
        "example_ids": examples.ids,
        "example_weights": examples.weights,
        "example_concepts": examples.concepts,
        "target_places": np.array(targets.coords),
        "targets": targets.data,
        "leverage": lesson.leverage,
        "stretch": lesson.stretch,
        "digests": votes.digests(marks.ids)[np.searchsorted(votes.ids, known.ids)],
        "rates": fit.beliefs.rates[by_name(marks.user_names, users)],
    }
    facts = {
        "experiences": len(marks),
        "unexplored": count - fit.sought.shape[1],
        "users": users,
        "one_sided": fit.beliefs.one_sided,
        "fit": {**history, "sought": fit.sought.shape[1]},
    }
    return ConsensusModel(
        lesson.projection, lesson.metric, appearance, known, outlook, ranking, facts, memory
    )


def sought_memory(experiences: Ints, sought: sp.csr_array) -> dict[str, Any]:
    entries = sought.tocoo()
    return {"experiences": experiences[entries.row], "sought_concepts": entries.col, "sought": entries.data}


def by_name(names: Sequence[str], users: Iterable[str]) -> Ints:
    """The numbers of `users`, in the order in which a model's memory has their rates."""
    numbers = {name: number for number, name in enumerate(names)}
    return np.array([numbers.get(name, -1) for name in sorted(users)], int)


def main_evidence(ground: Ground, fit: Fit) -> sp.csr_array:
    """(n, k) by the concept that each experience sought above all."""
    return ground.votes.evidence(fit.weights, indicator(fit.beliefs.main, len(fit.lesson.appearance.offsets)))


def _sizes(fit: Fit) -> np.ndarray:
    count = len(fit.lesson.appearance.offsets)
    return np.bincount(fit.listed.concepts.ravel(), fit.beliefs.memberships.ravel(), count + 1)[:count]


def resume(ground: Ground, model: ConsensusModel) -> Fit:
    """An E-step on today's log and images, with the model's appearance and its experiences' concepts."""
    memory, experiences = model.memory, ground.problem.marks.ids
    shape = len(memory["example_ids"]), len(model.appearance.offsets)
    targets = sp.csr_array((memory["targets"], tuple(memory["target_places"])), shape)
    examples = Examples(memory["example_ids"], targets, memory["example_weights"], memory["example_concepts"])
    lesson = Lesson(
        model.projection, model.metric, model.appearance, examples, memory["leverage"], memory["stretch"]
    )
    still = np.isin(memory["experiences"], experiences)
    places = np.searchsorted(experiences, memory["experiences"][still]), memory["sought_concepts"][still]
    sought = sp.csr_array((memory["sought"][still], places), (len(experiences), model.facts["fit"]["sought"]))
    return expect(ground, lesson, sought, ground.first_weights())


def known_images(ground: Ground, fit: Fit, evidence: sp.csr_array, outlook: Outlook) -> Known:
    votes = ground.votes
    evidence = evidence + votes.ruled_among(evidence.shape[1])
    spoken_of = np.diff(votes.ruled.indptr) > 0
    spoken_of[votes.images] = True
    rows = np.flatnonzero(spoken_of & (votes.ids >= 0))
    concepts, memberships = fit.listed.concepts[rows, :-1], fit.beliefs.memberships[rows, :-1]
    # An image that is ruled out of a concept is also out of those that are joined to it.
    barred = widened(sp.csr_array(votes.ruled[rows] < 0), outlook.joined.max() + 1)
    memberships = np.where(_at(barred, outlook.joined[concepts]), 0, memberships)
    order = np.argsort(-memberships, axis=1, kind="stable")[:, :KEPT]
    concepts, memberships = np.take_along_axis(concepts, order, 1), np.take_along_axis(memberships, order, 1)
    vouched = memberships[:, 0] * -np.expm1(-np.maximum(_at(evidence[rows], concepts[:, :1])[:, 0], 0))
    return Known(votes.ids[rows], concepts, memberships.astype(np.float32), vouched.astype(np.float32))


def _at(table: sp.csr_array, columns: np.ndarray) -> np.ndarray:
    """`np.take_along_axis` for a sparse table."""
    if not columns.size:
        return np.zeros(columns.shape)
    return table[np.arange(len(columns)).repeat(columns.shape[1]), columns.ravel()].reshape(columns.shape)


def user_facts(ground: Ground, fit: Fit) -> dict[str, dict[str, float]]:
    marks, rates, weights = ground.problem.marks, fit.beliefs.rates, fit.weights
    experiences = np.bincount(marks.users, minlength=len(marks.user_names))
    return {
        name: {
            "misses": round(float(rates[user, 1, WRONG]), 4),
            "false_alarms": round(float(rates[user, 0, RIGHT]), 4),
            "weight": round(float(weights[user, RIGHT] - weights[user, WRONG]) / 2, 3),
            "experiences": int(experiences[user]),
        }
        for user, name in enumerate(marks.user_names)
        if experiences[user]
    }
