"""The experiences that candidates are not fitted to, and comparisons of models on them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr

from ostend.arrays import Floats
from ostend.learning.contract import Description
from ostend.learning.marks import Marks
from ostend.learning.ranking_score import Trials
from ostend.learning.rows import Rows

YOUNG_LOG = 600  # every third experience is held out up to here, and every tenth after it
MOST_SCORED = 2000
FEWEST_SCORED = 6
MARGIN = 1.645  # standard errors: one-sided, 95%
FEWEST_TO_COMPARE = 20  # experiences
NEARLY = 0.75
FULL_TRUST = 2.0  # the weight of a user who errs about once in ten marks


def training_log(marks: Marks) -> Marks:
    """By position, so that an experience keeps its side as the log grows and warm refits see no answers."""
    positions = np.arange(1, len(marks) + 1)
    return marks.select(positions % np.where(positions <= YOUNG_LOG, 3, 10) != 0)


@dataclass(frozen=True)
class Lead:
    """How much better one model orders the same experiences than another."""

    mean: float
    errors: (
        float  # Student's t of the mean, as a normal deviate; 0 where there are too few experiences to tell
    )
    experiences: int


@dataclass(frozen=True)
class Exam:
    """The latest held-out experiences, each counting as far as its user is trusted and its marks can tell."""

    trials: Trials
    weights: Floats

    @staticmethod
    def is_possible(held_out: Marks) -> bool:
        return len(held_out) >= FEWEST_SCORED

    @classmethod
    def of(cls, held_out: Marks, rows: Rows, users: Mapping[str, Mapping[str, float]]) -> "Exam":
        marks = held_out.select(np.arange(len(held_out)) >= len(held_out) - MOST_SCORED)
        trust = {name: np.clip(user["weight"] / FULL_TRUST, 0, 1) ** 2 for name, user in users.items()}
        usual = np.median(list(trust.values())) if trust else 1.0
        trusted = np.array([trust.get(name, usual) for name in marks.user_names])[marks.users]
        trials = Trials.of(marks, rows)
        return cls(trials, trusted * np.sqrt(trials.sizes()))

    def concepts_mislead(self, described: Description) -> bool:
        """Whether a shown image is clearly right nearly as often outside the query's concept as inside it.

        So it is where images lie so densely that near ones are alike whatever their concepts. The ranking
        score cannot tell: the far images that concepts would put in their place have no marks.
        """
        counts = self.trials.by_concepts(described) * self.weights[:, None, None]
        shown, right = counts.sum(axis=2), counts[:, :, 1]
        if (np.count_nonzero(shown, axis=0) < FEWEST_TO_COMPARE).any():
            return False
        rates = right.sum(axis=0) / shown.sum(axis=0)
        errors = np.sqrt(np.square(right - rates * shown).sum(axis=0)) / shown.sum(axis=0)
        return bool(rates[0] - NEARLY * rates[1] > MARGIN * np.hypot(errors[0], NEARLY * errors[1]))

    def mean(self, scores: Floats) -> float:
        weights = self.weights * ~np.isnan(scores)
        return float(np.nansum(weights * scores) / weights.sum()) if weights.any() else np.nan

    def lead(self, scores: Floats, others: Floats) -> Lead:
        gaps = scores - others
        weights, mean = self.weights * ~np.isnan(gaps), self.mean(gaps)
        effective = weights.sum() ** 2 / np.square(weights).sum() if weights.any() else 0
        if effective < FEWEST_SCORED - 1:
            return Lead(mean, 0.0, int(np.count_nonzero(weights)))
        error = np.sqrt(self.mean(np.square(gaps - mean)) / (effective - 1))
        return Lead(
            mean,
            float(ndtri(stdtr(effective - 1, np.clip(mean / max(error, 1e-3), -6, 6)))),
            int(np.count_nonzero(weights)),
        )
