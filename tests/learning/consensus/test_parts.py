import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from ostend.learning import neighbours
from ostend.learning.consensus import teaching
from ostend.learning.consensus.votes import indicator
from ostend.learning.marks import NO_IMAGE, Marked, Marks
from ostend.learning.neighbours import nearest_images
from ostend.learning.plain import PlainNeighbours
from ostend.learning.ranking_score import SAMPLED_SHARE, ranking_scores
from ostend.learning.rows import ArrayRows
from tests.learning.consensus.crowds import far_classes, masked_classes

VECTORS, LABELS = masked_classes(size=40)
ROWS = ArrayRows(np.arange(len(VECTORS)), VECTORS, partition_rows=45)


def test_the_left_out_vote_is_that_of_a_regression_without_the_example():
    vectors, labels = VECTORS[:60], indicator(LABELS[:60], 5)
    examples = teaching.Examples.of(np.arange(60), labels, np.arange(60.0))
    lesson = teaching.teach(examples, vectors[examples.ids], labels[examples.ids], teaching.Shape(), False)
    points, targets = lesson.projection(vectors[examples.ids]), examples.targets.toarray()
    kernel = 1 / (1 + cdist(points, points, "sqeuclidean"))
    votes = lesson.left_out(points, np.arange(60), np.arange(5), lesson.appearance)[0]
    for row in range(0, 60, 7):
        rest = np.arange(60) != row
        ballots = np.linalg.solve(kernel[rest][:, rest] + teaching.RIDGE * np.eye(59), targets[rest])
        assert votes[row] == pytest.approx(kernel[row, rest] @ ballots, abs=0.02)


def test_the_ranking_score_is_a_blend_of_areas_under_the_curve():
    right, wrong, unmarked = np.arange(5, 55, 5), np.arange(101, 161, 2), np.r_[161:200]
    ids = np.unique(np.r_[0, right, wrong, unmarked])
    closeness = -cdist(VECTORS[:1], VECTORS)[0]
    areas = [
        roc_auc_score(np.r_[np.ones(10), np.zeros(len(rest))], closeness[np.r_[right, rest]])
        for rest in (wrong, unmarked)
    ]
    marked = Marked("a", 0, right.tolist(), wrong.tolist())
    scores = ranking_scores(PlainNeighbours(), Marks.of([marked]), ArrayRows(ids, VECTORS[ids]))
    assert scores[0] == pytest.approx(np.average(areas, weights=[1, SAMPLED_SHARE]))


def test_experiences_with_no_query_or_no_positive_have_no_score():
    log = [
        Marked("a", NO_IMAGE, [1], [2]),
        Marked("a", 0, [], [2]),
        Marked("a", NO_IMAGE, [1], [2], query_vector=VECTORS[1]),
    ]
    assert ranking_scores(PlainNeighbours(), Marks.of(log), ROWS) == pytest.approx(
        [np.nan, np.nan, 1], nan_ok=True
    )
    assert len(ranking_scores(PlainNeighbours(), Marks.of([]), ROWS)) == 0


def test_positives_drawn_blindly_from_its_own_pages_earn_plain_neighbours_only_the_sampled_part():
    rng, order = np.random.default_rng(0), cdist(VECTORS, VECTORS).argsort(axis=1)
    log = [Marked("a", row[0], rng.choice(row[1:21], 5, replace=False).tolist(), []) for row in order]
    expected = np.average([0.5, 0.97], weights=[1, SAMPLED_SHARE])
    assert ranking_scores(PlainNeighbours(), Marks.of(log), ROWS).mean() == pytest.approx(expected, abs=0.03)


def test_nearest_images_across_partitions():
    assert np.array_equal(
        nearest_images(ROWS, VECTORS[:9], 5), cdist(VECTORS[:9], VECTORS).argsort(axis=1)[:, :5]
    )
    assert (nearest_images(ROWS, VECTORS[:1], 203)[0, 200:] == NO_IMAGE).all()


def test_nearest_images_by_cells_miss_little(monkeypatch):
    vectors, _ = far_classes(100, 30)
    rows = ArrayRows(np.arange(len(vectors)), vectors, partition_rows=1000)
    exact = nearest_images(rows, vectors[:50], 10)
    monkeypatch.setattr(neighbours, "EXHAUSTIVE_PAIRS", 0)
    assert (nearest_images(rows, vectors[:50], 10) == exact).mean() > 0.9
