import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ostend import Collection, OstendError
from tests.clusters import blobs, collection_of, rows_of, teach


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_with_no_model_search_is_exact_nearest_neighbours(tmp_path, metric):
    vectors, _ = blobs()
    collection = collection_of(tmp_path / "c", vectors, metric)
    nearest = np.argsort(cdist(vectors[7:8], vectors, metric)[0]).tolist()
    assert rows_of(collection.search(key="7")) == nearest[1:21]
    assert rows_of(collection.search(vector=vectors[7], k=5)) == nearest[:5]
    assert {hit.concept for hit in collection.search(key="7")} == {None}


def test_near_rows_far_from_zero_keep_their_order(tmp_path):
    vectors = np.float32([[9999 + step / 100, 9999] for step in (0, 5, 1, 3, 2)])
    assert rows_of(collection_of(tmp_path / "c", vectors).search("0")) == [2, 4, 3, 1]


def test_ties_break_by_the_order_of_adding(tmp_path):
    assert rows_of(collection_of(tmp_path / "c", np.ones((30, 3))).search("4", k=6)) == [0, 1, 2, 3, 5, 6]


@pytest.mark.parametrize("method", [None, "ssem", "robust"])
@pytest.mark.parametrize("count", [0, 1, 30])
def test_tiny_collections_work(tmp_path, count, method):
    vectors, _ = blobs(30)
    collection = collection_of(tmp_path / "c", vectors[:count])
    collection.learn(method)
    collection.score()
    assert len(collection.search(vector=vectors[0], k=50)) == count
    if count:
        assert len(collection.search("0", k=50)) == count - 1
        assert len(collection.questions()) == min(20, count - 1)


def test_another_handle_sees_additions_and_removals_with_no_refit(tmp_path):
    vectors, labels = blobs()
    writer = collection_of(tmp_path / "c", vectors)
    teach(writer, labels)
    writer.learn("ssem", 4)
    reader = Collection.open(tmp_path / "c")
    first = reader.search("0")[0]
    writer.add_vectors(["twin"], vectors[:1])
    writer.remove([first.key])
    hits = reader.search("0", k=1000)
    assert (hits[0].key, hits[0].concept) == ("twin", first.concept)
    assert first.key not in [hit.key for hit in hits]
    assert len(hits) == len(vectors) - 1
    assert hits == Collection.open(tmp_path / "c").search("0", k=1000)
    with pytest.raises(OstendError, match="removed"):
        reader.search(first.key)
    writer.restore([first.key])
    assert reader.search("0")[1].key == first.key


def test_pages_do_not_repeat_and_the_searcher_outweighs_the_crowd(tmp_path):
    vectors, labels = blobs(1200, classes=3)
    collection = collection_of(tmp_path / "c", vectors)
    teach(collection, labels, 150)
    collection.learn()
    # This searcher wants only one side of what the crowd takes for one concept.
    wanted = (labels == 0) & (vectors[:, 0] > np.quantile(vectors[labels == 0, 0], 0.7))
    query = str(np.flatnonzero(wanted)[vectors[wanted, 0].argmin()])
    positive, negative, pages = [], [], []
    for _ in range(3):
        pages.append(rows_of(collection.search(query, positive=positive, negative=negative)))
        positive += [str(row) for row in pages[-1] if wanted[row]]
        negative += [str(row) for row in pages[-1] if not wanted[row]]
    assert len({*pages[0], *pages[1], *pages[2]}) == 60
    unrefined = rows_of(collection.search(query, k=60))[20:]
    assert wanted[pages[1] + pages[2]].mean() >= wanted[unrefined].mean() + 0.3


def test_a_broader_searcher_gets_both_concepts(tmp_path):
    vectors, labels = blobs(120, classes=6)
    collection = collection_of(tmp_path / "c", vectors)
    teach(collection, labels, 150)
    collection.learn()
    hits = collection.search("0", k=34, positive=["6", "12", "1", "7", "13"], negative=["2", "3", "4", "5"])
    assert set(labels[rows_of(hits)]) == {0, 1}


def test_questions_stay_apart_from_results_and_move_on_once_answered(tmp_path):
    vectors, labels = blobs(spread=1.5)
    collection = collection_of(tmp_path / "c", vectors)
    teach(collection, labels, 30)
    collection.learn()
    asked = collection.questions("0")
    assert len(asked) == 5
    assert not set(rows_of(asked)) & {0, *rows_of(collection.search("0"))}
    answered = []
    for _ in range(3):
        questions = collection.questions()
        (query,) = {question.query for question in questions}
        right = [q.key for q in questions if labels[int(q.key)] == labels[int(query)]]
        collection.record("simulated", query, right, [q.key for q in questions if q.key not in right])
        answered += rows_of(questions)
    assert len(set(answered)) == 60


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "one query"),
        ({"key": "0", "vector": [0] * 6}, "one query"),
        ({"key": "nope"}, "'nope'"),
        ({"key": 3}, "Keys are text"),
        ({"key": "0", "k": 0}, "k must be"),
        ({"vector": [1, 2]}, "6 values"),
        ({"vector": [np.nan] * 6}, "NaN"),
        ({"text": "a cat"}, "siglip"),
        ({"image": "a.jpg"}, "supplied vectors"),
        ({"key": "0", "positive": ["1"], "negative": ["1"]}, "both right"),
    ],
)
def test_a_bad_search_names_its_cause(tmp_path, arguments, cause):
    with pytest.raises(OstendError, match=cause):
        collection_of(tmp_path / "c", blobs(10)[0]).search(**arguments)
