"""Real servers on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import time
import urllib.request
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest
from obstore.store import S3Store

from tests.shared_data import skip_outside_ci


@dataclass(frozen=True)
class Minio:
    endpoint: str
    user: str
    password: str
    data: Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    if not shutil.which("minio"):
        skip_outside_ci("needs the program `minio`: conda-forge has it as minio-server")
    home, address = tmp_path_factory.mktemp("minio"), f"127.0.0.1:{free_port()}"
    server = Minio(f"http://{address}", "ostend", secrets.token_hex(16), home / "data")
    settings = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "MINIO_ROOT_USER": server.user,
        "MINIO_ROOT_PASSWORD": server.password,
        **dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off"),
    }
    command = ["minio", "server", "--quiet", "--address", address, server.data]
    with subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL) as process:
        try:
            _wait_until_ready(process, f"{server.endpoint}/minio/health/cluster")
            yield server
        finally:
            process.kill()


def _wait_until_ready(process, url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while process.poll() is None:
        try:
            return direct.open(url).close()
        except OSError:
            time.sleep(0.1)
    pytest.fail(f"the server ended with status {process.returncode}")


@pytest.fixture
def bucket(minio, monkeypatch):
    """A new `S3Store`, with the AWS_ variables leading to it. `.config["bucket"]` is its name."""
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    settings = {
        "AWS_ENDPOINT_URL": minio.endpoint,
        "AWS_ACCESS_KEY_ID": minio.user,
        "AWS_SECRET_ACCESS_KEY": minio.password,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_METADATA_ENDPOINT": minio.endpoint,  # obstore ignores the line above
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    name = f"test-{uuid.uuid4().hex[:12]}"
    (minio.data / name).mkdir()  # On a single drive a folder is a bucket, and obstore cannot make one.
    return S3Store(name, client_options={"allow_http": True})
