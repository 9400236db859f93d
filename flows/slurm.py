"""Dask workers as SLURM jobs, for the length of one run."""

import logging
import shlex
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
from dask_jobqueue import SLURMCluster
from distributed import Client, Scheduler, SchedulerPlugin, Security

from ostend.errors import OstendError
from ostend.flows.local_workers import DASK_SETTINGS, ONE_BLAS_THREAD, ONE_NUMBA_THREAD, quiet_dask
from ostend.flows.service.home import private_folder
from ostend.settings import read_settings
from ostend.tasks.pools import OnDask

WORKERS = 4
DEFAULTS = {"cores": 1, "memory": "4GB", "walltime": "04:00:00"}
ASK_SLURM_EVERY_S = 10
KEEP_LOGS_S = 7 * 86400
log = logging.getLogger(__name__)


@contextmanager
def slurm_workers(count: int | None, collection: Path | None) -> Iterator[OnDask]:
    if not shutil.which("sbatch"):
        raise OstendError(
            "This machine has no `sbatch`. Run it on a SLURM login node, or choose the scheduler local."
        )
    count = count or WORKERS
    options = _options(dict(read_settings(collection).slurm) if collection else {})
    with quiet_dask({}), ExitStack() as stack:
        try:
            cluster = SLURMCluster(**options)
            stack.callback(_close, cluster)
            client = stack.enter_context(Client(cluster, set_as_default=False))
        except (TypeError, ValueError, OSError, RuntimeError) as error:
            raise OstendError(f"The [slurm] settings cannot be used: {error.__cause__ or error}") from error
        jobs = Jobs(cluster, count, options)
        jobs.submit()
        yield OnDask(client, count, jobs.watch)


def _close(cluster: SLURMCluster) -> None:
    with suppress(AssertionError):  # its last check, which a job that SLURM refused does not pass
        cluster.close()


class Arrivals(SchedulerPlugin):
    count = 0

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self.count += 1


class Jobs:
    """Replaces the jobs that reach their time limit, and tells when none can start."""

    def __init__(self, cluster: Any, count: int, options: dict[str, Any]) -> None:
        self._cluster, self._count = cluster, count
        self._logs, self._workers_a_job = options["log_directory"], options["processes"]
        self._joined = Arrivals()
        cluster.scheduler.add_plugin(self._joined)
        self._asked = time.monotonic()
        self._joined_at_submission = 0
        self._said_so = False

    def submit(self) -> None:
        self._joined_at_submission = self._joined.count
        try:
            self._cluster.sync(self._submit)
        except RuntimeError as error:
            reason = " ".join(str(error).rpartition("stderr:")[2].split())
            raise OstendError(
                f"SLURM refused a worker's job: {reason}. See [slurm] in settings.toml."
            ) from error

    def watch(self) -> None:
        connected = len(self._cluster.scheduler.workers)
        if connected >= self._count or time.monotonic() - self._asked < ASK_SLURM_EVERY_S:
            return
        self._asked = time.monotonic()
        listed = subprocess.run(
            ["squeue", "--me", "--noheader", "--format=%i"], capture_output=True, text=True
        )
        if listed.returncode:  # a busy controller; it is asked again
            return
        jobs = {name: job.job_id for name, job in dict(self._cluster.workers).items()}
        ended = [name for name, job in jobs.items() if job not in listed.stdout.split()]
        if self._joined.count > self._joined_at_submission:
            for name in ended:
                self._cluster.workers.pop(name, None)
                self._cluster.worker_spec.pop(name, None)
            if self._lacks_jobs():
                self.submit()
        elif len(ended) == len(jobs):
            raise OstendError(
                f"The SLURM jobs ended before a worker could join. Their output is in {self._logs}."
            )
        if not connected and not self._said_so:
            self._said_so = True
            log.warning("Waiting for SLURM to start the jobs %s.", ", ".join(jobs.values()))

    async def _submit(self) -> None:
        """One at a time: if SLURM refused one of several, the cluster would lose track of the others."""
        while self._lacks_jobs():
            self._cluster.scale(jobs=len(self._cluster.worker_spec) + 1)
            await self._cluster

    def _lacks_jobs(self) -> bool:
        return bool(len(self._cluster.worker_spec) * self._workers_a_job < self._count)


def _options(chosen: dict[str, Any]) -> dict[str, Any]:
    """The collection's settings come first, then the site's jobqueue configuration, then the defaults."""
    site = dask.config.get("jobqueue.slurm")

    def given(name: str) -> Any:
        return chosen.get(name, site.get(name.replace("_", "-")))

    options = {name: given(name) or default for name, default in DEFAULTS.items()}
    environment = (
        ONE_BLAS_THREAD
        | ONE_NUMBA_THREAD
        | {
            "DASK_" + name.upper().replace(".", "__").replace("-", "_"): repr(value)
            for name, value in DASK_SETTINGS.items()
        }
    )
    exports = [f"export {name}={shlex.quote(value)}" for name, value in environment.items()]
    # Compute nodes must reach the scheduler, so it alone leaves loopback. TLS keeps others out.
    listening = {} if given("interface") else {"host": socket.gethostname()}
    pages = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    defaults = {"processes": options["cores"], "job_name": "ostend", "log_directory": str(_log_folder())}
    return (
        defaults
        | chosen
        | options
        | {
            "job_script_prologue": [*exports, *_listed(given("job_script_prologue"))],
            "worker_extra_args": [
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
                *_listed(given("worker_extra_args")),
            ],
            "scheduler_options": listening | (given("scheduler_options") or {}) | pages,
            "shared_temp_directory": given("shared_temp_directory") or str(private_folder()),
            "security": Security.temporary(),
            "protocol": "tls://",
            "silence_logs": logging.CRITICAL,
        }
    )


def _listed(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []


def _log_folder() -> Path:
    folder = private_folder() / "slurm"
    for old in folder.glob("*"):
        if time.time() - old.stat().st_mtime > KEEP_LOGS_S:
            old.unlink(missing_ok=True)
    return folder
