import itertools

import numpy as np
import pytest

from ostend.evaluation.metrics import jaccard, precision_curve, recall_curve, statistical_index


@pytest.mark.parametrize("seed", range(4))
def test_pair_scores_match_counting_every_pair(seed):
    classes, clusters = np.random.default_rng(seed).integers([[0], [-3]], 4, size=(2, 40))
    pairs = list(itertools.combinations(range(40), 2))
    same_class, same_cluster = (
        {(a, b) for a, b in pairs if side[a] == side[b]} for side in (classes, clusters)
    )
    both = len(same_class & same_cluster)
    assert jaccard(classes, clusters) == pytest.approx(both / len(same_class | same_cluster))
    assert statistical_index(classes, clusters) == pytest.approx(both / len(same_class))


def test_one_cluster_fools_si_and_not_jaccard():
    classes, clusters = np.array([0, 0, 1, 1]), np.zeros(4, int)
    assert (statistical_index(classes, clusters), jaccard(classes, clusters)) == (1, 2 / 6)


def test_precision_and_recall_on_a_worked_case():
    relevant = np.array([[True, False, True], [False, False, True]])
    assert precision_curve(relevant) == pytest.approx([1 / 2, 1 / 4, 1 / 2])
    assert recall_curve(relevant, np.array([4, 1])) == pytest.approx([1 / 8, 1 / 8, 3 / 4])
