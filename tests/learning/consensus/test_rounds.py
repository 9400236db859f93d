import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from ostend.learning import consensus
from ostend.learning.consensus import fitting
from ostend.learning.contract import Live
from ostend.learning.marks import Marked, Ruling
from ostend.learning.plain import PlainNeighbours
from ostend.learning.rows import ArrayRows
from tests.learning.consensus.crowds import (
    after,
    concepts_of,
    described,
    far_classes,
    learn,
    log_of,
    masked_classes,
    model_of,
    precision,
    problem_of,
)

VECTORS, LABELS = masked_classes()
LOG = log_of(VECTORS, LABELS, 130)


@pytest.fixture(scope="module")
def first():
    problem = problem_of(VECTORS, LOG[:100])
    return problem, *learn(problem)


@pytest.fixture
def lessons(monkeypatch):
    """Counts the costly step."""
    calls, teach = [], fitting.teach
    monkeypatch.setattr(fitting, "teach", lambda *args: calls.append(1) or teach(*args))
    return calls


@pytest.mark.parametrize("experiences", [0, 5])
def test_a_young_log_ranks_as_plain_neighbours_do_and_still_has_concepts(experiences):
    fitted, verdict = learn(problem_of(VECTORS, LOG[:experiences]))
    assert verdict.name == "plain" and "plain" in fitted.candidates
    assert precision(verdict.model, VECTORS, LABELS) == precision(PlainNeighbours(), VECTORS, LABELS)
    assert len(set(concepts_of(verdict.model, VECTORS))) > 3


def test_marks_that_are_all_random_leave_plain_neighbours_live():
    rng = np.random.default_rng(0)
    pages = [(one.query, rng.permutation(one.positive + one.negative).tolist()) for one in LOG]
    log = [Marked(f"u{at % 5}", query, page[:20], page[20:]) for at, (query, page) in enumerate(pages)]
    assert learn(problem_of(VECTORS, log))[1].name == "plain"


def test_the_same_input_gives_the_same_model_however_it_is_partitioned(first):
    problem, _, verdict = first
    renumbered = replace(problem.marks, ids=problem.marks.ids * 3, revisions=problem.marks.revisions * 7)
    again = learn(replace(problem, marks=renumbered, rows=replace(problem.rows, partition_rows=70)))[1]
    one, other = described(verdict.model, VECTORS), described(again.model, VECTORS)
    assert np.array_equal(one.concepts[:, 0], other.concepts[:, 0])
    assert np.allclose(one.memberships, other.memberships, atol=0.01)


def test_a_stored_model_describes_each_row_by_itself_as_the_fitted_one_did(first):
    model = first[2].model
    bundle = model.pack()
    stored = consensus.unpack(replace(bundle, facts=json.loads(json.dumps(bundle.facts, allow_nan=False))))
    whole, one = described(model, VECTORS), stored.describe(VECTORS[7:8], np.array([7]))
    assert np.array_equal(one.concepts, whole.concepts[7:8])
    assert np.allclose(one.points, whole.points[7:8], atol=1e-4)
    assert one.outlierness == pytest.approx(whole.outlierness[7], abs=1e-2)
    added = stored.describe(VECTORS[:9], np.arange(9) + 10_000)
    assert np.array_equal(added.memberships, stored.describe(VECTORS[:9]).memberships)
    assert json.loads(json.dumps(stored.summary(), allow_nan=False))["experiences"] == 100
    assert consensus.unpack(PlainNeighbours().pack()) == PlainNeighbours()


@pytest.mark.parametrize(("experiences", "most"), [(103, 0), (130, 3)])
def test_a_warm_refit_teaches_little_and_loses_nothing(first, lessons, experiences, most):
    model = learn(after(problem_of(VECTORS, LOG[:experiences]), *first))[1].model
    assert len(lessons) <= most
    assert model.summary()["experiences"] == experiences
    assert precision(model, VECTORS, LABELS) > 0.98


def test_a_warm_refit_follows_images_that_came_and_went(first):
    more, more_labels = masked_classes(size=4, seed=2)
    vectors, ids = np.r_[VECTORS, more], np.arange(10, len(VECTORS) + len(more))
    log = [
        Marked(
            one.user, one.query, *([i for i in side if i >= 10] for side in (one.positive, one.negative)), at
        )
        for at, one in enumerate(LOG[:100], 1)
        if one.query >= 10
    ]
    problem = replace(problem_of(vectors, log), rows=ArrayRows(ids, vectors[ids]))
    model = learn(after(problem, *first))[1].model
    concepts = model.describe(vectors[ids], ids).concepts[:, 0]
    assert (concepts[-len(more) :] == concepts[:5][more_labels]).mean() >= 0.9
    assert model.memory["example_ids"].min() >= 10


def test_a_warm_refit_founds_a_concept_for_a_newly_searched_class():
    vectors, labels = far_classes(5, 25)
    log = log_of(vectors, labels, 120)
    old, new = [one for one in log if labels[one.query]], next(one for one in log if not labels[one.query])
    problem = problem_of(vectors, old)
    concepts = concepts_of(
        learn(after(problem_of(vectors, [*old, new]), problem, *learn(problem)))[1].model, vectors
    )
    assert ((concepts == concepts[new.query]) == (labels == 0)).mean() > 0.97


def test_a_new_ruling_counts_at_once(first):
    ruling = Ruling(1, np.array([0, 1]), np.empty(0, int), np.empty(0, int))
    model = learn(after(replace(first[0], rulings=(ruling,)), *first))[1].model
    assert concepts_of(model, VECTORS)[:2].tolist() == [0, 0]


def test_a_better_live_model_stays_unless_the_method_was_named():
    vectors, labels = masked_classes(gap=2.0)
    live = Live(model_of(vectors, log_of(vectors, labels, 300, seed=5)), "consensus", seen=0)
    problem = problem_of(vectors, log_of(vectors, labels, 60), live=live)
    assert learn(problem)[1].model is None
    assert learn(problem, named=True)[1].model is not None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize(
    "vectors",
    [
        VECTORS[:1],
        VECTORS[:2],
        VECTORS[:30],
        VECTORS[:30, :1],
        np.ones((30, 4)),
        VECTORS[:30] * (np.arange(11) < 3),
    ],
    ids=["1", "2", "30", "one column", "duplicates", "constant columns"],
)
def test_tiny_and_degenerate_collections(vectors, marked, metric):
    if metric == "cosine":
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors = vectors.astype(np.float32)
    log = [Marked("a", 0, [len(vectors) - 1], []), Marked("b", -1, [], [])] * 4 if marked else []
    images = described(model_of(vectors, log, metric=metric), vectors)
    assert all(np.isfinite(side).all() for side in (images.points, images.memberships, images.outlierness))
    assert (images.memberships.sum(axis=1) <= 1.001).all()
    assert (images.concepts[:, 0] >= 0).mean() > 0.9


def test_search_loads_no_fitting_code():
    heavy = {"scipy", "numba", "sklearn", "dask"}
    check = f"import sys, ostend.learning.consensus; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
