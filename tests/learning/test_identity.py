import numpy as np

from ostend.learning.identity import inherit_ids
from ostend.learning.marks import Ruling

IDS = np.arange(10, 20)
NONE = np.empty(0, int)


def inherited(new, earlier, rulings=()):
    return inherit_ids(max(new) + 1, (IDS, np.array(new)), (IDS, np.array(earlier)), rulings).tolist()


def test_renumbered_concepts_keep_their_ids():
    assert inherited([1] * 4 + [0] * 6, [7] * 5 + [9] * 5) == [9, 7]


def test_a_split_leaves_the_id_with_the_larger_part():
    assert inherited([0] * 3 + [1] * 7, [7] * 10) == [-1, 7]


def test_a_merge_takes_the_id_of_the_larger_part():
    assert inherited([0] * 10, [7] * 3 + [9] * 7) == [9]


def test_a_curated_id_follows_its_ruled_images():
    assert inherited([0] * 3 + [1] * 7, [7] * 10, [Ruling(7, IDS[:2], NONE, NONE)]) == [7, -1]
