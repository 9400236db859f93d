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
SAMPLED_SHARE = 0.15  # against 1 for marks: some of them are right, and they are easy to beat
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


def around_short(marks: Marks, rows: Rows, count: int) -> tuple[Ints, Ints]:
    """Experiences with less than a page of marks, and the images nearest their queries: (s,), (s, count).

    Those left unmarked were probably shown and passed over. Without them a log of positives alone would
    favour whatever ranked those positives first, and one giant concept.
    """
    given = marks_given(marks)
    short = (given > 0) & (given < PAGE)
    known, queries = query_vectors(marks.select(short), rows)
    near = nearest_images(rows, queries, count) if known.any() else np.empty((0, count), np.int64)
    return np.flatnonzero(short)[known], near


def marks_given(marks: Marks) -> Ints:
    """(e,) not counting the query."""
    return np.diff(marks.starts) - (marks.queries != NO_IMAGE)


@dataclass(frozen=True)
class _Trial:
    """One experience's images, as rows of its `Trials`."""

    experience: int
    query: int
    contests: list[tuple[Ints, Ints, float]]  # images that should be ahead, those behind, and their share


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
        short, near = around_short(marks, rows, 2 * PAGE + 1)
        sampled = sample_ids(rows, SAMPLED, 0)
        ids = np.unique(np.r_[marks.images, near[near != NO_IMAGE], sampled])
        images, sampled = np.searchsorted(ids, marks.images), np.searchsorted(ids, sampled)
        around = {
            one: np.searchsorted(ids, row[row != NO_IMAGE]) for one, row in zip(short, near, strict=True)
        }
        outside = known & (marks.queries == NO_IMAGE)
        query_rows = np.where(outside, len(ids) + np.cumsum(outside) - 1, np.searchsorted(ids, marks.queries))
        trials = []
        last_marked, last_right = np.full((2, len(ids)), -1)  # by which experience: quicker than sets
        for experience in np.flatnonzero(known).tolist():
            span, query = slice(*marks.starts[experience : experience + 2]), int(query_rows[experience])
            marked, says_right = images[span], marks.right[span]
            right = marked[says_right & (marked != query)]
            # Only what is nearer than the farthest mark was surely shown. That mark sets the bound, and so
            # stays out: a ranking that knows nothing then scores 0.5 whether or not it goes by distance.
            shown = around.get(experience, marked[:0])
            last_marked[marked], last_right[right] = experience, experience
            shown = shown[: np.flatnonzero(last_marked[shown] == experience).max(initial=0)]
            sides = [
                (right, marked[~says_right]),
                (shown[last_right[shown] == experience], shown[last_marked[shown] != experience]),
            ]
            # The variance of a contest's result falls with the harmonic mean of its sides' sizes.
            contests = [(a, b, len(a) * len(b) / (len(a) + len(b))) for a, b in sides if len(a) and len(b)]
            if len(right) and len(unmarked := sampled[last_marked[sampled] != experience]):
                share = SAMPLED_SHARE * max(sum(share for *_, share in contests), 1)
                contests.append((right, unmarked, share))
            if contests:
                trials.append(_Trial(experience, query, contests))
        return cls(len(marks), ids, np.r_[rows.take(ids), queries[outside[known]]], tuple(trials))

    def sizes(self) -> Floats:
        """(e,) how much each experience has to tell: about the count of its scarcer kind of mark."""
        sizes = np.zeros(self.count)
        for trial in self.trials:
            sizes[trial.experience] = sum(share for *_, share in trial.contests)
        return sizes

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
            won = [
                _share_ahead(model, query, described[np.concatenate([ahead, behind])], len(ahead))
                for ahead, behind, _ in trial.contests
            ]
            scores[trial.experience] = np.average(won, weights=[share for *_, share in trial.contests])
        return scores


def _share_ahead(model: Model, query: Description, images: Description, right: int) -> float:
    """Of the pairs of one of the first `right` images and one of the rest, as search would order them."""
    same = (images.concepts[..., None] == query.concepts) & (query.concepts != NO_CONCEPT)
    shared = ((same @ query.memberships) * images.memberships).sum(axis=1)
    distance = np.square(images.points - query.points).sum(axis=1)
    ranking = model.score(shared, distance)
    first, rest = ranking[:right, None], ranking[right:]
    nearer = (1 + np.sign(distance[right:] - distance[:right, None])) / 2
    return float(np.where(first == rest, nearer, first > rest).mean())


def ranking_scores(model: Model, marks: Marks, rows: Rows) -> Floats:
    """(e,) each experience's score, from 0 to 1; NaN with no query vector or no positive besides the query.

    It is a fair test only of a model that was not fitted to these experiences.
    """
    blocks = np.arange(len(marks)) // BLOCK
    parts = [Trials.of(marks.select(blocks == block), rows).scores(model) for block in np.unique(blocks)]
    return np.concatenate([np.empty(0), *parts])
