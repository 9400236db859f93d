"""The experiences that candidates are not fitted to, and comparisons of models on them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ostend.arrays import Floats
from ostend.learning.marks import Marks
from ostend.learning.ranking_score import Trials
from ostend.learning.rows import Rows

YOUNG_LOG = 600  # every third experience is held out up to here, and every tenth after it
MOST_SCORED = 1000
FEWEST_SCORED = 6
FULL_TRUST = 2.0  # the weight of a user who errs about once in ten marks


def training_log(marks: Marks) -> Marks:
    """By position, so that an experience keeps its side as the log grows and warm refits see no answers."""
    positions = np.arange(1, len(marks) + 1)
    return marks.select(positions % np.where(positions <= YOUNG_LOG, 3, 10) != 0)


@dataclass(frozen=True)
class Lead:
    """How much better one model orders the same experiences than another."""

    mean: float
    errors: float  # the mean in standard errors; 0 where there are too few experiences to tell
    experiences: int


@dataclass(frozen=True)
class Exam:
    """The latest held-out experiences, each counting as far as its user is trusted."""

    trials: Trials
    weights: Floats

    @staticmethod
    def is_possible(held_out: Marks) -> bool:
        return len(held_out) >= FEWEST_SCORED

    @classmethod
    def of(cls, held_out: Marks, rows: Rows, users: Mapping[str, Mapping[str, float]]) -> "Exam":
        marks = held_out.select(np.arange(len(held_out)) >= len(held_out) - MOST_SCORED)
        weights = np.array([users.get(name, {}).get("weight", FULL_TRUST / 2) for name in marks.user_names])
        return cls(Trials.of(marks, rows), np.clip(weights / FULL_TRUST, 0, 1)[marks.users] ** 2)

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
        return Lead(mean, mean / max(error, 1e-3), int(np.count_nonzero(weights)))
