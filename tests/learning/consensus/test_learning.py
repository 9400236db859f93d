from dataclasses import replace

import numpy as np
import pytest

from ostend.evaluation.metrics import jaccard
from ostend.evaluation.users import SimulatedUser, crowd, run_session
from ostend.learning.contract import OUTLIER
from ostend.learning.marks import NO_IMAGE, Marked
from ostend.learning.plain import PlainNeighbours
from tests.learning.consensus.crowds import (
    concepts_of,
    described,
    far_classes,
    log_of,
    masked_classes,
    model_of,
    precision,
)
from tests.shared_data import shared

VECTORS, LABELS = masked_classes()


def test_marks_mend_what_plain_neighbours_get_wrong():
    model, outside = model_of(VECTORS, log_of(VECTORS, LABELS, 90)), masked_classes(seed=1)
    assert precision(PlainNeighbours(), VECTORS, LABELS) < 0.5
    assert precision(model, VECTORS, LABELS) > 0.97
    assert precision(model, VECTORS, LABELS, outside) > 0.95
    assert jaccard(LABELS, concepts_of(model, VECTORS)) > 0.95


def test_each_users_rates_are_learned_and_bad_users_do_no_harm():
    odd = [
        SimulatedUser("random", 0.5, 0.5),
        SimulatedUser("contrary", 0.95, 0.95),
        SimulatedUser("shy", 0.4, 0.02),
    ]
    users = crowd(0.05, 6) + odd
    model = model_of(VECTORS, log_of(VECTORS, LABELS, 200, users))
    learned = model.summary()["users"]
    for user in users:
        assert learned[user.name]["misses"] == pytest.approx(user.misses, abs=0.08)
        assert learned[user.name]["false_alarms"] == pytest.approx(user.false_alarms, abs=0.08)
    assert abs(learned["random"]["weight"]) < 0.3
    assert precision(model, VECTORS, LABELS) > 0.98


def test_a_few_positives_and_no_negatives_are_enough():
    rng = np.random.default_rng(0)
    log = [
        replace(one, positive=[image for image in one.positive if rng.random() < 0.3], negative=[])
        for one in log_of(VECTORS, LABELS, 300, crowd(0.02, 6))
    ]
    model = model_of(VECTORS, log)
    assert precision(model, VECTORS, LABELS) > 0.93
    assert jaccard(LABELS, concepts_of(model, VECTORS)) > 0.85


@pytest.mark.parametrize("finer", [120, 240])
def test_finer_and_broader_searchers_both_keep_their_weight(finer):
    vectors, species = masked_classes(6, 70)
    log = log_of(vectors, species, finer, [SimulatedUser("fine", 0.05, 0.05)])
    log += log_of(vectors, species // 2, 300 - finer, [SimulatedUser("broad", 0.05, 0.05)], seed=1)
    model = model_of(vectors, log)
    for rates in model.summary()["users"].values():
        assert max(rates["misses"], rates["false_alarms"]) < 0.1
    assert precision(model, vectors, species) > 0.95


def test_errors_between_look_alikes_do_not_merge_them():
    rng, log = np.random.default_rng(0), []
    for one in log_of(VECTORS, LABELS, 150):
        twin = LABELS[one.query] ^ 1
        mistaken = [image for image in one.negative if LABELS[image] == twin and rng.random() < 0.3]
        negative = [image for image in one.negative if image not in mistaken]
        log.append(replace(one, positive=one.positive + mistaken, negative=negative))
    assert jaccard(LABELS, concepts_of(model_of(VECTORS, log), VECTORS)) > 0.93


def test_a_concept_spans_clumps_that_people_seek_together():
    vectors, clumps = masked_classes(6, 70)
    model = model_of(vectors, log_of(vectors, clumps // 3, 100))
    assert jaccard(clumps // 3, concepts_of(model, vectors)) > 0.95
    assert model.summary()["components"] > model.concept_count


def test_a_rare_concept_of_a_dozen_images_lives():
    kept = (LABELS != 4) | (np.cumsum(LABELS == 4) <= 12)
    vectors, labels = VECTORS[kept], LABELS[kept]
    rare = np.flatnonzero(labels == 4).tolist()
    log = [one for one in log_of(vectors, labels, 120) if labels[one.query] != 4]
    log += [Marked("simulated-1", rare[0], rare[1:], np.flatnonzero(labels != 4)[:10].tolist())] * 2
    concepts = concepts_of(model_of(vectors, log), vectors)
    holders = np.flatnonzero(concepts == concepts[rare[0]])
    assert set(rare) <= set(holders) and len(holders) < 16


def test_unmarked_regions_keep_concepts_of_their_own():
    vectors, labels = far_classes(6, 60)
    log = [one for one in log_of(vectors, labels, 60) if labels[one.query] < 2]
    concepts = concepts_of(model_of(vectors, log), vectors)
    assert jaccard(labels[labels < 2], concepts[labels < 2]) > 0.95
    assert np.isin(concepts[labels >= 2], concepts[labels < 2]).mean() < 0.05
    assert (concepts >= 0).mean() > 0.97


def test_far_classes_that_no_experience_joins_stay_apart():
    vectors, labels = far_classes(30, 14)
    members = [np.flatnonzero(labels == label).tolist() for label in range(30)]
    log = [Marked("a", some[at], some[2:], []) for at in (0, 1) for some in members]
    assert jaccard(labels, concepts_of(model_of(vectors, log), vectors)) == 1


@pytest.mark.parametrize("experiences", [0, 40])
def test_strays_are_flagged_and_little_else(experiences):
    vectors, labels = far_classes(4, 80)
    strays = np.random.default_rng(1).normal(size=(6, 16)).astype(np.float32)
    everything = np.r_[vectors, strays]
    flagged = (
        described(model_of(everything, log_of(vectors, labels, experiences)), everything).outlierness
        >= OUTLIER
    )
    assert flagged[len(vectors) :].all()
    assert flagged[: len(vectors)].mean() < 0.02


def test_outside_queries_teach_where_they_belong():
    """Queries of another kind, such as text, lie where no image does."""
    rng, user = np.random.default_rng(0), SimulatedUser()
    phrases = 20 * rng.normal(size=(5, VECTORS.shape[1])).astype(np.float32)
    log = []
    for query in range(100):
        marked = run_session(VECTORS, LABELS, query, user, rng).experience()
        phrase = phrases[LABELS[query]] + rng.normal(size=phrases.shape[1]).astype(np.float32)
        log.append(replace(marked, query=NO_IMAGE, query_vector=phrase))
    model = model_of(VECTORS, log)
    assert precision(model, VECTORS, LABELS, (phrases, np.arange(5))) > 0.95


def test_corel12_falls_into_its_classes():
    with np.load(shared("features", "corel12.classic.npz")) as data:
        vectors, labels = (data["X"] - data["X"].mean(axis=0)) / data["X"].std(axis=0), data["y"]
    concepts = concepts_of(model_of(vectors, log_of(vectors, labels, 1000, crowd(0.05))), vectors)
    sizes = np.sort(np.bincount(concepts + 1))[::-1]
    assert jaccard(labels, concepts) >= 0.9
    assert 12 <= np.searchsorted(np.cumsum(sizes), 0.95 * len(labels)) + 1 <= 15
