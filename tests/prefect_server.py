"""One Prefect server for the whole test run, since each start takes many seconds."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ostend.flows.service.embedded import EmbeddedServer, bypass_proxies


@pytest.fixture(scope="session")
def embedded_prefect(tmp_path_factory):
    """The server's variables, with nothing pointed at it yet."""
    home = tmp_path_factory.mktemp("prefect")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("PREFECT_API")]:
            patch.delenv(name)
        patch.setenv("PREFECT_HOME", str(home))
        server = EmbeddedServer(home / "server.log", lasting=True)
    try:
        access = server.wait()
        bypass_proxies()
        yield {
            "PREFECT_HOME": str(home),
            "PREFECT_API_URL": access.url,
            "PREFECT_API_AUTH_STRING": access.auth,
        }
    finally:
        server.close()


@pytest.fixture
def prefect_server(embedded_prefect, monkeypatch):
    """Flows of this test, and of the commands that it starts, run on the shared server."""
    from prefect import settings

    from ostend.flows.service.session import flush_reports

    for name, value in embedded_prefect.items():
        monkeypatch.setenv(name, value)
    with settings.temporary_settings(
        {getattr(settings, name): value for name, value in embedded_prefect.items()}
    ):
        yield embedded_prefect["PREFECT_API_URL"]
        flush_reports()


@pytest.fixture(scope="module")
def own_prefect_home(embedded_prefect, tmp_path_factory):
    """The environment of a user with no server. Their database is migrated already, which saves seconds."""
    home = tmp_path_factory.mktemp("home")
    with (
        closing(sqlite3.connect(Path(embedded_prefect["PREFECT_HOME"], "prefect.db"))) as migrated,
        closing(sqlite3.connect(home / "prefect.db")) as copy,
    ):
        migrated.backup(copy)
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_API")}
    return kept | {"PREFECT_HOME": str(home)}
