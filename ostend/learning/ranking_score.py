"""One score for any model, plain neighbours too: how well it orders the marks of an experience.

The score is the chance that an image marked right ranks above one that was not, so 0.5 is chance.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from ostend.arrays import Bools, Floats, Ints, distinct, find_sorted
from ostend.learning.contract import Description, Model, describe_to_rank
from ostend.learning.marks import NO_IMAGE, Around, Marks
from ostend.learning.neighbours import nearest_images
from ostend.learning.rows import Rows, sample_ids

PAGE = 20
AROUND = 2 * PAGE + 1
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


def around_short(marks: Marks, rows: Rows) -> tuple[Ints, Ints]:
    """Experiences with less than a page of marks, and the images nearest their queries: (s,), (s, AROUND).

    Those left unmarked were probably shown and passed over. Without them a log of positives alone would
    favour whatever ranked those positives first, and one giant concept.
    """
    given = marks_given(marks)
    short = (given > 0) & (given < PAGE)
    short &= (marks.queries != NO_IMAGE) | np.isin(marks.ids, list(marks.query_vectors))
    near = np.empty((len(marks), AROUND), np.int64)
    kept, places = find_sorted(marks.around.revisions, marks.revisions)
    near[kept] = marks.around.images[places].reshape(-1, AROUND)
    if (missing := short & ~kept).any():
        near[missing] = nearest_images(rows, query_vectors(marks.select(missing), rows)[1], AROUND)
    return np.flatnonzero(short), near[short]


def surrounded(marks: Marks, rows: Rows, earlier: Around) -> Marks:
    """The same marks, for which `around_short` has nothing left to find."""
    whole = (np.isin(earlier.images, rows.ids) | (earlier.images == NO_IMAGE)).all(axis=1)
    short, near = around_short(
        replace(marks, around=Around(earlier.revisions[whole], earlier.images[whole])), rows
    )
    order = np.argsort(marks.revisions[short])
    return replace(marks, around=Around(marks.revisions[short][order], near[order]))


def marks_given(marks: Marks) -> Ints:
    """(e,) not counting the query."""
    return np.diff(marks.starts) - (marks.queries != NO_IMAGE)


@dataclass(frozen=True)
class _Trial:
    """One experience's images, as rows of its `Trials`."""

    experience: int
    query: int
    marked: Ints  # marked, or shown and passed over
    right: Bools  # (marked,)
    # Places in `marked` followed by the sampled images: those to be ahead, those behind, their share.
    contests: list[tuple[Ints, Ints, float]]


@dataclass(frozen=True)
class Trials:
    """Experiences made ready to score several models on. Rows of `vectors` past `ids` are outside queries."""

    count: int
    ids: Ints
    vectors: Floats
    sampled: Ints
    trials: tuple[_Trial, ...]

    @classmethod
    def of(cls, marks: Marks, rows: Rows) -> "Trials":
        known, queries = query_vectors(marks, rows)
        short, near = around_short(marks, rows)
        sampled = sample_ids(rows, SAMPLED, 0)
        ids = distinct(np.r_[marks.images, near[near != NO_IMAGE], sampled])
        images, sampled = np.searchsorted(ids, marks.images), np.searchsorted(ids, sampled)
        around = {
            one: np.searchsorted(ids, row[row != NO_IMAGE]) for one, row in zip(short, near, strict=True)
        }
        outside = known & (marks.queries == NO_IMAGE)
        query_rows = np.where(outside, len(ids) + np.cumsum(outside) - 1, np.searchsorted(ids, marks.queries))
        trials = []
        last_marked, last_right, place = np.full((3, len(ids)), -1)  # by which experience: quicker than sets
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
                own = distinct(np.concatenate([marked[marked != query], shown[shown != query]]))
                place[sampled] = len(own) + np.arange(len(sampled))
                place[own] = np.arange(len(own))
                contests = [(place[ahead], place[behind], share) for ahead, behind, share in contests]
                trials.append(_Trial(experience, query, own, last_right[own] == experience, contests))
        vectors = rows.take(ids)
        vectors = np.r_[vectors, queries[outside[known]]] if outside.any() else vectors
        return cls(len(marks), ids, vectors, sampled, tuple(trials))

    def sizes(self) -> Floats:
        """(e,) how much each experience has to tell: about the count of its scarcer kind of mark."""
        sizes = np.zeros(self.count)
        for trial in self.trials:
            sizes[trial.experience] = sum(share for *_, share in trial.contests)
        return sizes

    def describe(self, model: Model) -> Description:
        inside, outside = np.split(self.vectors, [len(self.ids)])
        described = describe_to_rank(model, inside, self.ids)
        return Description.join([described, describe_to_rank(model, outside)]) if len(outside) else described

    def scores(self, model: Model, described: Description | None = None) -> Floats:
        """(e,) as `ranking_scores`. Models that differ in `score` alone can share `described`."""
        described = self.describe(model) if described is None else described
        scores, sampled = np.full(self.count, np.nan), described.points[self.sampled].astype(float)
        for trial in self.trials:
            query = described.points[[trial.query]]
            distances = np.hstack(
                [cdist(query, side, "sqeuclidean")[0] for side in (described.points[trial.marked], sampled)]
            )
            ranking = model.score(
                _shared(described, trial.query, np.r_[trial.marked, self.sampled]), distances
            )
            won = [
                _share_ahead(ranking, distances, ahead, behind) * share
                for ahead, behind, share in trial.contests
            ]
            scores[trial.experience] = sum(won) / sum(share for *_, share in trial.contests)
        return scores

    def by_concepts(self, described: Description) -> Floats:
        """(e, 2, 2) the images shown, by whether they share the query's concept and are right."""
        counts = np.zeros((self.count, 2, 2))
        for trial in self.trials:
            shared = _shared(described, trial.query, trial.marked)
            counts[trial.experience] = (
                np.array([shared < 0.1, shared > 0.5], float) @ np.c_[~trial.right, trial.right]
            )
        return counts


def _shared(described: Description, query: int, images: Ints) -> Floats:
    """The chance that each image is in the query's concept. Padding has no membership, and adds nothing."""
    same = described.concepts[images, :, None] == described.concepts[query]
    return np.einsum("ij,ij->i", same @ described.memberships[query], described.memberships[images])


def _share_ahead(ranking: Floats, distances: Floats, ahead: Ints, behind: Ints) -> float:
    """Of the pairs of an image of `ahead` and one of `behind`, those that search would order so."""
    first, rest = ranking[ahead, None], ranking[behind]
    won, (tied, with_) = np.count_nonzero(first > rest), np.nonzero(first == rest)
    nearer = (1 + np.sign(distances[behind[with_]] - distances[ahead[tied]])) / 2
    return float(won + nearer.sum()) / (len(ahead) * len(behind))


def ranking_scores(model: Model, marks: Marks, rows: Rows) -> Floats:
    """(e,) each experience's score, from 0 to 1; NaN with no query vector or no positive besides the query.

    It is a fair test only of a model that was not fitted to these experiences.
    """
    marks, blocks = surrounded(marks, rows, marks.around), np.arange(len(marks)) // BLOCK
    parts = [Trials.of(marks.select(blocks == block), rows).scores(model) for block in np.unique(blocks)]
    return np.concatenate([np.empty(0), *parts])
