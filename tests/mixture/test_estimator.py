import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
import sklearn.mixture
import zarr
from distributed import Client, get_task_stream, wait
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from ostend.mixture import GaussianMixture, starts, tables
from tests.mixture.cases import FORMS, blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
FITTED = ["weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"]
FITTED += ["n_iter_", "converged_", "lower_bound_"]


def assert_same_fit(ours, theirs, tolerance=1e-8):
    for name in FITTED:
        assert_allclose(getattr(ours, name), getattr(theirs, name), tolerance, tolerance, err_msg=name)


def both(data, reference=None, **settings):
    theirs = sklearn.mixture.GaussianMixture(**settings).fit(data if reference is None else reference)
    return GaussianMixture(**settings).fit(data), theirs


def start_of(mixture):
    return {
        "n_components": len(mixture),
        "covariance_type": mixture.form,
        "weights_init": mixture.weights,
        "means_init": mixture.means,
        "precisions_init": mixture.precisions,
    }


def as_zarr(data, chunks, store=None):
    return zarr.create_array(store or zarr.storage.MemoryStore(), data=data, chunks=chunks)


def with_unknown_chunks(data):
    padded = da.from_array(np.r_[np.full((150, data.shape[1]), 1e9), data], chunks=(100, 3))
    return padded[padded[:, 0] < 1e9]


CONTAINERS = {
    "fortran": np.asfortranarray,
    "dask": lambda data: da.from_array(data, chunks=((1, 0, 299, *[30] * 10), -1)),
    "dask-columns": lambda data: da.from_array(data, chunks=(250, 3)),
    "dask-unknown": with_unknown_chunks,
    "zarr": lambda data: as_zarr(data, (170, 3)),
}


@pytest.fixture
def small_partitions(monkeypatch):
    monkeypatch.setattr(tables, "PARTITION_BYTES", 1)


@parametrize_with_checks([GaussianMixture(2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_matches_scikit_learn_whatever_the_partitioning(form, container, small_partitions):
    data, _ = blobs(apart=1.5)
    stored = CONTAINERS[container](data)
    ours, theirs = both(stored, data, n_components=3, covariance_type=form, random_state=0, max_iter=4)

    assert_same_fit(ours, theirs)
    assert_allclose(ours.lower_bounds_, theirs.lower_bounds_)
    for method in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        assert_allclose(getattr(ours, method)(stored), getattr(theirs, method)(data), 1e-7, err_msg=method)
    assert isinstance(ours.predict(stored), da.Array) == container.startswith("dask")
    assert_allclose(ours.sample(9)[0], theirs.sample(9)[0], atol=1e-7)


@pytest.mark.parametrize("form", FORMS)
def test_float32_follows_scikit_learns_float64(form):
    data, start = blobs(5000, 10, 8, 0.7, form, np.float32)
    ours, theirs = both(data, data.astype(np.float64), **start_of(start), max_iter=10, tol=0)
    assert_same_fit(ours, theirs, 1e-4)
    assert ours.predict_proba(data).dtype == np.float32


@pytest.mark.parametrize("method", ["kmeans", "k-means++", "random", "random_from_data"])
def test_one_seed_gives_scikit_learns_starts_and_best_run(method):
    data, _ = blobs(apart=1.5)
    assert_same_fit(*both(data, n_components=4, init_params=method, n_init=3, random_state=1), 1e-6)


@pytest.mark.parametrize("name", ["weights_init", "means_init", "precisions_init"])
def test_partly_given_start(name):
    data, start = blobs()
    assert_same_fit(*both(data, n_components=3, random_state=0, **{name: start_of(start)[name].tolist()}))


def test_warm_start_carries_on_and_max_iter_zero_keeps_the_start():
    data, start = blobs(apart=1)
    ours, theirs = both(data, **start_of(start), max_iter=1, warm_start=True)
    for _ in range(8):
        assert_same_fit(ours.fit(data), theirs.fit(data))
    assert ours.converged_
    assert_same_fit(*both(data, n_components=3, max_iter=0, random_state=0))


def test_reports_progress_and_failure_to_converge(capsys):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        GaussianMixture(3, max_iter=4, tol=0, verbose=1, verbose_interval=2).fit(blobs()[0])
    printed = capsys.readouterr().out
    assert printed.count("Iteration") == 2
    assert "did not converge" in printed


RANDOM = np.random.default_rng(0)
AWKWARD = {
    "fewer rows than dimensions": RANDOM.normal(size=(6, 40)),
    "the same, huge": RANDOM.normal(size=(6, 40)) * 1e8,
    "equal rows": np.full((50, 3), 1234.56),
    "constant columns": np.c_[RANDOM.normal(size=(99, 2)), np.full(99, 1e6 + 0.1), np.zeros(99)],
    "repeated columns": np.tile(RANDOM.normal(size=(500, 2)) * 1e4, 3),
    "far from zero": np.array([[9999], [0]]),
    "tiny": RANDOM.normal(size=(99, 3)) * 1e-30,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", AWKWARD)
def test_survives(form, dtype, case, either_size):
    data = AWKWARD[case].astype(dtype)
    for method in ("kmeans", "random"):
        model = GaussianMixture(2, covariance_type=form, init_params=method, random_state=0).fit(data)
        assert np.isfinite(model.score(data))
        assert_allclose(model.predict_proba(data).sum(axis=1), 1, rtol=1e-5)
        assert_allclose(
            model.weights_ @ model.means_, data.mean(axis=0, dtype=float), 1e-4, 1e-4 * data.std()
        )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("dtype", "apart"), [(np.float32, 1e4), (np.float64, 1e9)])
def test_tight_clusters_far_apart_keep_their_variance(form, dtype, apart, either_size):
    random = np.random.default_rng(0)
    clusters = (random.normal(size=(5, 1, 3)) * apart + random.normal(size=(5, 400, 3)) * 0.02).astype(dtype)
    model = GaussianMixture(5, covariance_type=form, reg_covar=0, random_state=0).fit(np.vstack(clusters))
    variances = np.einsum("...ii->...i", model.covariances_) if form in FORMS[:2] else model.covariances_
    assert variances.mean() == pytest.approx(clusters.astype(np.float64).var(axis=1).mean(), rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 601}, "n_samples >= n_components"),
        ({"covariance_type": "round"}, "covariance_type"),
        ({"weights_init": [0.5]}, "normalized"),
        ({"n_components": 2, "weights_init": [2, -1]}, "range"),
        ({"means_init": [[0, 0]]}, r"shape of \(1, 4\)"),
        ({"precisions_init": [-np.eye(4)]}, "positive-definite"),
        ({"covariance_type": "spherical", "precisions_init": [0]}, "positive"),
        ({"n_components": 600, "reg_covar": 0}, "ill-defined"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture(**settings).fit(blobs()[0])


@pytest.mark.parametrize("wrap", [da.from_array, zarr.array])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.array([[1], [np.nan], [2]]), "NaN"),
        (np.arange(5.0), "2D"),
        (np.ones((5, 2), complex), "real numbers"),
        (np.ones((0, 2)), "shape"),
    ],
)
def test_bad_stored_arrays(wrap, data, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture().fit(wrap(data))


def test_a_sampled_start_is_the_same_for_every_container(monkeypatch, small_partitions):
    monkeypatch.setattr(starts, "SAMPLE_ROWS", 100)
    data = (blobs()[0] * 100).astype(np.int16)
    expected = GaussianMixture(3, max_iter=0, random_state=0).fit(data)
    for wrap in CONTAINERS.values():
        assert_same_fit(GaussianMixture(3, max_iter=0, random_state=0).fit(wrap(data)), expected)


def test_memory_does_not_grow_with_a_zarr_array(tmp_path, monkeypatch, small_partitions):
    monkeypatch.setattr(starts, "SAMPLE_ROWS", 2000)
    peaks = []
    for run, rows in enumerate([20_000, 50_000, 200_000]):  # the first loads the compiled code
        stored = as_zarr(blobs(rows, 16, dtype=np.float32)[0], (5000, 16), tmp_path / str(run))
        tracemalloc.start()
        GaussianMixture(3, max_iter=1, random_state=0).fit(stored).score(stored)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 0.1 * 150_000 * 16 * 4


def test_fits_in_worker_processes():
    data, start = blobs(apart=1)
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=2, **local), get_task_stream() as stream:
        stored = da.from_array(data, chunks=(200, 4)).persist()
        ours, theirs = both(stored, data, **start_of(start), max_iter=3, tol=0)
        assert_array_equal(ours.predict(stored).compute(), theirs.predict(data))
    assert_same_fit(ours, theirs)
    assert sum("apply" in str(task["key"]) for task in stream.data) >= 3 * 3


@pytest.mark.parametrize("persisted", [False, True])
def test_a_sum_for_each_worker_travels_however_many_chunks_there_are(persisted):
    data, start = blobs(apart=1)
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    stealing = dask.config.set({"distributed.scheduler.work-stealing": False})
    with stealing, Client(n_workers=2, threads_per_worker=1, **local) as client:
        stored = da.from_array(data, chunks=(15, 4))
        if persisted:
            wait(stored := stored.persist())
        assert_same_fit(*both(stored, data, **start_of(start), max_iter=2, tol=0))
        logs = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
    moved = [str(key) for log in logs.values() for transfer in log for key in transfer["keys"]]
    assert sum(key.startswith("total") for key in moved) == 2
    assert not any("apply" in key for key in moved)
