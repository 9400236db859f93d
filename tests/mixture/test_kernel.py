import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from ostend.mixture.em import run_em
from ostend.mixture.hooks import Bias, Hooks
from ostend.mixture.kernel import accumulate, accumulate_top, classify, expect, log_densities, posterior
from ostend.mixture.parameters import Mixture, MixtureError
from ostend.mixture.statistics import maximise, total
from tests.mixture.cases import FORMS, assert_moments, blobs, naive_log_densities, naive_posterior

pytestmark = pytest.mark.usefixtures("either_size")
TOLERANCES = [(np.float64, 1e-9), (np.float32, 2e-4)]


def log_joint(rows, mixture):
    return naive_log_densities(rows, mixture) + np.log(mixture.weights)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("dtype", "tolerance"), TOLERANCES)
@pytest.mark.parametrize(
    ("rows", "width", "count", "apart"),
    [(5000, 3, 9, 0.5), (700, 30, 8, 0.1), (900, 5, 12, 6), (400, 100, 2, 0.1), (500, 4, 5, 1e4)],
    ids=["overlapping", "several-tiles", "apart", "wide", "far-apart"],
)
def test_e_step_matches_scipy(form, dtype, tolerance, rows, width, count, apart):
    data, mixture = blobs(rows, width, count, apart, form, dtype)
    memberships, likelihoods, tau_log_tau = naive_posterior(log_joint(data, mixture))

    statistics = expect(data, mixture)

    assert_moments(statistics, data, memberships, tolerance)
    assert statistics.log_likelihood == pytest.approx(likelihoods.sum(), rel=tolerance / 10)
    assert statistics.tau_log_tau == pytest.approx(tau_log_tau, rel=tolerance, abs=tolerance)
    assert_allclose(posterior(data, mixture)[0], memberships, atol=tolerance)
    assert_allclose(classify(data, mixture)[1], likelihoods, rtol=tolerance)
    assert_allclose(log_densities(data, mixture), naive_log_densities(data, mixture), rtol=tolerance)
    assert_allclose(mixture.log_densities(data), naive_log_densities(data, mixture), rtol=1e-9)
    assert_allclose(mixture.memberships(data), memberships, atol=1e-9)


@pytest.mark.parametrize("form", FORMS)
def test_statistics_add_up_over_any_partitioning(form):
    data, mixture = blobs(form=form, apart=20)
    data = data[np.argsort(data[:, 0])]  # so that partitions lack components
    parts = [expect(part, mixture) for part in np.split(data, [0, 1, 1, 200, 599])]
    assert_moments(total(parts), data, naive_posterior(log_joint(data, mixture))[0])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("dtype", "tolerance"), TOLERANCES)
def test_given_memberships_dense_or_top(form, dtype, tolerance):
    data, _ = blobs(dtype=dtype)
    random = np.random.default_rng(1)
    components, shares = random.integers(-1, 5, (len(data), 3)), random.uniform(0, 1e-9, (len(data), 3))
    dense = np.zeros((len(data), 6))
    np.add.at(dense, (np.arange(len(data))[:, None], components), shares)

    assert_moments(accumulate(data, dense[:, :5], form), data, dense[:, :5], tolerance)
    assert_moments(accumulate_top(data, components, shares, 5, form), data, dense[:, :5], tolerance)


def test_collinear_float32_rows_keep_their_flat_direction():
    data, _ = blobs(3000, 3, dtype=np.float32)
    data = np.column_stack([data, data[:, 0]]) * np.float32(100)
    memberships = np.random.default_rng(0).dirichlet(np.ones(12), len(data))
    for form in ("full", "tied"):
        covariances = maximise(accumulate(data, memberships, form), 1e-5).covariances
        assert_allclose(np.linalg.eigvalsh(covariances)[..., 0], 1e-5, rtol=1e-3)


def test_a_collapsed_component_does_not_spoil_the_others():
    data, mixture = blobs(count=8, dtype=np.float32)
    mixture.covariances[0], mixture.means[0] = 1e-12 * np.eye(4), data[0]
    assert_allclose(log_densities(data, mixture), naive_log_densities(data, mixture), rtol=1e-4)


def test_a_row_that_overflows_float32_still_gets_memberships():
    data, mixture = blobs(count=6, dtype=np.float32)
    data[7] = 1e30
    memberships, likelihoods = posterior(data, mixture)
    assert_allclose(memberships, mixture.memberships(data), atol=1e-5)
    assert np.isfinite(likelihoods).all()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_bad_rows_are_refused(form, bad):
    data, mixture = blobs(count=6, form=form)
    with pytest.raises(MixtureError, match="3 features"):
        expect(data[:, :3], mixture)
    data[5, 1] = bad
    with pytest.raises(MixtureError, match="NaN"):
        expect(data, mixture)


def test_bias_and_adjust_reach_their_rows_in_every_span():
    data, mixture = blobs(9000, apart=1)
    ids = np.arange(len(data)) * 2
    weights = np.array([[0, -np.inf, 2], [9, 9, 0], [-np.inf] * 3, [-np.inf, 0, -np.inf], [1, 2, 3]])
    bias = Bias(np.array([6, 7, 8000, 17998, 50000]), weights).within(ids)
    row_weights = np.linspace(0.5, 1, len(data))

    def adjust(memberships, span):
        memberships *= row_weights[span, None]

    logs = log_joint(data, mixture)
    unbent = naive_posterior(logs)[1].sum()
    logs[[3, 8999]] += weights[[0, 3]]
    statistics = expect(data, mixture, Hooks(bias=bias, adjust=adjust))

    assert_moments(statistics, data, naive_posterior(logs)[0] * row_weights[:, None])
    assert statistics.log_likelihood == pytest.approx(unbent)


@pytest.mark.parametrize("form", ["full", "tied"])
def test_clutter_and_projection(form):
    points, mixture = blobs(5000, 2, form=form)
    projection = np.random.default_rng(0).normal(size=(6, 2))
    data = points @ np.linalg.pinv(projection) + np.random.default_rng(1).normal(size=(5000, 6)) * 0.1
    clutter = np.linspace(-8, -4, len(data))
    memberships, likelihoods, _ = naive_posterior(np.c_[log_joint(data @ projection, mixture), clutter])

    statistics = expect(data, mixture, Hooks(projection=projection, clutter=clutter))

    assert_moments(statistics, data, memberships[:, :3])
    assert_moments(statistics.project(projection), data @ projection, memberships[:, :3])
    assert statistics.log_likelihood == pytest.approx(likelihoods.sum())
    assert maximise(statistics).weights.sum() == pytest.approx(1 - memberships[:, 3].mean())


def test_trimming_cuts_each_components_share_from_added_histograms():
    data, mixture = blobs(6000, apart=9)
    untrimmed = total(expect(part, mixture, Hooks(reach=np.full(3, np.inf))) for part in np.split(data, 3))
    reach = untrimmed.reach(0.1)
    own = log_joint(data, mixture).argmax(axis=1)
    strays = mixture.squared_distances(data)[np.arange(len(data)), own] > reach[own]
    assert_allclose(np.bincount(own[strays]) / np.bincount(own), 0.1, atol=0.01)

    spared = np.flatnonzero(strays)[:1]
    strays[spared] = False
    trimmed = expect(data, mixture, Hooks(reach=reach, bias=Bias(spared, np.zeros((1, 3)))))
    assert_moments(trimmed, data, naive_posterior(log_joint(data, mixture))[0] * ~strays[:, None])


@pytest.mark.parametrize("form", FORMS)
def test_em_can_drop_a_component(form):
    data, truth = blobs(apart=9, form=form)
    start = truth.select(np.array([0, 1, 2, 2]))
    start.means[3] += 1000

    fit = run_em(lambda mixture: [expect(data, mixture)], start, lambda s: maximise(s.select(s.counts > 5)))

    assert fit.converged
    assert_allclose(fit.mixture.means, truth.means, atol=0.3)
    assert np.all(np.diff(fit.history) > -1e-9)


@pytest.mark.parametrize("form", FORMS)
def test_results_do_not_depend_on_threads(form):
    data, mixture = blobs(20000, 8, 10, 0.5, form, np.float32)
    with threadpool_limits(1):
        alone = expect(data, mixture)
    with threadpool_limits(3, "blas"), ThreadPoolExecutor(3) as callers:
        before = threadpool_info()
        results = [expect(data, mixture), *callers.map(lambda _: expect(data, mixture), range(3))]
        assert threadpool_info() == before
    for result in results:
        assert result.log_likelihood == alone.log_likelihood
        assert_array_equal(result.scatter, alone.scatter)


def test_the_callers_array_stays_writable():
    data, mixture = blobs()
    expect(data, mixture)
    assert data.flags.writeable


def test_mismatched_shapes_are_refused():
    with pytest.raises(MixtureError, match="memberships for 4"):
        accumulate(np.ones((5, 2)), np.ones((4, 2)), "full")
    with pytest.raises(MixtureError, match="do not make a full mixture"):
        Mixture(np.ones(2) / 2, np.zeros((2, 3)), np.ones((2, 3)))


def test_parameters_load_nothing_slow():
    code = "import sys, ostend.mixture.em, ostend.mixture.hooks; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"numba", "scipy", "sklearn", "dask"}.isdisjoint(loaded.split())
