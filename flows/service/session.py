"""This process as a client of a Prefect server."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from prefect import get_client, settings
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

from ostend.errors import OstendError
from ostend.flows.service.embedded import bypass_proxies
from ostend.flows.service.home import PrefectAccess
from ostend.tasks.pools import RESUME

FLUSH_S = 20


@contextmanager
def prefect_session(embedded: PrefectAccess | None) -> Iterator[None]:
    """A server that Prefect's own settings name comes before the embedded one."""
    chosen: dict[Any, str] = {}
    if embedded and not team_server():
        bypass_proxies()
        chosen = {settings.PREFECT_API_URL: embedded.url, settings.PREFECT_API_AUTH_STRING: embedded.auth}
    with settings.temporary_settings(chosen), _quiet_console(), _clear_errors(own=bool(chosen)):
        with get_client(sync_client=True) as client:
            client.hello()
        try:
            yield
        finally:
            flush_reports()


def team_server() -> str | None:
    return settings.get_current_settings().api.url


def pages_link() -> str:
    current = settings.get_current_settings()
    pages = httpx.URL(current.ui_url if current.api.key and current.ui_url else current.api.url or "")
    return str(pages.copy_with(userinfo=b"")).rstrip("/").removesuffix("/api")


def flush_reports() -> None:
    """Task runs and logs go out in the background, and the server may be the next thing to end."""
    for worker in EventsWorker, APILogWorker:
        worker.drain_all(timeout=FLUSH_S)


@contextmanager
def _clear_errors(own: bool) -> Iterator[None]:
    url = httpx.URL(team_server() or "")
    try:
        yield
    except (httpx.HTTPError, RuntimeError) as error:
        cause = error if isinstance(error, httpx.HTTPError) else error.__cause__
        if not isinstance(cause, httpx.HTTPError) or cause.request.url.netloc != url.netloc:
            raise
        status = cause.response.status_code if isinstance(cause, httpx.HTTPStatusError) else None
        if own:
            trouble = f"has failed or was stopped with its `ostend serve`. {RESUME}"
        elif status in (401, 403):
            trouble = "refuses this user. Set PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
        else:
            trouble = (
                f"{f'answers with status {status}' if status else 'does not answer'}. Check PREFECT_API_URL, "
                "or unset it to use Ostend's own server."
            )
        raise OstendError(f"The Prefect server {url.copy_with(userinfo=b'')} {trouble}") from None


@contextmanager
def _quiet_console() -> Iterator[None]:
    """The run's log goes to the server alone; the terminal gets progress, and an error once."""
    handlers = [
        h for name in ("", "prefect") for h in logging.getLogger(name).handlers if h.name == "console"
    ]

    def not_from_prefect(record: logging.LogRecord) -> bool:
        return not record.name.startswith(("prefect", EventsWorker.__name__, APILogWorker.__name__))

    for handler in handlers:
        handler.addFilter(not_from_prefect)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(not_from_prefect)
