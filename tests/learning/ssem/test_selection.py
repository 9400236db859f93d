"""Algorithm 2, from run to run."""

from dataclasses import replace

import numpy as np
import pytest

from ostend.evaluation.labelled import three_gaussians
from ostend.evaluation.metrics import jaccard
from ostend.learning import ssem
from ostend.learning.contract import in_process
from tests.learning.problems import blobs, learn, log_of, problem_of

COUNTS = (2, 3, 4, 5, 6)
VECTORS, LABELS = blobs(spread=4)
LOG = log_of(VECTORS, LABELS, 200)


def run(count, previous=None, workers=in_process, **options):
    options = {"update_step": 10, "starts": 1} | options
    problem = problem_of(
        VECTORS, LOG[:count], components=COUNTS, options=options, previous=previous and previous.round
    )
    return learn(ssem, problem, workers)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_three_gaussians_are_found_for_nine_seeds_of_ten(noise):
    scores = []
    for seed in range(10):
        data = three_gaussians(seed)
        log = log_of(data.vectors, data.labels, 300, noise, seed)
        learned = learn(ssem, problem_of(data.vectors, log, components=(3,), seed=seed))
        scores.append(jaccard(data.labels, learned.clusters(data.vectors)))
    assert sum(score >= 0.95 for score in scores) >= 9, scores


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("seed", range(2))
def test_from_counts_2_to_6_selection_picks_3(noise, seed):
    data = three_gaussians(seed)
    log = log_of(data.vectors, data.labels, 300, noise, seed)
    assert learn(ssem, problem_of(data.vectors, log, components=COUNTS, seed=seed)).model.concept_count == 3


@pytest.mark.parametrize("criterion", ["bic", "aic", "mml"])
def test_an_unsupervised_fit_proposes_counts_that_reach_the_true_one(criterion):
    vectors, _ = blobs(4, 150, 3, spread=10)
    learned = learn(ssem, problem_of(vectors, options={"criterion": criterion}))
    counts = [model.concept_count for model in learned.round.candidates.values()]
    assert len(counts) == 3
    assert 4 <= max(counts) <= 9


def test_the_first_run_gives_the_workers_one_fit_for_each_count():
    calls = []

    def workers(job, problem, items, *shared):
        calls.append(len(items))
        return in_process(job, problem, items, *shared)

    assert {model.experience_count for model in run(30, workers=workers).round.candidates.values()} == {30}
    assert calls == [len(COUNTS)]


def test_a_later_run_updates_k_candidates_at_each_step_and_leaves_the_rest():
    before = run(30)
    after = run(40, before, updated=1)
    (drawn,) = after.round.state.facts["drawn"]
    for name, model in after.round.candidates.items():
        same = np.array_equal(
            model.pack().arrays["means"], before.round.candidates[name].pack().arrays["means"]
        )
        assert model.experience_count == (40 if name == f"ssem-{drawn}" else 30)
        assert same or name == f"ssem-{drawn}"
    assert after.model.experience_count == 40
    assert len(run(55, run(30, updated=2), updated=2).round.state.facts["drawn"]) == 3 * 2


def test_several_runs_end_where_one_would():
    start = run(30)
    at_once, in_two = run(70, start), run(70, run(50, start))
    assert in_two.scores == at_once.scores
    assert in_two.round.state.facts["drawn"] == at_once.round.state.facts["drawn"][2:]


def test_it_explores_during_the_opening_and_exploits_afterwards():
    settings = {"opening": 130, "exploitation": 50}
    opened = run(130, run(10, **settings), **settings)
    assert len(set(opened.round.state.facts["drawn"])) >= 4
    assert set(run(200, opened, **settings).round.state.facts["drawn"]) == {4}


def test_other_settings_start_afresh():
    before = run(30)
    assert run(40, before, floor=0.02).scores == run(40, floor=0.02).scores


def test_a_collection_that_has_doubled_gets_new_counts():
    small = learn(ssem, problem_of(VECTORS[:12]))
    assert small.model.concept_count == 1
    assert learn(ssem, problem_of(VECTORS, LOG[:20], previous=small.round)).model.concept_count >= 4


def test_the_ranking_is_eq_16():
    vectors = (VECTORS - VECTORS.mean(axis=0)) / VECTORS.std(axis=0)
    model = learn(ssem, problem_of(vectors, LOG[:1], components=(4,))).model
    assert model.score(np.array([0.8]), np.array([9.0])) == pytest.approx(0.8 - np.exp(-100 / 200) * 3)


def test_the_winner_takes_in_vectors_that_changed_under_the_same_ids():
    before = run(30)
    moved = problem_of(VECTORS + 1, LOG[:30], components=COUNTS, options={"update_step": 10, "starts": 1})
    after = learn(ssem, replace(moved, previous=before.round))
    centres = [
        model.clustering.mixture.weights @ model.clustering.mixture.means
        for model in (before.model, after.model)
    ]
    assert centres[1] - centres[0] == pytest.approx(after.model.clustering.space.basis.sum(axis=0), abs=1e-3)
