"""The first paper's equations, against plain loops and cases small enough to work out."""

import itertools
import math

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from ostend.learning.marks import NO_IMAGE, Marked, Marks
from ostend.learning.rows import ArrayRows
from ostend.learning.ssem.learner import Learner, update, votes
from ostend.learning.ssem.model import distance_weight
from ostend.learning.ssem.selection import draw, log_prior
from ostend.learning.ssem.settings import Settings
from ostend.learning.steered import consistency
from ostend.learning.steered.consistency import Forecasts, explain, independent
from ostend.learning.steered.counts import cost
from ostend.learning.steered.fitting import spread_start, steered_em
from ostend.learning.steered.steering import Steering
from ostend.mixture.parameters import Mixture
from tests.learning.problems import blobs


def random_log(rng, count, images, most=8):
    log = []
    for _ in range(count):
        marked = rng.choice(images, rng.integers(most), replace=False).tolist()
        cut = rng.integers(len(marked) + 1)
        log.append(Marked("u", NO_IMAGE, marked[:cut], marked[cut:]))
    return log


def slow_eq_15(tau, log, sought):
    p, q = np.zeros_like(tau), np.zeros_like(tau)
    for one, component in zip(log, sought, strict=True):
        p[one.positive, component] += 1
        q[one.negative, component] += 1
    bent = tau.copy()
    for j, i in np.ndindex(tau.shape):
        if p[j, i] != q[j, i]:
            bent[j, i] = tau[j, i] + (p[j, i] - q[j, i]) / (p[j] + q[j]).sum() if p[j, i] > q[j, i] else 0
    return np.array([new / new.sum() if new.any() else old for new, old in zip(bent, tau, strict=True)])


def test_eq_15_on_a_worked_case():
    # Image 0 has two yes for component 0 and one no for component 1. Image 1 has a no for each component.
    log = [Marked("u", 0, [], [1]), Marked("u", 0, [], []), Marked("u", NO_IMAGE, [], [0, 1])]
    log.append(Marked("u", NO_IMAGE, [], [1]))
    tau = np.array([[0.2, 0.5, 0.3]] * 3)
    votes(Marks.of(log), np.array([0, 0, 1, 2])).bend(tau, slice(0, 3))
    assert tau[0] == pytest.approx(np.array([0.2 + 2 / 3, 0, 0.3]) / (0.5 + 2 / 3))
    assert tau[1:] == pytest.approx(np.array([[0.2, 0.5, 0.3]] * 2))


@pytest.mark.parametrize("seed", range(5))
def test_eq_15_matches_dense_matrices_for_ids_in_any_order_and_any_span(seed):
    rng = np.random.default_rng(seed)
    log, tau, sought = random_log(rng, 40, 25), rng.dirichlet(np.ones(3), 30), rng.integers(3, size=40)
    ids = rng.permutation(30)
    bent, steering = tau[ids], votes(Marks.of(log), sought).within(ids)
    for span in slice(0, 11), slice(11, 30):
        steering.bend(bent[span], span)
    assert bent == pytest.approx(slow_eq_15(tau, log, sought)[ids])


def test_a_negative_mark_moves_an_image_whose_other_memberships_underflowed():
    tau = np.array([[1, 0]], np.float32)
    votes(Marks.of([Marked("u", NO_IMAGE, [], [0])]), np.array([0])).bend(tau, slice(0, 1))
    assert tau.tolist() == [[0, 1]]


@pytest.mark.parametrize("at_once", [7, 1 << 16])
def test_eq_14_and_19_match_the_products(monkeypatch, at_once):
    monkeypatch.setattr(consistency, "MARKS_AT_ONCE", at_once)
    rng = np.random.default_rng(0)
    log, tau = random_log(rng, 30, 20), rng.dirichlet(np.ones(4), 20)
    floored = (tau + 0.01) / 1.02
    products = np.array(
        [floored[e.positive].prod(axis=0) * (1 - floored[e.negative]).prod(axis=0) for e in log]
    )
    sought, logs = explain(Marks.of(log), tau.__getitem__, 0.01)
    assert sought.tolist() == products.argmax(axis=1).tolist()
    assert logs == pytest.approx(np.log(products.mean(axis=1)))


def test_a_long_experience_does_not_underflow():
    tau = np.tile([0.0, 1.0], (2000, 1))
    sought, logs = explain(Marks.of([Marked("u", 0, range(1200), range(1200, 2000))]), tau.__getitem__, 0.01)
    assert sought == 1
    assert logs == pytest.approx(1200 * math.log(1.01 / 1.02) + 800 * math.log(0.01 / 1.02) - math.log(2))


def test_the_independence_filter_matches_pairwise_comparison():
    log = random_log(np.random.default_rng(1), 60, 15)
    images = [{*one.positive, *one.negative} for one in log]
    expected = []
    for row in reversed(range(60)):
        if all(len(images[row] & images[other]) <= 2 for other in expected):
            expected.append(row)
    one_set, three_sets = (independent(Marks.of(log), 2, sets) for sets in (1, 3))
    assert set(np.flatnonzero(one_set)) == set(expected)
    assert one_set.sum() < three_sets.sum() < 60


def test_eq_22_counts_a_repeated_experience_once_and_divides_by_s_plus_1():
    old, repeated, other = Marked("u", 9, [], []), Marked("u", 0, [1], [2]), Marked("u", 5, [6], [])
    marks = Marks.of([old, old, repeated, other, repeated])
    forecasts = Forecasts(marks.ids, np.array([-50, -50, -7, -2, -3]), np.diff(marks.starts), 5)
    score = forecasts.consistency(marks, Settings(overlap=0.1, independent_sets=1), log_prior=-1)
    assert score == pytest.approx((-2 - 3 - 1) / (2 + 3 + 1))


def test_eq_21_on_a_worked_case():
    expected = math.exp(-0.5) / (math.exp(-0.5) + math.exp(-1))
    assert log_prior(-200, [-200, -400]) == pytest.approx(math.log(expected))


@pytest.mark.parametrize(("time", "weights"), [(200, [1, 1, 1]), (400, np.exp([0, -1, -2]))])
def test_eq_24_draws_two_without_replacement(time, weights):
    rng, scores = np.random.default_rng(0), np.array([-1000, -1000.005, -1000.01])
    draws = [tuple(draw(scores, time, Settings(updated=2), rng)) for _ in range(4000)]
    p = np.divide(weights, np.sum(weights))
    for a, b in itertools.permutations(range(3), 2):
        assert draws.count((a, b)) / 4000 == pytest.approx(p[a] * p[b] / (1 - p[a]), abs=0.025)


def test_eq_16s_weight_decays_as_printed_down_to_its_floor():
    assert distance_weight(6, 1200, 16, 4, Settings()) == pytest.approx(math.exp(-0.5))
    assert distance_weight(10**6, 1200, 16, 4, Settings()) == 0.75 / 4
    assert distance_weight(10**6, 1200, 16, 4, Settings(least_weight=0)) == 0


def test_a_steered_iteration_and_eq_20_match_plain_formulas_across_partitions():
    x, _ = blobs(3, 20, 2, spread=1)
    rng = np.random.default_rng(0)
    log, sought = random_log(rng, 25, 60), rng.integers(3, size=25)
    start = Mixture([0.5, 0.3, 0.2], x[:3], np.tile(np.eye(2), (3, 1, 1)))
    fit = steered_em(ArrayRows(np.arange(60), x, 17), start, votes(Marks.of(log), sought), 0.01, iterations=1)

    joint = np.column_stack([multivariate_normal(mean).pdf(x) for mean in start.means]) * start.weights
    plain = joint / joint.sum(axis=1, keepdims=True)
    tau = slow_eq_15(plain, log, sought)
    assert fit.mixture.weights == pytest.approx(tau.mean(axis=0), abs=1e-4)
    for mean, covariance, shares in zip(fit.mixture.means, fit.mixture.covariances, tau.T, strict=True):
        assert mean == pytest.approx(np.average(x, axis=0, weights=shares), abs=1e-3)
        assert covariance == pytest.approx(
            np.cov(x.T, aweights=shares, bias=True) + 0.01 * np.eye(2), abs=1e-3
        )
    eq_20 = fit.statistics.log_likelihood + fit.statistics.tau_log_tau
    assert eq_20 == pytest.approx((plain * np.log(joint)).sum(), rel=1e-4)


def test_short_term_ss_em_ties_one_experience_to_the_component_that_fits_it():
    x = np.array([[-2.0], [-2.2], [-1.8], [2], [2.2], [1.8], [0.9], [-0.1]], np.float32)
    rows, start = ArrayRows(np.arange(8), x), Mixture([0.5, 0.5], [[-2], [2]], np.ones((2, 1, 1)))
    learned = update(Learner(start, 0), rows, Marks.of([Marked("u", 3, [4, 5], [6])]), (), Settings())
    assert learned.steering.components.tolist() == [1, 1, 1, 1]
    assert learned.mixture.means[:, 0] == pytest.approx([x[[0, 1, 2, 6, 7]].mean(), 2], abs=0.02)


def test_the_criteria_match_scikit_learn_and_the_message_length_formula():
    x, _ = blobs(3, 60, 2, spread=8)
    fit = steered_em(ArrayRows(np.arange(180), x), spread_start(x, 3, 1e-6, 0), Steering(), 1e-6, 50)
    peer = GaussianMixture(3, means_init=fit.mixture.means).fit(x)
    assert 2 * cost(fit, "bic") == pytest.approx(peer.bic(x), rel=1e-3)
    assert 2 * cost(fit, "aic") == pytest.approx(peer.aic(x), rel=1e-3)
    length = 5 / 2 * np.log(180 * peer.weights_ / 12).sum() + 3 / 2 * np.log(180 / 12) + 3 * 6 / 2
    assert cost(fit, "mml") == pytest.approx(length - 180 * peer.score(x), rel=1e-3)
