"""A collection behind `ostend serve` in a process of its own, on loopback."""

import os
import re
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Served:
    url: str  # ends in a slash
    token: str
    process: subprocess.Popen[str]

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}


@contextmanager
def served(collection: Path, *options: str) -> Iterator[Served]:
    token = secrets.token_hex(16)
    command = [
        sys.executable,
        "-m",
        "ostend",
        "serve",
        str(collection),
        "--no-background",
        "--port=0",
        *options,
    ]
    environment = os.environ | {"OSTEND_TOKEN": token}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            links = (re.search(rf"(http\S+)\?token={token}", line) for line in process.stdout or ())
            link = next(filter(None, links), None)
            if link is None:
                raise RuntimeError("The server ended without printing its link.")
            yield Served(link[1], token, process)
        finally:
            process.terminate()
