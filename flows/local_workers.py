"""Dask workers on this machine: on loopback and behind TLS, as whoever reaches them can run code."""

import logging
import os
import secrets
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from typing import Any
from unittest.mock import patch

import dask
from distributed import Client, LocalCluster, Security, Status
from distributed.system import MEMORY_LIMIT
from tornado.web import ErrorHandler

from ostend.errors import OstendError
from ostend.flows.service.home import DaskAccess
from ostend.tasks.pools import OnDask, cores

BYTES_A_WORKER = 1 << 30
ONE_BLAS_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
ONE_NUMBA_THREAD = {"NUMBA_NUM_THREADS": "1"}

# Results skip the scheduler, whose time is taken from the workers' cores.
ON_THIS_MACHINE: dict[str, Any] = {"set_as_default": False, "direct_to_workers": True}

# For every cluster that Ostend starts.
DASK_SETTINGS: dict[str, Any] = {
    # Dask's pages ask for no password.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Workers hold no results to spill, so one that paused would never go on; and mapped files count as used.
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.terminate": False,
    "distributed.worker.profile.enabled": False,
    "distributed.deploy.lost-worker-timeout": "10m",  # a nanny needs time to replace its worker
    "distributed.admin.large-graph-warning-threshold": "1GB",
    # Idle workers wait for days.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "2s",
}


class LocalWorkers(ExitStack):
    """They start in the background, and end when it is left or when this process dies."""

    def __init__(self, count: int | None = None, pages: bool = False) -> None:
        super().__init__()
        self.count = count or max(1, min(cores(), MEMORY_LIMIT // BYTES_A_WORKER))
        self._security = Security.temporary()
        self._secret_path = f"/{secrets.token_urlsafe(24)}/"
        with ExitStack() as stack:
            with _deaf_to_ctrl_c():
                self._cluster: Any = self._start(stack, pages)
            self._client = stack.enter_context(Client(self._cluster, **ON_THIS_MACHINE))
            self.push(stack.pop_all())
        self.callback(self._kill_workers)

    @property
    def access(self) -> DaskAccess:
        security = self._security
        return DaskAccess(
            self._cluster.scheduler_address, self.count, security.tls_ca_file, security.tls_client_key
        )

    @property
    def link(self) -> str:
        return f"http://127.0.0.1:{self._cluster.scheduler.http_server.port}{self._secret_path}status"

    def preload(self, module: str) -> None:
        """Has each worker import it as soon as it is up, while the run still waits for Prefect."""
        self._imports = [
            self._client.submit(_load, module, workers=[name], pure=False)
            for name in self._cluster.worker_spec
        ]

    def pool(self) -> OnDask:
        try:
            self._cluster.sync(lambda: self._cluster)  # awaiting a cluster waits for its workers
        except (OSError, RuntimeError) as error:
            raise OstendError(
                f"Dask's workers did not start: {error.__cause__ or error}. "
                "With workers=0 (--workers 0) a run needs none."
            ) from error
        return OnDask(self._client, self.count)

    def _kill_workers(self) -> None:
        """They hold nothing that is still wanted, and asking them to end takes seconds."""
        for nanny in list(self._cluster.workers.values()):
            if nanny.status == Status.running and nanny.pid:
                nanny.close_gracefully()  # so that it starts no other
                with suppress(ProcessLookupError):
                    os.kill(nanny.pid, signal.SIGKILL)

    def _start(self, stack: ExitStack, pages: bool) -> LocalCluster:
        # A spawned process runs its parent's script again, unless that module's name is "__main__" itself.
        # Workers need nothing from it, and so the user's script needs no guard.
        stack.enter_context(
            patch.object(sys.modules["__main__"], "__spec__", ModuleSpec("__main__", None), create=True)
        )
        stack.enter_context(patch.dict(os.environ))  # the nannies write their workers' variables into ours
        settings: dict[str, Any] = {"distributed.nanny.pre-spawn-environ": ONE_BLAS_THREAD}
        if pages:
            settings["distributed.scheduler.http.routes"] = [
                "distributed.http.scheduler.info",
                "distributed.http.statics",
            ]
        stack.enter_context(quiet_dask(settings))
        cluster: Any = LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            memory_limit=0,
            env=ONE_NUMBA_THREAD,
            host="127.0.0.1",
            protocol="tls",
            security=self._security,
            dashboard_address=None,
            scheduler_kwargs={
                "dashboard": pages,
                "dashboard_address": "127.0.0.1:0",
                "http_prefix": self._secret_path,
            },
            silence_logs=logging.CRITICAL,
        )
        stack.enter_context(cluster)
        _answer_only_under(self._secret_path, cluster.scheduler.http_application)
        cluster.scale(self.count)
        return cluster


# Whoever has started workers ahead of a run leaves them here for it.
standing_workers: ContextVar[LocalWorkers | None] = ContextVar("standing_workers", default=None)


@contextmanager
def quiet_dask(settings: dict[str, Any]) -> Iterator[None]:
    """For a cluster of Ostend's own, whose failures reach the user as errors and not as pages of log."""
    with dask.config.set(DASK_SETTINGS | settings), ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "tornado", "tornado.application")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Threads made here, and the workers that they spawn, inherit it. Each would print a traceback."""
    resource_tracker.ensure_running()  # its start would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _answer_only_under(secret_path: str, application: Any) -> None:
    """The path is the pages' password, which the root's redirect and the site map would give away."""
    find_handler = application.find_handler

    def guarded(request: Any, **rest: Any) -> Any:
        if secrets.compare_digest(request.path[: len(secret_path)].encode(), secret_path.encode()):
            return find_handler(request, **rest)
        return application.get_handler_delegate(request, ErrorHandler, {"status_code": 404})

    application.find_handler = guarded


def _load(module: str) -> None:
    import_module(module)
