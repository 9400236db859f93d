"""Runs a flow from the command line: on the user's Prefect server, that of `serve`, or its own."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ostend import flows
from ostend.flows.service.embedded import EmbeddedServer
from ostend.flows.service.home import find_served, private_folder
from ostend.progress import Listener, Progress
from ostend.settings import LOCAL, Cluster, read_settings

ON_WORKERS = "ingest_flow", "reencode_flow", "learn_flow", "score_flow"  # the others seldom need any
_ready: ContextVar[bool] = ContextVar("ready", default=False)


def launch(flow: str, listener: Listener, /, **parameters: Any) -> Any:
    listener(Progress("Starting"))
    with ready_for(
        flow, Path(parameters["collection"]), parameters.get("scheduler"), parameters.get("workers")
    ) as stack:
        from ostend.flows.tracking import watcher

        stack.callback(watcher.reset, watcher.set(listener))
        return getattr(flows, flow)(**parameters)


@contextmanager
def ready_for(
    flow: str, collection: Path, scheduler: str | None = None, workers: int | None = None
) -> Iterator[ExitStack]:
    """Prefect's server, Dask's workers and the imports each take seconds, and so start side by side.

    Further flows that are launched inside it share the server and the workers.
    """
    with exit_on_sigterm(), ExitStack() as stack:
        if not _ready.get():
            _start(stack, flow, collection, read_settings(collection).cluster.overridden(scheduler, workers))
            stack.callback(_ready.reset, _ready.set(True))
        yield stack


def _start(stack: ExitStack, flow: str, collection: Path, cluster: Cluster) -> None:
    served, server = find_served(collection), None
    if not served.prefect and not os.environ.get("PREFECT_API_URL"):
        server = stack.enter_context(closing(EmbeddedServer(private_folder() / "server.log")))
    wanted = flow in ON_WORKERS and cluster.scheduler == LOCAL and cluster.workers != 0
    if wanted and not served.workers_for(cluster.workers):
        from ostend.flows.local_workers import LocalWorkers, standing_workers

        workers = stack.enter_context(LocalWorkers(cluster.workers))
        stack.callback(standing_workers.reset, standing_workers.set(workers))
        workers.preload(f"ostend.flows.{flow.removesuffix('_flow')}")

    from ostend.flows.service.session import prefect_session

    getattr(flows, flow)  # imported while the server starts
    stack.enter_context(prefect_session(server.wait() if server else served.prefect))


@contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """So that leases are given back and processes ended, as at Ctrl-C. SLURM sends it at a time limit."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def leave(number: int, _frame: object) -> None:
        signal.signal(number, lambda *_: None)  # a second one must not cut the clean-up short
        sys.exit(128 + number)

    def send_again(lost: Any) -> None:
        """Python drops what is raised in a finaliser, or in Dask's callback for garbage collections."""
        number = getattr(lost.exc_value, "signal", None)  # Prefect's own error for SIGTERM has one
        if isinstance(lost.exc_value, KeyboardInterrupt):
            number = signal.SIGINT
        elif isinstance(lost.exc_value, SystemExit) and lost.exc_value.code == 128 + signal.SIGTERM:
            number = signal.SIGTERM
            signal.signal(number, leave)
        if number:
            threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), number)).start()
        else:
            hook(lost)

    before, hook = signal.signal(signal.SIGTERM, leave), sys.unraisablehook
    sys.unraisablehook = send_again
    try:
        yield
    finally:
        sys.unraisablehook = hook
        signal.signal(signal.SIGTERM, before)
