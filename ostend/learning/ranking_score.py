"""One score for any model, plain neighbours too: how well it orders the marks of an experience.

The score is the chance that an image marked right ranks above one that was not, so 0.5 is chance.
"""

from dataclasses import dataclass

import numpy as np

from ostend.arrays import Bools, Floats, Ints
from ostend.learning.contract import NO_CONCEPT, Description, Model
from ostend.learning.marks import NO_IMAGE, Marks
from ostend.learning.plain import nearest_images
from ostend.learning.rows import Rows, sample_ids

PAGE = 20
SAMPLED = 256  # weak negatives from anywhere
SAMPLED_SHARE = 0.25  # their part in the score: some of them are right, and they are easy to beat
BLOCK = 512  # experiences whose images are described at once


def query_vectors(marks: Marks, rows: Rows) -> tuple[Bools, Floats]:
    """Which experiences have a query with a vector, and those vectors: (e,) and (known, d)."""
    inside = marks.queries != NO_IMAGE
    outside = ~inside & np.isin(marks.ids, list(marks.query_vectors))
    vectors = np.zeros((len(marks), rows.width), np.float32)
    if inside.any():
        vectors[inside] = rows.take(marks.queries[inside])
    if outside.any():
        vectors[outside] = [marks.query_vectors[identity] for identity in marks.ids[outside].tolist()]
    return inside | outside, vectors[inside | outside]


def passed_over(marks: Marks, rows: Rows) -> tuple[Ints, Ints]:
    """Images that were probably shown and left unmarked: their experiences' rows, ascending, and their ids.

    They are the query's nearest unmarked images, as many as fill a page with the marks. Without them a log
    of positives alone would favour whatever ranked those positives first, and one giant concept.
    """
    missing = PAGE - np.diff(marks.starts) + (marks.queries != NO_IMAGE)
    short = (missing > 0) & (missing < PAGE)
    known, queries = query_vectors(marks.select(short), rows)
    if not known.any():
        return np.empty(0, np.int64), np.empty(0, np.int64)
    owners, near = np.flatnonzero(short)[known, None], nearest_images(rows, queries, PAGE + 1)
    stride = rows.ids[-1] + 1
    free = (near != NO_IMAGE) & ~np.isin(owners * stride + near, marks.owners * stride + marks.images)
    free &= np.cumsum(free, axis=1) <= missing[owners]
    return np.broadcast_to(owners, near.shape)[free], near[free]


@dataclass(frozen=True)
class _Trial:
    """One experience's images, as rows of its block."""

    experience: int
    query: int
    right: Ints
    wrong: Ints  # marked so, or passed over
    sampled: Ints


@dataclass(frozen=True)
class Trials:
    """Experiences made ready to score several models on. Rows of `vectors` past `ids` are outside queries."""

    count: int
    ids: Ints
    vectors: Floats
    trials: tuple[_Trial, ...]

    @classmethod
    def of(cls, marks: Marks, rows: Rows) -> "Trials":
        known, queries = query_vectors(marks, rows)
        silent_owners, silent = passed_over(marks, rows)
        silent_starts = np.searchsorted(silent_owners, np.arange(len(marks) + 1))
        sampled = sample_ids(rows, SAMPLED, 0)
        ids = np.unique(np.r_[marks.images, silent, sampled])
        images, silent, sampled = (np.searchsorted(ids, some) for some in (marks.images, silent, sampled))
        outside = known & (marks.queries == NO_IMAGE)
        query_rows = np.where(outside, len(ids) + np.cumsum(outside) - 1, np.searchsorted(ids, marks.queries))
        trials = []
        for experience in np.flatnonzero(known).tolist():
            span, query = slice(*marks.starts[experience : experience + 2]), int(query_rows[experience])
            marked, says_right = images[span], marks.right[span]
            right = marked[says_right & (marked != query)]
            wrong = np.r_[marked[~says_right], silent[slice(*silent_starts[experience : experience + 2])]]
            unmarked = np.setdiff1d(sampled, np.r_[marked, wrong])
            if len(right) and len(wrong) + len(unmarked):
                trials.append(_Trial(experience, query, right, wrong, unmarked))
        return cls(len(marks), ids, np.r_[rows.take(ids), queries[outside[known]]], tuple(trials))

    def describe(self, model: Model) -> Description:
        parts = [model.describe(self.vectors[: len(self.ids)], self.ids)]
        if len(self.vectors) > len(self.ids):
            parts.append(model.describe(self.vectors[len(self.ids) :]))
        return Description.join(parts)

    def scores(self, model: Model, described: Description | None = None) -> Floats:
        """(e,) as `ranking_scores`. Models that differ in `score` alone can share `described`."""
        described = self.describe(model) if described is None else described
        scores = np.full(self.count, np.nan)
        for trial in self.trials:
            query = described[trial.query]
            results = described[np.concatenate([trial.right, trial.wrong, trial.sampled])]
            same = (results.concepts[..., None] == query.concepts) & (query.concepts != NO_CONCEPT)
            shared = ((same @ query.memberships) * results.memberships).sum(axis=1)
            distance = np.square(results.points - query.points).sum(axis=1)
            ranking, right = model.score(shared, distance), len(trial.right)
            ahead = np.sign(ranking[:right, None] - ranking[right:])
            ahead = np.where(ahead == 0, np.sign(distance[right:] - distance[:right, None]), ahead)
            beaten = np.split((ahead.mean(axis=0) + 1) / 2, [len(trial.wrong)])
            parts = zip(beaten, (1 - SAMPLED_SHARE, SAMPLED_SHARE), strict=True)
            means, shares = np.array([(part.mean(), share) for part, share in parts if len(part)]).T
            scores[trial.experience] = means @ shares / shares.sum()
        return scores


def ranking_scores(model: Model, marks: Marks, rows: Rows) -> Floats:
    """(e,) each experience's score, from 0 to 1; NaN with no query vector or no positive besides the query.

    It is a fair test only of a model that was not fitted to these experiences.
    """
    blocks = np.arange(len(marks)) // BLOCK
    parts = [Trials.of(marks.select(blocks == block), rows).scores(model) for block in np.unique(blocks)]
    return np.concatenate([np.empty(0), *parts])
