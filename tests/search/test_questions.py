import numpy as np

from ostend.learning.contract import Description
from ostend.learning.plain import PlainNeighbours
from ostend.search.index import Index
from ostend.search.questions import Coverage, for_collection, for_search
from ostend.search.ranking import Block
from ostend.search.refinement import Wish

MODEL = PlainNeighbours(concept_count=3)
DOUBTFUL, SUREST_OF_SECOND, SUREST_OF_THIRD = 6, 13, 24


def row_of_images():
    """Three concepts of ten images along a line. The first is certain but for one image."""
    ids = np.arange(30)
    sureness = np.where(ids < 10, 1, 0.9).astype(np.float32)
    sureness[[DOUBTFUL, SUREST_OF_SECOND, SUREST_OF_THIRD]] = 0.5, 1, 1
    points = ids[:, None].astype(np.float32)
    return Block(ids, Description(points, ids[:, None] // 10, sureness[:, None], np.zeros(30)))


def test_a_search_asks_in_turn_about_the_next_concepts_and_the_image_most_in_doubt():
    images = row_of_images()
    wish = Wish.of(MODEL, images.description[:1], None, None)
    asked = for_search(Index(loose=(images,)), wish, 3, leave_out=np.array([0]))
    assert asked.images.ids.tolist() == [SUREST_OF_SECOND, DOUBTFUL, SUREST_OF_THIRD]
    assert asked.chances.tolist() == [0, 0.5, 0]


def test_the_collection_compares_its_doubtful_image_with_a_sure_one_and_spares_those_that_rest():
    index, ids = Index(loose=(row_of_images(),)), np.arange(30)
    coverage = Coverage(right=np.full(30, 9), resting=ids >= 10)
    query, asked = for_collection(index, MODEL, coverage, k=4, seed=0)
    assert query in set(range(10)) - {DOUBTFUL}
    assert asked.images.ids[0] == DOUBTFUL
    assert set(asked.images.ids) <= set(range(10)) - {query}
