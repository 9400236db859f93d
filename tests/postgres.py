"""A real PostgreSQL server on loopback."""

import os
import secrets
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest

from tests.servers import free_port
from tests.shared_data import skip_outside_ci


@dataclass(frozen=True)
class Postgres:
    programs: Path
    home: Path
    port: int
    password: str

    def url(self, database="postgres"):
        return f"postgresql://ostend:{self.password}@127.0.0.1:{self.port}/{database}"

    def run(self, program, *arguments):
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        command = [self.programs / program, "-D", self.home / "data", *arguments]
        subprocess.run(command, check=True, user=user, cwd=self.home, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.home}"
        self.run("pg_ctl", "start", "-w", "-l", self.home / "log", "-o", options)

    def crash(self):
        self.run("pg_ctl", "stop", "-m", "immediate")

    @contextmanager
    def gone(self):
        self.crash()
        try:
            yield
        finally:
            self.start()

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@pytest.fixture(scope="session")
def postgres():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        skip_outside_ci("needs PostgreSQL's server programs")
    with tempfile.TemporaryDirectory() as home:
        server = Postgres(Path(initdb).resolve().parent, Path(home), free_port(), secrets.token_hex(12))
        (server.home / "password").write_text(server.password)
        if os.geteuid() == 0:
            shutil.chown(home, "postgres")
        server.run(
            "initdb", "-U", "ostend", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"
        )
        server.start()
        yield server
        server.crash()


@pytest.fixture
def remote(postgres, bucket, tmp_path, monkeypatch):
    """A function that gives the URLs for one more collection on PostgreSQL and S3."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return lambda: {
        "catalog_url": postgres.new_database(),
        "arrays_url": f"s3://{bucket.config['bucket']}/arrays",
    }


@pytest.fixture(params=["sqlite and disk", "postgresql and s3"])
def urls(request):
    """The same, for a test that runs on both kinds of storage."""
    return request.getfixturevalue("remote") if "s3" in request.param else dict
