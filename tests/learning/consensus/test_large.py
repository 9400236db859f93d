"""What only a large collection or a long log brings about, with the thresholds lowered."""

from dataclasses import replace

import numpy as np
import pytest

from ostend.evaluation.users import SimulatedUser
from ostend.learning import consensus, neighbours, ranking_score
from ostend.learning.consensus import candidates, districts, rankings, updating
from ostend.learning.consensus.holdout import Exam
from ostend.learning.contract import Description
from ostend.learning.marks import Marked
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

VECTORS, LABELS = masked_classes(size=200, gap=4.0)
LOG = log_of(VECTORS, LABELS, 210)


@pytest.fixture(scope="module")
def learned():
    problem = problem_of(VECTORS, LOG[:200])
    return problem, *learn(problem)


@pytest.fixture
def update(learned, monkeypatch):
    monkeypatch.setattr(updating, "LARGE", 0)
    return lambda log: consensus.update(after(problem_of(VECTORS, log), *learned))


def test_weighing_only_nearby_concepts_changes_little(monkeypatch):
    vectors, labels = far_classes(60, 25)
    log = log_of(vectors, labels, 300)
    whole = model_of(vectors, log)
    monkeypatch.setattr(districts, "FEWEST_CONCEPTS", 30)
    monkeypatch.setattr(districts, "CONCEPTS_A_DISTRICT", 6)
    monkeypatch.setattr(districts, "CONTENDERS", 16)
    truncated = model_of(vectors, log)
    assert truncated.appearance.contenders.shape[1] == 16
    assert truncated.concept_count == pytest.approx(whole.concept_count, abs=2)
    one, other = (model.describe(vectors).concepts[:, 0] for model in (whole, truncated))
    assert ((one[:, None] == one) != (other[:, None] == other)).sum() < 0.02 * (one[:, None] == one).sum()
    cut = learn(replace(problem_of(vectors, log), rows=ArrayRows(np.arange(len(vectors)), vectors, 400)))[
        1
    ].model
    assert np.array_equal(concepts_of(cut, vectors), concepts_of(truncated, vectors))


def test_a_long_log_is_fitted_once_and_about_as_well(learned, monkeypatch):
    monkeypatch.setattr(candidates, "LONG_LOG", 0)
    fitted, verdict = learn(learned[0])
    assert set(fitted.candidates) == {"usual", "plain"}
    assert precision(verdict.model, VECTORS, LABELS) > precision(learned[2].model, VECTORS, LABELS) - 0.01


def test_the_learned_distance_keeps_every_direction_and_quiets_the_loud_ones():
    rng = np.random.default_rng(0)
    groups = np.arange(1600) % 40
    quiet = rng.normal(size=(40, 200))[groups] + rng.normal(size=(len(groups), 200))
    vectors = np.hstack([quiet, 9 * rng.normal(size=(len(groups), 6))]).astype(np.float32)
    model = replace(model_of(vectors, log_of(vectors, groups, 100)), ranking=rankings.DENSE)
    stored = consensus.unpack(model.pack())
    assert stored.describe(vectors[:3]).points.shape == (3, 206)
    wrong = [1 - precision(one, vectors, groups) for one in (stored, PlainNeighbours())]
    assert wrong[0] < wrong[1] / 2


def test_concepts_mislead_where_they_cut_through_what_is_right(learned):
    exam = Exam.of(learned[0].marks, learned[0].rows, {})
    arbitrary = np.random.default_rng(0).integers(2, size=len(LABELS))
    for concepts, misleading in (LABELS, False), (arbitrary, True):
        own = concepts[exam.trials.ids, None]
        assert exam.concepts_mislead(Description(own, own, np.ones(own.shape), own)) == misleading


def test_an_update_moves_the_newly_marked_images_and_no_others(learned, update):
    old, new = learned[2].model, update(LOG[:208])
    marked = {image for one in LOG[200:208] for image in (one.query, *one.positive, *one.negative)}
    assert set(new.changed.tolist()) == marked
    before, now = described(old, VECTORS), described(consensus.unpack(new.model.pack()), VECTORS)
    rest = np.setdiff1d(np.arange(len(VECTORS)), new.changed)
    assert np.array_equal(before.memberships[rest], now.memberships[rest])
    assert new.model.summary()["experiences"] == 208

    whole = described(learn(after(problem_of(VECTORS, LOG[:208]), *learned))[1].model, VECTORS)
    gaps = [np.abs(one.memberships - whole.memberships)[new.changed].sum() for one in (before, now)]
    assert gaps[1] < gaps[0] / 2


def test_an_update_forgets_a_mark_that_was_taken_back(learned, update):
    votes = np.bincount(learned[0].marks.images)
    at, image = next((at, i) for at, one in enumerate(LOG) for i in one.positive if votes[i] == 1)
    fewer = replace(LOG[at], positive=[i for i in LOG[at].positive if i != image], revision=999)
    new = update([*LOG[:at], fewer, *LOG[at + 1 : 200]])
    assert new.changed.tolist() == [image]
    assert image in learned[2].model.known.ids and image not in new.model.known.ids


def test_an_update_judges_a_newcomer_and_keeps_the_others_rates(learned, update):
    contrary = log_of(VECTORS, LABELS, 6, [SimulatedUser("contrary", 0.95, 0.95)], seed=3)
    users = update(LOG[:200] + contrary).model.summary()["users"]
    assert users.pop("contrary")["weight"] < 0
    assert users == learned[2].model.summary()["users"]


def test_no_update_stands_in_for_a_round_that_is_due(learned, update):
    assert len(update(LOG[:200]).changed) == 0
    assert update(LOG + LOG[:10]) is None
    odd = np.flatnonzero(LABELS == 0)[:20], np.flatnonzero(LABELS == 0)[20:60]
    across = [Marked(f"simulated-{n}", odd[0][n], odd[0].tolist(), odd[1].tolist()) for n in range(1, 5)]
    assert update(LOG[:200] + across) is None


def test_the_images_around_short_experiences_are_found_once(monkeypatch):
    asked = []
    monkeypatch.setattr(
        ranking_score,
        "nearest_images",
        lambda rows, queries, count: (
            asked.append(len(queries)) or neighbours.nearest_images(rows, queries, count)
        ),
    )
    log = [replace(one, positive=one.positive[:5], negative=[]) for one in LOG if one.positive]
    first = problem_of(VECTORS, log[:100])
    learn(after(problem_of(VECTORS, log[:103]), first, *learn(first)))
    assert asked == [100, 3]


def test_vectors_that_are_replaced_a_few_at_a_time_add_up_to_teaching_again(learned):
    earlier, fitted, verdict = learned
    taught = []
    for _ in range(2):
        problem = replace(after(earlier, earlier, fitted, verdict), renewed=30)
        before = verdict.model.appearance.ballots
        fitted, verdict = learn(problem)
        taught.append(not np.array_equal(verdict.model.appearance.ballots, before))
    assert taught == [False, True]
