import numpy as np
import pytest

from ostend.errors import OstendError
from ostend.evaluation.metrics import jaccard
from ostend.learning.marks import Ruling
from tests.learning.consensus.crowds import (
    concepts_of,
    described,
    far_classes,
    log_of,
    masked_classes,
    model_of,
    precision,
)

VECTORS, LABELS = masked_classes()
LOG = log_of(VECTORS, LABELS, 90)
NONE = np.empty(0, int)


def some(label, count):
    return np.flatnonzero(label == LABELS)[:count]


def test_labels_alone_go_live_and_spread():
    model = model_of(VECTORS, rulings=tuple(Ruling(k, some(k, 10), NONE, NONE) for k in range(5)))
    assert (concepts_of(model, VECTORS) == LABELS).mean() > 0.9
    assert precision(model, VECTORS, LABELS) > 0.85


def test_one_labelled_class_does_not_claim_the_collection():
    vectors, labels = far_classes(5, 60)
    model = model_of(vectors, rulings=(Ruling(7, np.flatnonzero(labels == 0)[:8], NONE, NONE),))
    assert ((concepts_of(model, vectors) == 0) == (labels == 0)).mean() > 0.97


def test_rulings_outweigh_every_mark():
    members, excluded = np.r_[some(0, 10), some(1, 1)], some(0, 13)[10:]
    images = described(model_of(VECTORS, LOG, rulings=(Ruling(3, members, excluded, NONE),)), VECTORS)
    assert (images.concepts[members, 0] == 0).all() and (images.memberships[members, 0] > 0.999).all()
    assert (images.concepts[excluded] != 0).all()
    assert (images.concepts[some(0, 80)[13:], 0] == 0).mean() > 0.95
    assert (images.concepts[some(1, 80)[1:], 0] != 0).all()


def test_a_curators_merge_holds_against_searchers_who_tell_its_parts_apart():
    model = model_of(VECTORS, LOG, rulings=(Ruling(0, NONE, NONE, np.r_[some(0, 10), some(1, 10)]),))
    assert jaccard(np.maximum(LABELS, 1), concepts_of(model, VECTORS)) > 0.93
    assert max(user["misses"] for user in model.summary()["users"].values()) < 0.12


def test_a_curators_split_holds_against_searchers_who_do_not():
    rulings = tuple(Ruling(k, some(k, 15), NONE, NONE) for k in range(2))
    model = model_of(VECTORS, log_of(VECTORS, np.maximum(LABELS, 1), 90), rulings=rulings)
    assert (concepts_of(model, VECTORS) == LABELS)[LABELS < 2].mean() > 0.85


@pytest.mark.parametrize("log", [(), LOG], ids=["no marks", "marks"])
@pytest.mark.parametrize("count", [2, 5, 20])
def test_an_asked_count_is_kept(log, count):
    model = model_of(VECTORS, log, components=(count,))
    assert model.concept_count == count
    assert len(set(concepts_of(model, VECTORS)) - {-1}) == count


def test_the_best_count_of_a_range_wins():
    assert model_of(VECTORS, LOG, components=(3, 4, 5)).concept_count == 5


def test_fewer_concepts_than_rulings_and_unknown_settings_are_refused():
    with pytest.raises(OstendError, match="settled 3 concepts"):
        model_of(VECTORS, rulings=tuple(Ruling(k, some(k, 3), NONE, NONE) for k in range(3)), components=(2,))
    with pytest.raises(OstendError, match="beta"):
        model_of(VECTORS, options={"beta": 1})
