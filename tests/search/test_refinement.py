import numpy as np

from ostend.evaluation.labelled import load_labelled
from tests.clusters import collection_of, rows_of
from tests.shared_data import shared


def later_pages(collection, labels):
    """The precision of pages 2 and 3, for a searcher who makes no mistake."""
    right = []
    for query in range(0, len(labels), 15):
        positive, negative = [], []
        for _ in range(3):
            page = rows_of(collection.search(str(query), positive=positive, negative=negative))
            right.append(labels[page] == labels[query])
            positive += [str(row) for row in page if labels[row] == labels[query]]
            negative += [str(row) for row in page if labels[row] != labels[query]]
    return np.reshape(right, (-1, 3, 20))[:, 1:].mean()


def test_concepts_that_rest_on_looks_alone_do_not_spoil_refinement(tmp_path):
    data = load_labelled(shared("features", "corel12.classic.npz"))
    collection = collection_of(tmp_path / "c", data.vectors)
    with_no_model = later_pages(collection, data.labels)
    collection.learn()
    assert later_pages(collection, data.labels) > with_no_model - 0.015
