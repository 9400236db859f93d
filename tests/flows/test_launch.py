"""Flow commands, and flows inside a user's own."""

import os
import signal
import time

import pytest
from sqlalchemy import select

from ostend.flows.launch import exit_on_sigterm
from ostend.storage.schema.base import leases
from tests.clusters import blobs, collection_of, teach
from tests.processes import OSTEND, alive, family, member, ostend, running, wait_until


@pytest.fixture
def collection(tmp_path):
    vectors, labels = blobs(200)
    collection = collection_of(tmp_path / "c", vectors)
    teach(collection, labels, 10)
    return collection


def test_a_signal_that_arrives_in_a_finaliser_is_not_lost():
    class Unlucky:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(SystemExit, match="143"), exit_on_sigterm():
        Unlucky()
        time.sleep(60)


def test_ctrl_c_in_mid_run_leaves_no_process_and_no_lease(collection, own_prefect_home, tmp_path):
    log = tmp_path / "log"
    with running([*OSTEND, "learn", collection.path, "--workers", 1], log, env=own_prefect_home) as command:
        wait_until(lambda: collection.status().runs or command.poll() is not None)
        started = family(command)
        assert member(command, "service.server")
        os.killpg(command.pid, signal.SIGINT)  # as a terminal does
        # CPython ends by the signal itself if that arrived inside an exec(), even once it has been handled.
        assert command.wait(300) in (1, -signal.SIGINT)
        wait_until(lambda: not alive(started))
    assert log.read_text().strip() == "Aborted!"
    assert "stopped before its end" in collection.status().runs[0].error
    with collection.store.catalog.read() as connection:
        assert not connection.execute(select(leases)).all()


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143)])
def test_a_signal_during_the_start_leaves_no_process(collection, own_prefect_home, tmp_path, number, status):
    command = [*OSTEND, "learn", collection.path, "--workers", 1]
    with running(command, tmp_path / "log", env=own_prefect_home) as process:
        wait_until(lambda: member(process, "service.server") and member(process, "spawn_main"))
        started = family(process)
        process.send_signal(number)
        assert process.wait(300) == status
        wait_until(lambda: not alive(started))


def test_a_server_that_cannot_start_is_explained(collection, own_prefect_home, tmp_path):
    (tmp_path / "prefect.db").write_text("These are no database's bytes." * 100)
    done = ostend(
        "learn", collection.path, "--workers", 0, env=own_prefect_home | {"PREFECT_HOME": str(tmp_path)}
    )
    assert done.returncode == 1
    assert "Prefect's server did not start" in done.stderr
    assert "not a database" in done.stderr


def test_a_wrong_password_for_the_teams_server_is_named_and_not_shown(
    collection, prefect_server, monkeypatch
):
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", "ana:hunter2")
    done = ostend("learn", collection.path, "--workers", 0)
    assert done.returncode == 1
    assert "refuses this user" in done.stderr
    assert "hunter2" not in done.stderr
    assert "Traceback" not in done.stderr


def test_flows_run_inside_a_users_own(collection, prefect_server):
    from prefect import flow, get_client

    from ostend.flows import learn_flow, score_flow

    @flow
    def nightly(path):
        learned = learn_flow(path, method="ssem", components=[4], workers=0)
        return learned, score_flow(path, workers=0)

    learned, scores = nightly(str(collection.path))
    assert learned.live_version == 1
    assert [score.candidate for score in scores] == ["ssem-4"]
    with get_client(sync_client=True) as client:
        for run in collection.status().runs:
            tracked = client.read_flow_run(run.prefect_run)
            assert tracked.state.is_completed()
            assert tracked.parent_task_run_id
