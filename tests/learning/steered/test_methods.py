"""What both papers' methods owe to the contract."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from ostend import OstendError
from ostend.evaluation.metrics import jaccard
from ostend.learning import robust, ssem
from ostend.learning.contract import OUTLIER
from ostend.learning.marks import NO_IMAGE, Marked, Ruling
from ostend.learning.steered import consistency, subspace
from tests.learning.problems import blobs, learn, log_of, problem_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NONE = np.empty(0, int)


@pytest.fixture(params=[ssem, robust], ids=["ssem", "robust"])
def method(request):
    return request.param


def noise(rows, width):
    return np.random.default_rng(0).normal(size=(rows, width)).astype(np.float32)


AWKWARD = {
    "one image": noise(1, 22),
    "two images": noise(2, 22),
    "thirty images": noise(30, 22),
    "wider than long": noise(30, 384),
    "one column": noise(30, 1),
    "equal rows": np.ones((30, 4), np.float32),
    "two distinct rows": np.tile(noise(2, 4), (15, 1)),
    "constant columns": np.c_[noise(40, 3), np.full((40, 2), 7)].astype(np.float32),
    "far from zero": noise(40, 3) + 9999,
    "tiny": noise(40, 3) * 1e-12,
}


@pytest.mark.parametrize("vectors", AWKWARD.values(), ids=AWKWARD)
@pytest.mark.parametrize("components", [None, (12,)])
def test_awkward_collections_get_a_usable_model(method, vectors, components):
    last = len(vectors) - 1
    logs = [], [Marked("u", 0, range(last // 2), [last] * (last > 0)), Marked("u", NO_IMAGE, [], [])]
    for log in logs:
        model = learn(method, problem_of(vectors, log, components=components)).model
        found = model.describe(np.r_[vectors, vectors[:1] * 50], np.arange(len(vectors) + 1))
        assert all(np.isfinite(part).all() for part in (found.points, found.memberships, found.outlierness))
        assert ((found.concepts[:, 0] >= 0) & (found.concepts[:, 0] < model.concept_count)).all()
        assert (found.memberships.sum(axis=1) <= 1.0001).all()
        assert len(model.describe(vectors[:0], NONE)) == 0


def test_wide_vectors_are_learned_and_new_ones_placed_without_a_refit(method):
    vectors, labels = blobs(4, 75, 384, spread=0.25)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    learned = learn(
        method, problem_of(vectors[:240], log_of(vectors[:240], labels[:240], 60), components=(4,))
    )
    inserted = learned.clusters(vectors)
    assert jaccard(labels, inserted) > 0.9
    assert (learned.model.describe(vectors[240:]).concepts[:, 0] == inserted[240:]).all()


def test_the_seed_and_not_the_partitioning_decides_the_model(method):
    vectors, labels = blobs()
    problem = problem_of(vectors, log_of(vectors, labels, 10, 0.05), components=(4,))
    once, again = (learn(method, problem).model.pack() for _ in range(2))
    assert all(np.array_equal(once.arrays[name], again.arrays[name]) for name in once.arrays)
    split = learn(method, replace(problem, rows=replace(problem.rows, partition_rows=70))).model.pack()
    assert split.arrays["means"] == pytest.approx(once.arrays["means"], abs=0.01)


def test_a_collection_and_log_too_large_for_the_samples_still_count_in_full(method, monkeypatch):
    monkeypatch.setattr(subspace, "SAMPLE", 60)
    monkeypatch.setattr(consistency.recent, "__defaults__", (15,))
    vectors, labels = blobs(3, 200, spread=2)
    log = log_of(vectors, labels, 100)
    learned = learn(method, problem_of(vectors, log, components=(3,), partition_rows=250))
    assert jaccard(labels, learned.clusters(vectors)) > 0.9
    assert np.isin(log[0].positive, learned.model.clustering.steering.images).all()


def test_learning_carries_on_after_images_came_and_went(method):
    vectors, labels = blobs(size=70)
    log = log_of(vectors[:200], labels[:200], 40)
    before = learn(method, problem_of(vectors[:200], log, components=(4,)))
    ids = np.arange(30, 280)
    log = [
        Marked("u", NO_IMAGE, [i for i in e.positive if i >= 30], [i for i in e.negative if i >= 30])
        for e in log
    ]
    problem = problem_of(vectors[ids], log, ids, components=(4,), previous=before.round)
    assert np.isfinite(method.consistency(problem, before.model, before.round.state))
    after = learn(method, problem)
    assert jaccard(labels[ids], after.clusters(vectors[ids], ids)) > 0.9
    assert after.model.clustering.steering.images.min() >= 30


def test_rulings_outweigh_marks_and_looks(method):
    vectors, labels = blobs(3, 50, spread=5)
    first, second, third = (np.flatnonzero(labels == label) for label in range(3))
    rulings = (
        Ruling(7, members=np.r_[first[:5], second[0]], excluded=first[5:6], examples=first[6:20]),
        Ruling(8, members=third[:3], excluded=NONE, examples=NONE),
        Ruling(9, members=third[3:6], excluded=NONE, examples=NONE),
        Ruling(10, members=NONE, excluded=second[1:2], examples=NONE),
    )
    found = learn(method, problem_of(vectors, log_of(vectors, labels, 40), rulings=rulings)).clusters(vectors)
    assert set(found[[*first[:5], second[0], *first[6:20]]]) == {found[first[0]]}
    assert found[first[5]] != found[first[0]]
    assert len(set(found[third[:3]])) == len(set(found[third[3:6]])) == 1
    assert found[third[0]] != found[third[3]]


def test_absorbing_senseless_marks_does_not_make_them_consistent(method):
    vectors, labels = blobs()
    rng = np.random.default_rng(0)
    groups = rng.permutation(200).reshape(20, 10).tolist()
    senseless = [Marked("u", group[0], group[1:7], group[7:]) for group in groups]
    scores = [
        max(learn(method, problem_of(vectors, log, components=(4,))).scores.values())
        for log in (senseless, log_of(vectors, labels, 20))
    ]
    assert scores[0] < -1 < -0.3 < scores[1]


def test_only_strange_images_are_outliers_and_not_a_fixed_share(method):
    vectors, labels = blobs(size=150)
    model = learn(method, problem_of(vectors, log_of(vectors, labels, 20), components=(4,))).model
    assert (model.describe(vectors).outlierness >= OUTLIER).mean() < 0.01
    assert (model.describe(noise(20, 5) * 100).outlierness >= OUTLIER).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bta": 3}, "no option 'bta'. It has: .*regularisation"),
        ({"criterion": "mdl"}, "bic, aic, mml"),
        ({"dimensions": 2.5}, "whole number from 1 to 256"),
        ({"floor": float("nan")}, "'floor' must be a number"),
        ({"floor": "0.1"}, "'floor' must be a number"),
    ],
)
def test_a_bad_option_is_named(method, options, message):
    with pytest.raises(OstendError, match=message):
        learn(method, problem_of(noise(30, 2), options=options))


def test_search_can_load_both_methods_without_the_fitting_libraries():
    script = "import sys, ostend.learning.ssem, ostend.learning.robust; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"numba", "scipy", "sklearn", "dask"} & set(loaded.stdout.split())
