"""The EM loop: from votes to concepts, from concepts to appearance, and back."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ostend.arrays import Bools, Floats, Ints
from ostend.learning.consensus.beliefs import Beliefs, Shortlist, infer, shortlist
from ostend.learning.consensus.counts import split_labels
from ostend.learning.consensus.restructuring import divide, found, merges, misfits
from ostend.learning.consensus.survey import Survey
from ostend.learning.consensus.teaching import Examples, Lesson, Shape, teach
from ostend.learning.consensus.trust import first_weights, held, weights_of
from ostend.learning.consensus.votes import RowsAndQueries, Votes, indicator, widened
from ostend.learning.contract import Problem

GUESSED = 0.25
UNEXPLORED = 0.5  # the weight, as an example, of an image that only its looks put in a concept


@dataclass(frozen=True)
class Settings:
    shape: Shape = field(default_factory=Shape)
    merge_evidence: float = 4.0
    least_concepts: int = 1


@dataclass(frozen=True)
class Ground:
    """What stays the same through a fit."""

    problem: Problem
    survey: Survey
    rows: RowsAndQueries
    votes: Votes
    settled: Floats | None = None  # users' rates that this log is too small a part to judge

    @classmethod
    def of(cls, problem: Problem, survey: Survey) -> "Ground":
        rows = RowsAndQueries.of(problem.rows, problem.marks)
        return cls(problem, survey, rows, Votes.of(problem.marks, problem.rulings, rows, survey.ids))

    @cached_property
    def sampled(self) -> Ints:
        """The survey's images, as rows of `votes.ids`."""
        return np.searchsorted(self.votes.ids, self.survey.ids)

    @cached_property
    def reached(self) -> Bools:
        ruled_in = self.votes.ids[self.votes.ruled.maximum(0).sum(axis=1) > 0]
        return self.survey.reached_by(self.problem.rows, ruled_in)

    def first_weights(self) -> Floats:
        weights = first_weights(self.votes, np.random.default_rng(self.problem.seed))
        return weights if self.settled is None else held(weights, weights_of(self.settled))


@dataclass(frozen=True)
class Fit:
    """The state after an E-step. Concepts past `sought`'s are unexplored regions."""

    lesson: Lesson
    listed: Shortlist
    beliefs: Beliefs
    sought: sp.csr_array  # (e, k)

    @property
    def weights(self) -> Floats:
        return weights_of(self.beliefs.rates)

    def memberships(self) -> sp.csr_array:
        """(n, k) of the concepts that are sought or ruled on."""
        concepts, shares = self.listed.concepts, self.beliefs.memberships
        kept = (concepts < self.sought.shape[1]) & (shares > 0.02)
        entries = shares[kept], (np.nonzero(kept)[0], concepts[kept])
        return sp.csr_array(entries, (len(concepts), self.sought.shape[1]))


def start(ground: Ground, settings: Settings) -> Fit:
    votes, weights = ground.votes, ground.first_weights()
    nothing = sp.csr_array((len(votes.users), votes.ruling_count))
    sought = found(votes, weights, nothing, np.arange(len(votes.users)))
    return _iterate(ground, settings, sought, weights, sp.csr_array((len(votes.ids), 0)))


def advance(ground: Ground, fit: Fit, settings: Settings) -> Fit:
    """One more iteration, after merging, dropping and founding concepts."""
    votes, weights = ground.votes, fit.weights
    numbers = merges(fit.beliefs, fit.sought.shape[1], votes.ruling_count, settings.merge_evidence)
    merged = indicator(numbers, numbers.max(initial=-1) + 1)
    believed = fit.memberships() @ merged
    places, sure = np.full(len(votes.ids), -1), (believed > 0.5).tocoo()
    places[sure.row] = sure.col
    sought = divide(votes, places, weights, (fit.sought @ merged).minimum(1))
    undivided = sought[:, merged.shape[1] :].sum(axis=1) == 0
    sought = found(votes, weights, sought, np.flatnonzero(misfits(votes, fit.beliefs, weights) & undivided))
    return _iterate(ground, settings, sought, weights, believed)


def expect(ground: Ground, lesson: Lesson, sought: sp.csr_array, weights: Floats) -> Fit:
    listed = shortlist(ground.rows, ground.votes, lesson, ground.votes.evidence(weights, sought))
    beliefs = infer(ground.votes, listed, sought, weights, ground.settled)
    return Fit(lesson, listed, beliefs, beliefs.sought_table(sought.shape[1]))


def _iterate(
    ground: Ground, settings: Settings, sought: sp.csr_array, weights: Floats, believed: sp.csr_array
) -> Fit:
    votes = ground.votes
    evidence = votes.evidence(weights, sought) + votes.ruled_among(sought.shape[1])
    labels = _labels(ground, evidence, believed)
    priority = np.random.default_rng(ground.problem.seed).random(len(votes.ids))
    examples = Examples.of(votes.ids, labels, priority)
    vectors = ground.rows.take(examples.ids)
    if labels.shape[1] < settings.least_concepts:
        examples, parents = split_labels(examples, vectors, settings.least_concepts, votes.ruling_count)
        sought = sp.csr_array(widened(sought, labels.shape[1])[:, parents])
        evidence = votes.evidence(weights, sought) + votes.ruled_among(len(parents))
    heard = widened(evidence, examples.targets.shape[1])[np.searchsorted(votes.ids, examples.ids)]
    lesson = teach(examples, vectors, heard, settings.shape, ground.problem.metric == "cosine")
    return expect(ground, lesson, sought, weights)


def _labels(ground: Ground, evidence: sp.csr_array, believed: sp.csr_array) -> sp.csr_array:
    """(n, k + unexplored regions) the memberships to teach, each row scaled by how surely it is labelled.

    `believed` holds the last E-step's memberships, of the concepts that were there then.
    """
    voted = _by_votes_alone(evidence)
    sure = voted.sum(axis=1)
    regions = np.full(len(sure), -1)
    regions[ground.sampled] = ground.survey.unexplored(sure[ground.sampled] > 0.3, ground.reached)
    # A new concept, or one whose images were in a dissolved one, has only its votes to go by.
    fresh = (voted[:, believed.shape[1] :].sum(axis=1) > 0.02) | (believed.sum(axis=1) < 0.02)
    kept = ~fresh * (GUESSED + (1 - GUESSED) * sure)
    labels = voted * fresh[:, None] + widened(believed, voted.shape[1]) * kept[:, None]
    unexplored = indicator(regions, regions.max() + 1) * UNEXPLORED
    labels = sp.hstack([labels * (regions < 0)[:, None], unexplored], format="csr")
    labels.eliminate_zeros()
    return labels


def _by_votes_alone(evidence: sp.csr_array) -> sp.csr_array:
    """Memberships from the evidence in favour, against odds of three to one that an image is in none."""
    favour = evidence.maximum(0).tocoo()
    top = np.zeros(favour.shape[0])
    np.maximum.at(top, favour.row, favour.data)
    odds = np.exp(favour.data - top[favour.row]) - np.exp(-top[favour.row])
    totals = np.bincount(favour.row, odds, len(top)) + 3 * np.exp(-top)
    return sp.csr_array((odds / totals[favour.row], (favour.row, favour.col)), favour.shape)
