"""One `ostend serve` with its own Prefect server and workers, followed from its start to its end."""

import json
import signal
import stat
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest

from ostend import Collection
from ostend.flows.backup import has_unsaved_entries
from ostend.settings import SETTINGS_FILE
from tests.clusters import collection_of
from tests.photos import fill
from tests.processes import OSTEND, alive, family, listening, member, ostend, running, wait_until

SETTINGS = """
[schedules]
rescan = "2s"
learn = "1d"
learn_after = 3
score = "never"
backup = "3s"
retries = 1
retry_after = "1s"
"""


@dataclass
class Serving:
    process: psutil.Popen
    collection: Collection
    photos: Path
    log: Path
    environment: dict

    @property
    def record(self):
        (file,) = Path(self.environment["PREFECT_HOME"], "ostend").glob("serve-*.json")
        return file

    def prefect(self, path, body=None):
        access = json.loads(self.record.read_text())["prefect"]
        auth = tuple(access["auth"].split(":"))
        answer = httpx.post(access["url"] + path, json=body or {}, auth=auth, trust_env=False, timeout=300)
        return answer.raise_for_status().json()

    def runs(self, flow):
        return [run for run in self.collection.status().runs if run.flow == flow]

    def wait_until(self, condition):
        def met():
            assert alive([self.process]), self.log.read_text()
            return condition()

        return wait_until(met)


@pytest.fixture(scope="module")
def serving(own_prefect_home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    collection, photos = (
        Collection.create(folder / "my photos.ostend", "classic"),
        fill(folder / "photos", range(60)),
    )
    (collection.path / SETTINGS_FILE).write_text(SETTINGS)
    command = [*OSTEND, "serve", collection.path, "--add", photos, "--port", 0, "--workers", 1]
    # A proxy that nothing listens on: requests to loopback must go past it.
    environment = own_prefect_home | {"http_proxy": "http://127.0.0.1:0", "no_proxy": "", "NO_PROXY": ""}
    with running(command, folder / "log", env=environment) as process:
        started = Serving(process, collection, photos, folder / "log", environment)
        started.wait_until(lambda: collection.status().model and started.runs("backup"))
        yield started


def test_the_folder_is_taken_in_and_a_schedule_finds_a_new_file(serving):
    assert len(serving.collection) == 60
    fill(serving.photos, [60])
    serving.wait_until(lambda: len(serving.collection) == 61)


def test_new_marks_change_search_with_nobodys_help(serving):
    collection, query = serving.collection, "photos/000.jpg"
    before = collection.search(query, k=60)
    liked, disliked = [hit.key for hit in before[-8:]], [hit.key for hit in before[:12]]
    others = [hit.key for hit in before[12:-8]]
    for user, sought in enumerate([query, *liked] * 3):
        right = [key for key in (query, *liked) if key != sought]
        collection.record(f"simulated {user % 4}", sought, right, disliked + others[user % 4 :: 4])
    serving.wait_until(lambda: {hit.key for hit in collection.search(query, k=8)} == set(liked))
    assert collection.search(query).version > before.version


def test_idle_runs_start_no_process_and_leave_no_clutter(serving):
    def skipped():
        found = {
            "flows": {"name": {"any_": ["ostend-ingest"]}},
            "flow_runs": {"state": {"name": {"any_": ["Skipped"]}}},
        }
        return {run["id"] for run in serving.prefect("/flow_runs/filter", found)}

    processes, ingests, seen = family(serving.process), serving.runs("ingest")[0], set()
    serving.wait_until(lambda: seen.update(skipped()) or len(seen) >= 4)
    assert len(skipped()) <= 2
    assert set(family(serving.process)) == set(processes)
    assert serving.runs("ingest")[0] == ingests


def test_everything_is_closed_to_other_users(serving):
    processes, record = family(serving.process), json.loads(serving.record.read_text())
    assert {host for host, _ in listening(processes)} == {"127.0.0.1"}
    assert stat.S_IMODE(serving.record.stat().st_mode) == 0o600
    assert httpx.post(f"{record['prefect']['url']}/flow_runs/filter", trust_env=False).status_code == 401
    assert record["dask"]["address"].startswith("tls://")
    shown = serving.log.read_text() + str([process.cmdline() for process in processes])
    assert record["prefect"]["auth"].partition(":")[2] not in shown


def test_another_command_uses_its_server_and_workers(serving):
    log, started = serving.log.with_name("score"), set()
    with running(
        [*OSTEND, "score", serving.collection.path, "--json"], log, env=serving.environment
    ) as command:
        wait_until(lambda: started.update(family(command)) or command.poll() is not None)
    assert command.returncode == 0, log.read_text()
    assert "consistency" in log.read_text()
    assert not [process for process in started if process != command]
    mine = {"flow_runs": {"id": {"any_": [serving.runs("score")[0].prefect_run]}}}
    serving.wait_until(lambda: serving.prefect("/task_runs/filter", mine))


def test_a_failure_is_retried_and_shown_until_it_is_mended(serving):
    from ostend.storage.upkeep.backups import backup_folder

    folder = backup_folder(serving.collection.store)
    serving.wait_until(lambda: all(run.state != "running" for run in serving.collection.status().runs))
    folder.rename(folder.with_name("away"))
    folder.touch()
    serving.wait_until(lambda: "backup: failed" in serving.log.read_text())
    # The newest, since this database is a copy of one in which other tests leave failed runs.
    failed = {"flow_runs": {"state": {"type": {"any_": ["FAILED"]}}}, "sort": "START_TIME_DESC"}
    assert serving.prefect("/flow_runs/filter", failed)[0]["run_count"] == 2
    assert folder.name in next(run.error for run in serving.runs("backup") if run.state == "failed")
    folder.unlink()
    serving.wait_until(lambda: serving.runs("backup")[0].state == "done")


def test_killed_processes_are_started_again(serving):
    agent = member(serving.process, "service.agent")
    workers = family(agent)
    agent.kill()
    member(serving.process, "service.server").kill()
    fill(serving.photos, [61])
    serving.wait_until(lambda: len(serving.collection) == 62)
    assert not alive(workers)
    states = [(run.state, "SIGKILL" in (run.error or "")) for run in serving.runs("schedules")]
    assert states[0] == ("done", False)
    assert ("failed", True) in states


def test_a_second_serve_leaves_the_schedules_to_the_first(serving):
    log = serving.log.with_name("second")
    with running(
        [*OSTEND, "serve", serving.collection.path, "--port", 0], log, env=serving.environment
    ) as second:
        wait_until(lambda: "is serving" in log.read_text())
        assert "only the web app" in log.read_text()
        assert family(second) == [second]
        second.send_signal(signal.SIGINT)
        assert second.wait(300) == 0
    assert serving.record.exists()


def test_sigterm_leaves_nothing_behind(serving):
    processes, record = family(serving.process), serving.record
    serving.collection.record("last", *serving.collection.keys()[:2])
    serving.process.terminate()
    assert serving.process.wait(300) == 0
    wait_until(lambda: not alive(processes))
    assert not record.exists()
    assert not has_unsaved_entries(serving.collection.store)
    assert "Traceback" not in serving.log.read_text()


def test_stopping_backs_up_the_newest_marks(tmp_path):
    collection, log = collection_of(tmp_path / "c", np.eye(3)), tmp_path / "log"
    with running([*OSTEND, "serve", collection.path, "--port", 0, "--no-background"], log) as process:
        wait_until(lambda: "is serving" in log.read_text())
        collection.record("ana", "0", ["1"])
        process.terminate()
        assert process.wait(300) == 0
    restored = Collection.from_backup(collection.path / "backups", tmp_path / "restored")
    assert [experience.user for experience in restored.experiences()] == ["ana"]
    assert not has_unsaved_entries(collection.store)


def test_bad_settings_are_refused_at_once(tmp_path):
    collection = Collection.create(tmp_path / "c", "classic")
    (collection.path / SETTINGS_FILE).write_text('[schedules]\nscore = "0 25 * * *"')
    done = ostend("serve", collection.path, "--port", 0)
    assert done.returncode == 1
    assert "[schedules] score must be a cron line" in done.stderr
