import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import select

from ostend import Collection, OstendError
from ostend.flows.cluster import connect
from ostend.settings import SETTINGS_FILE, SLURM, Cluster
from ostend.storage.schema.base import leases
from tests.photos import fill
from tests.processes import wait_until
from tests.slurm import queue, slurm, slurm_says  # noqa: F401

SCRIPT = Path(__file__).parents[2] / "examples" / "ostend.sbatch"
pytestmark = pytest.mark.usefixtures("slurm")


@pytest.fixture(autouse=True)
def private(monkeypatch, tmp_path):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("ostend.flows.slurm.ASK_SLURM_EVERY_S", 0)
    monkeypatch.setattr("ostend.tasks.pools.WATCH_EVERY_S", 0.5)


def on_slurm(folder, more=""):
    with (folder / SETTINGS_FILE).open("a") as settings:  # [slurm] is its last section
        settings.write(f'interface = "lo"\n{more}')
    return folder


def marked(collection):
    keys = sorted(collection.keys())
    for first in range(0, 20, 2):
        collection.record(
            "simulated", keys[first], keys[first + 2 : first + 10 : 2], keys[first + 1 : first + 9 : 2]
        )
    return collection


def test_the_full_loop_on_slurm_postgresql_and_s3_gives_the_embedded_result(tmp_path, remote):
    photos, results = fill(tmp_path / "photos", range(40)), []
    ways = ("embedded", {}, {"workers": 0}), ("spread", remote(), {"scheduler": SLURM, "workers": 1})
    for name, urls, where in ways:
        collection = Collection.create(tmp_path / name, "classic", **urls)
        on_slurm(collection.path)
        collection.add(photos, **where)
        marked(collection).learn("ssem", 3, **where)
        scores = [score.consistency for score in collection.score(**where)]
        results.append(
            (collection.vectors(), scores, [hit.key for hit in collection.search("photos/000.jpg")])
        )
    np.testing.assert_equal(*results)
    assert len(list((tmp_path / "home" / "ostend" / "slurm").glob("*.err"))) == 3
    wait_until(lambda: not queue())


def test_a_workers_job_that_is_cut_off_is_replaced(tmp_path):
    def job(_):
        return os.environ["SLURM_JOB_ID"]

    (tmp_path / SETTINGS_FILE).write_text("[slurm]\n")
    with connect(Cluster(SLURM, 1), on_slurm(tmp_path)) as pool:
        (first,) = pool.map(job, [0])
        assert pool.client.scheduler.address.startswith("tls://127.0.0.1")
        assert "PRIVATE KEY" not in slurm_says("scontrol", "write", "batch_script", first, "-")
        slurm_says("scancel", first)
        wait_until(lambda: not queue())
        assert list(pool.map(job, [0])) != [first]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('queue = "nowhere"', "refused a worker's job: .*[Ii]nvalid partition"),
        ('python = "/bin/false"', "ended before a worker could join. Their output is in"),
        ("memmory = 3", r"\[slurm\] settings cannot be used: .*memmory"),
    ],
)
def test_jobs_that_cannot_start_get_a_clear_error(tmp_path, setting, message):
    (tmp_path / SETTINGS_FILE).write_text("[slurm]\n")
    with (
        pytest.raises(OstendError, match=message),
        connect(Cluster(SLURM, 1), on_slurm(tmp_path, setting)) as pool,
    ):
        list(pool.map(abs, [1]))


def test_the_batch_script_resumes_after_its_time_limit(tmp_path, prefect_server, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    collection, photos = Collection.create(tmp_path / "c", "classic"), fill(tmp_path / "photos", range(20))
    collection.add(photos)
    fill(photos, range(20, 1500))
    output = tmp_path / "output"

    def held():
        with collection.store.catalog.read() as connection:
            return set(connection.scalars(select(leases.c.name)))

    def state():
        return slurm_says("squeue", "--noheader", "--states=all", "--format=%T", "--jobs", job)

    options = "--parsable", "--cpus-per-task=1", f"--output={output}", f"--error={tmp_path / 'errors'}"
    job = slurm_says("sbatch", *options, SCRIPT, collection.path, photos)
    wait_until(lambda: collection.status().runs[0].state == "running")
    assert "ingest" in held()
    slurm_says("scancel", "--batch", "--signal=USR1", job)  # what SLURM sends as the limit nears
    wait_until(lambda: state() == "PENDING")
    assert not held()
    assert "stopped before its end" in collection.status().runs[0].error

    # Not at once: SLURM fails a job that starts again right after its requeue.
    slurm_says("scontrol", "update", f"JobId={job}", "StartTime=now+3")
    wait_until(lambda: state() in ("COMPLETED", "FAILED"))
    assert state() == "COMPLETED", (tmp_path / "errors").read_text()
    assert len(collection) == 1500
    assert collection.status().model.version == 1
    assert json.JSONDecoder().raw_decode(output.read_text())[0]["skipped"] == []
