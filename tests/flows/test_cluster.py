"""Workers of every kind but SLURM's, with no Prefect."""

import os
import re
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

import dask.array
import httpx
import numpy as np
import psutil
import pytest
import zarr
from distributed import Client, LocalCluster, Security, worker_client

from benchmarks.traffic import cost_of
from benchmarks.workers import ssem_iteration, stored_vectors
from ostend import OstendError
from ostend.flows.cluster import connect
from ostend.flows.local_workers import LocalWorkers, standing_workers
from ostend.mixture import GaussianMixture
from ostend.settings import SETTINGS_FILE, Cluster
from ostend.storage.arrays import Arrays
from ostend.storage.shelves import Folder
from ostend.tasks.pools import InProcess, OnDask
from tests.clusters import blobs, collection_of, teach
from tests.processes import alive, family, listening, running, wait_until


@pytest.fixture(scope="module")
def workers():
    before = set(psutil.Process().children(recursive=True))
    with LocalWorkers(2, pages=True) as started:
        started.pool()
        started.processes = lambda: set(psutil.Process().children(recursive=True)) - before
        yield started


@pytest.fixture
def standing(workers):
    token = standing_workers.set(workers)
    yield workers
    standing_workers.reset(token)


def taught(path):
    vectors, labels = blobs()
    collection = collection_of(path, vectors)
    teach(collection, labels, 20)
    return collection


def outcome(collection):
    return [(hit.key, hit.score) for hit in collection.search("0")], [
        s.consistency for s in collection.score_history()
    ]


def test_results_come_in_order_from_other_processes(workers):
    results = list(workers.pool().map(lambda item, by: (item * by, os.getpid()), range(50), 3))
    assert [value for value, _ in results] == list(range(0, 150, 3))
    assert os.getpid() not in {pid for _, pid in results}


@pytest.mark.parametrize("count", [1, 2, 3, 7, 23])
def test_a_sum_is_bracketed_alike_on_any_number_of_workers(workers, count):
    class Bracketed(str):
        def __add__(self, other):
            return type(self)(f"({self} {other})")

    here = InProcess().sum(Bracketed, range(count))
    assert re.findall(r"\d+", here) == list(map(str, range(count)))
    for slots in 2, 3, 100:
        assert replace(workers.pool(), expected=slots).sum(Bracketed, range(count)) == here


def test_a_sum_that_a_worker_sends_out_is_shared_evenly(workers):
    def fit(_):
        with worker_client() as client:
            return [OnDask(client).sum(lambda _: Counter([os.getpid()]), range(10)) for _ in range(5)]

    (iterations,) = workers.pool().map(fit, [None])
    assert [list(shares.values()) for shares in iterations] == [[5, 5]] * 5


def test_an_em_iteration_sends_no_more_for_ten_times_the_rows(workers, tmp_path):
    arrays = Arrays(Folder(tmp_path))
    placement = stored_vectors(arrays, 50_000, 16)
    few, many = (
        ssem_iteration(arrays, placement[np.arange(rows)], 16, workers.pool(), most_rows=2_500)
        for rows in (5_000, 50_000)
    )
    assert few.sent > 50 * 16 * 16 * 8  # the covariances at least
    assert many.sent < 1.1 * few.sent
    assert many.tasks < 3


def test_the_rows_of_a_dask_array_never_travel(workers, tmp_path):
    rows = np.random.default_rng(0).normal(size=(400_000, 4))
    stored = dask.array.from_zarr(zarr.create_array(tmp_path, data=rows, chunks=(50_000, 4)))
    estimator = GaussianMixture(2).fit(rows[:100])
    with dask.config.set(scheduler=workers.pool().client):
        cost = cost_of(lambda: estimator.score(stored), workers.pool().client)
    assert cost.sent < rows.nbytes / 80
    assert cost.tasks < 2 * stored.npartitions


def test_a_steps_own_error_comes_through(workers):
    def step(_):
        raise TimeoutError("the step's own")

    with pytest.raises(TimeoutError, match="the step's own"):
        list(workers.pool().map(step, [1]))


@pytest.mark.parametrize(("depth", "raised"), [(-1, RecursionError), (700, ValueError), (-1, OstendError)])
def test_a_failure_deep_in_recursion_is_an_error_and_no_endless_wait(workers, depth, raised):
    def recurse(left):
        return recurse(left - 1) if left else int("none")

    def wrapping(left):
        try:
            recurse(left)
        except RecursionError as error:
            raise OstendError("too deep") from error

    with pytest.raises(raised):
        list(workers.pool().map(wrapping if raised is OstendError else recurse, [depth]))


def test_workers_listen_on_loopback_and_refuse_strangers(workers):
    addresses = listening(workers.processes())
    assert addresses
    assert {host for host, _ in addresses} == {"127.0.0.1"}
    with pytest.raises(OSError):
        Client(workers.access.address, security=Security.temporary(), timeout=1, set_as_default=False)


def test_dasks_pages_open_only_by_their_link(workers):
    link = httpx.URL(workers.link)
    assert httpx.get(link, trust_env=False, timeout=100).status_code == 200
    for path in "/", "/status", "/sitemap.json", "/info/main/logs.html":
        assert httpx.get(link.copy_with(path=path), trust_env=False).status_code == 404


def test_a_worker_killed_in_mid_fit_changes_nothing(standing, tmp_path):
    asked = {"method": "ssem", "components": [4], "partition_rows": 300}
    calm, shaken = taught(tmp_path / "calm"), taught(tmp_path / "shaken")
    calm.learn(**asked, workers=0)
    client, killed = standing.pool().client, []
    pids = client.run(os.getpid)

    def kill_one_that_drives_e_steps():
        def fitting(dask_scheduler):
            return [address for address, worker in dask_scheduler.workers.items() if worker.long_running]

        while not (found := client.run_on_scheduler(fitting)) and not finished.wait(0.01):
            pass
        for address in found[:1]:
            os.kill(pids[address], signal.SIGKILL)
            killed.append(address)

    finished, killer = threading.Event(), threading.Thread(target=kill_one_that_drives_e_steps)
    killer.start()
    try:
        shaken.learn(**asked, workers=2)
    finally:
        finished.set()
        killer.join()
    assert killed
    assert outcome(shaken) == outcome(calm)


def test_a_step_that_kills_every_worker_gets_a_clear_error(workers):
    def set_patience(dask_scheduler, failures):
        dask_scheduler.allowed_failures = failures

    pool = workers.pool()
    pool.client.run_on_scheduler(set_patience, failures=0)
    try:
        with pytest.raises(OstendError, match=r"died in the step .* may lack memory"):
            list(pool.map(lambda _: os._exit(1), [1]))
    finally:
        pool.client.run_on_scheduler(set_patience, failures=3)


def test_the_users_own_scheduler_with_tls(workers, tmp_path):
    collection, access = taught(tmp_path / "c"), workers.access
    with pytest.raises(OstendError, match="needs tls_ca_file"):
        collection.learn(scheduler=access.address)
    (collection.path / SETTINGS_FILE).write_text(
        '[cluster]\ntls_ca_file="c.pem"\ntls_cert="c.pem"\ntls_key="c.key"'
    )
    with pytest.raises(OstendError, match=r"c\.pem, which settings.toml names"):
        collection.learn(scheduler=access.address)
    (collection.path / "c.pem").write_text(access.certificate)
    (collection.path / "c.key").write_text(access.key)
    assert collection.learn("ssem", 4, scheduler=access.address).new_version == 1
    assert [run.state for run in collection.status().runs] == ["done", "failed", "failed"]


@pytest.fixture
def bare_scheduler(tmp_path):
    options = {
        "dashboard": False,
        "dashboard_address": "127.0.0.1:0",
        "scheduler_file": str(tmp_path / "dask.json"),
    }
    with LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=options
    ) as cluster:
        yield cluster


def test_a_worker_with_another_version_is_named(bare_scheduler, tmp_path):
    older = tmp_path / "older" / "ostend-0.0.1.dist-info"
    older.mkdir(parents=True)
    (older / "METADATA").write_text("Name: ostend\nVersion: 0.0.1\n")
    command = [sys.executable, "-m", "distributed.cli.dask_worker", bare_scheduler.scheduler_address]
    command += ["--no-nanny", "--no-dashboard", "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    with (
        running(
            command, tmp_path / "log", env=os.environ | {"PYTHONPATH": str(older.parent)}, cwd=older.parent
        ),
        connect(Cluster(str(tmp_path / "dask.json"))) as pool,
        pytest.raises(OstendError, match=rf"worker on {socket.gethostname()} has 0\.0\.1\. Install the same"),
    ):
        list(pool.map(abs, [1]))


def test_a_scheduler_that_goes_away_gets_a_clear_error(bare_scheduler, monkeypatch):
    monkeypatch.setattr("ostend.flows.cluster.CONNECT_S", 1)
    cluster = Cluster(bare_scheduler.scheduler_address)

    def items():
        yield 1
        bare_scheduler.close()

    with pytest.raises(OstendError, match="scheduler went away"), connect(cluster) as pool:
        list(pool.map(abs, items()))
    with pytest.raises(OstendError, match="cannot be reached"), ExitStack() as stack:
        stack.enter_context(connect(cluster))


def test_a_misspelt_scheduler_is_refused(tmp_path):
    with pytest.raises(OstendError, match="'slrum' is no scheduler"):
        taught(tmp_path / "c").learn(scheduler="slrum")


def test_workers_die_with_a_killed_script_that_has_no_main_guard(tmp_path):
    script, log = tmp_path / "script.py", tmp_path / "log"
    script.write_text(
        "from ostend.flows.local_workers import LocalWorkers\n"
        "with LocalWorkers(1) as workers:\n"
        "    print(*workers.pool().map(abs, [-7]), flush=True)\n"
        "    input()\n"
    )
    with running([sys.executable, script], log, stdin=subprocess.PIPE) as process:
        assert wait_until(log.read_text).strip() == "7"
        started = family(process)
        assert len(started) > 1
        process.kill()
        wait_until(lambda: not alive(started))
