import numpy as np
import pytest
from scipy.spatial import KDTree

from ostend.web.layout import lay_out


def clusters(sizes, width=12):
    rng = np.random.default_rng(0)
    classes = np.repeat(np.arange(len(sizes)), sizes)
    centres = 5 * rng.normal(size=(len(sizes), width))
    return (centres[classes] + rng.normal(size=(len(classes), width))).astype(np.float32), classes


def neighbours_agree(places, classes):
    return np.mean(classes[KDTree(places).query(places, 2)[1][:, 1]] == classes)


@pytest.mark.parametrize("sizes", [[50] * 5, [2000] + [30] * 40])
def test_concepts_do_not_overlap(sizes):
    points, classes = clusters(sizes)
    places = lay_out(points, classes)
    assert places.min() >= 0 and places.max() <= 1
    assert neighbours_agree(places, classes) > 0.99


def test_look_alikes_lie_together_with_no_model_and_within_one_concept():
    points, classes = clusters([200] * 3)
    for concept in -1, 7:
        assert neighbours_agree(lay_out(points, np.full(len(points), concept)), classes) > 0.95


@pytest.mark.parametrize(("rows", "width", "concepts"), [(1, 1, 1), (2, 3, 2), (60, 4, 30), (60, 4, 0)])
def test_equal_points_get_places_of_their_own(rows, width, concepts):
    labels = np.arange(rows) % concepts if concepts else np.full(rows, -1)
    places = lay_out(np.ones((rows, width), np.float32), labels)
    assert np.isfinite(places).all() and len(np.unique(places, axis=0)) == rows
