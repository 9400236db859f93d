import numpy as np

from ostend.learning.contract import Description
from ostend.learning.plain import PlainNeighbours
from ostend.search.ranking import Block
from ostend.search.reading import Found
from ostend.search.text import lifted


def described(concepts):
    count = len(concepts)
    return Description(
        np.zeros((count, 1)), np.array(concepts)[:, None], np.ones((count, 1)), np.zeros(count)
    )


def ranked(concepts, positive=None, negative=None):
    ids = np.arange(len(concepts))
    plain = Found(ids, np.linspace(0, -1, len(ids)), ids, len(ids))
    return lifted(
        plain, Block(ids, described(concepts)), PlainNeighbours(concept_count=40), positive, negative, 12
    ).ids.tolist()


def test_the_concept_of_the_best_results_lifts_its_other_images():
    assert ranked([0] * 8 + [1] * 12 + [0] * 4 + [2] * 16) == [*range(8), 20, 21, 22, 23]


def test_words_that_single_out_no_concept_keep_their_plain_order():
    assert ranked([*range(10)] * 4) == list(range(12))


def test_marks_overrule_the_best_results():
    page = ranked([0] * 8 + [1] * 32, positive=described([1] * 4), negative=described([0] * 8))
    assert page == list(range(8, 20))
