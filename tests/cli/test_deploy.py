"""A team's own Prefect server."""

import json
from datetime import timedelta
from queue import SimpleQueue

import pytest
from click.testing import CliRunner

from ostend.cli import main
from ostend.settings import SETTINGS_FILE
from tests.clusters import blobs, collection_of
from tests.processes import wait_until


@pytest.fixture
def collection(tmp_path):
    return collection_of(tmp_path / "Fotos & mehr.ostend", blobs(100)[0])


@pytest.fixture
def client(prefect_server):
    from prefect import get_client

    with get_client(sync_client=True) as client:
        yield client


def deploy(collection, client, *options):
    done = CliRunner().invoke(main, ["deploy", str(collection.path), "--json", "--workers", "0", *options])
    assert done.exit_code == 0, done.output
    return {one["job"]: client.read_deployment_by_name(one["name"]) for one in json.loads(done.stdout)}


def test_deploying_again_replaces_the_schedules(collection, client):
    first = deploy(collection, client)
    assert set(first) == {"rescan", "learn", "score", "maintain", "backup"}
    assert [one.schedule.interval for one in first["rescan"].schedules] == [timedelta(minutes=10)]
    assert first["learn"].parameters == {"collection": str(collection.path), "workers": 0}

    (collection.path / SETTINGS_FILE).write_text('[schedules]\nrescan = "never"\nscore = "30 3 * * mon"')
    second = deploy(collection, client)
    assert [one.id for one in second.values()] == [one.id for one in first.values()]
    assert not second["rescan"].schedules
    assert [one.schedule.cron for one in second["score"].schedules] == ["30 3 * * mon"]


def test_a_work_pools_worker_can_load_and_run_the_flow(collection, client):
    import asyncio

    from prefect.client.schemas.actions import WorkPoolCreate
    from prefect.flow_engine import run_flow
    from prefect.flows import load_flow_from_flow_run

    refused = CliRunner().invoke(main, ["deploy", str(collection.path), "--work-pool", "lab"])
    assert "no work pool 'lab'" in refused.output
    client.create_work_pool(WorkPoolCreate(name="lab", type="process"))
    pooled = deploy(collection, client, "--work-pool", "lab")["backup"]
    assert (pooled.work_pool_name, pooled.global_concurrency_limit.limit) == ("lab", 1)
    run = client.create_flow_run_from_deployment(pooled.id)
    assert run_flow(asyncio.run(load_flow_from_flow_run(flow_run=run)), run).file.exists()
    assert deploy(collection, client)["backup"].work_pool_name is None


def test_scheduled_runs_wait_for_a_run_that_is_under_way(collection, client, monkeypatch):
    from ostend.flows.runner import Runner
    from ostend.flows.service import dispatch
    from ostend.flows.service.messages import AgentOrders

    (collection.path / SETTINGS_FILE).write_text('[schedules]\nlearn = "never"')
    monkeypatch.setattr(dispatch, "LIFE_S", 2)
    with dispatch.Dispatcher(AgentOrders(collection.path, None, None, 0, ()), print) as dispatcher:
        with Runner().run(collection.store, "ingest"):
            dispatcher.run(SimpleQueue())
            assert [run.flow for run in collection.status().runs] == ["ingest"]
        wait_until(lambda: dispatcher.run(SimpleQueue()) or collection.status().runs[0].flow == "backup")


def test_without_a_server_it_says_so(collection):
    from prefect import settings

    with settings.temporary_settings(restore_defaults={settings.PREFECT_API_URL}):
        done = CliRunner().invoke(main, ["deploy", str(collection.path)])
    assert done.exit_code == 1
    assert "Set PREFECT_API_URL" in done.output
