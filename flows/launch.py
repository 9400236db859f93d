"""Runs a flow from the command line: on the user's Prefect server, or on one started for the run."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from filelock import FileLock
from prefect import settings

from ostend import flows
from ostend.flows.tracking import watcher
from ostend.progress import Listener, Progress

SERVER_START_S = 300  # a new home is migrated first, perhaps on a busy machine


def launch(name: str, listener: Listener, **parameters: Any) -> Any:
    listener(Progress("Start Prefect"))
    with prefect_server(), _quiet_console():
        watching = watcher.set(listener)
        try:
            return getattr(flows, name)(**parameters)
        finally:
            watcher.reset(watching)


@contextmanager
def prefect_server() -> Iterator[None]:
    current = settings.get_current_settings()
    if current.api.url:
        yield
        return
    from prefect.server.api.server import SubprocessASGIServer

    # Whoever reaches a Prefect server can run code, and loopback has other users.
    secret = f"ostend:{secrets.token_urlsafe()}"
    guarded = {settings.PREFECT_SERVER_API_AUTH_STRING: secret, settings.PREFECT_API_AUTH_STRING: secret}
    with ExitStack() as stack:
        stack.enter_context(settings.temporary_settings(guarded))
        stack.enter_context(_quiet_console())
        server = SubprocessASGIServer()
        stack.callback(server.stop)
        current.home.mkdir(parents=True, exist_ok=True)
        with FileLock(current.home / "ostend-start.lock"):  # two first starts would race on migrations
            server.start(timeout=SERVER_START_S)
        stack.enter_context(settings.temporary_settings({settings.PREFECT_API_URL: server.api_url}))
        yield


@contextmanager
def _quiet_console() -> Iterator[None]:
    """The run's log goes to the server alone; the terminal gets progress, and an error once."""
    handlers = [
        h for name in ("", "prefect") for h in logging.getLogger(name).handlers if h.name == "console"
    ]

    def not_from_prefect(record: logging.LogRecord) -> bool:
        return not record.name.startswith("prefect")

    for handler in handlers:
        handler.addFilter(not_from_prefect)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(not_from_prefect)
