"""The user's private folder, where a running `serve` tells their other commands how to reach it.

It is not in the collection, which others may read or write, and which is copied about.
"""

import hashlib
import json
import os
import socket
from dataclasses import asdict, dataclass, field
from pathlib import Path

import psutil


@dataclass(frozen=True)
class PrefectAccess:
    url: str  # of the API
    auth: str = field(repr=False)


@dataclass(frozen=True)
class DaskAccess:
    address: str
    workers: int
    certificate: str = field(repr=False)
    key: str = field(repr=False)


@dataclass(frozen=True)
class Served:
    prefect: PrefectAccess | None = None  # None with a team's own server
    dask: DaskAccess | None = None  # None unless it keeps workers on this machine

    def workers_for(self, count: int | None) -> DaskAccess | None:
        """Its workers, unless the run asks for another number of them."""
        return self.dask if self.dask and count in (None, self.dask.workers) else None


def private_folder() -> Path:
    folder = Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser().absolute() / "ostend"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def service_file(collection: Path, suffix: str) -> Path:
    """One for each collection and host, as the nodes of a cluster share a home."""
    identity = hashlib.sha256(os.fsencode(f"{socket.gethostname()}:{collection}")).hexdigest()
    return private_folder() / f"serve-{identity[:12]}{suffix}"


def announce(collection: Path, served: Served) -> None:
    draft = service_file(collection, ".new")
    draft.touch(0o600)
    draft.write_text(
        json.dumps({"pid": os.getpid(), "since": _since(os.getpid()), **asdict(served)}, indent=2)
    )
    draft.replace(service_file(collection, ".json"))


def find_served(collection: Path) -> Served:
    """What a `serve` that is running now has on offer."""
    try:
        found = json.loads(service_file(collection, ".json").read_text())
        if _since(found["pid"]) != found["since"]:
            return Served()
    except (OSError, ValueError, psutil.Error):
        return Served()
    prefect, dask = found["prefect"], found["dask"]
    return Served(prefect and PrefectAccess(**prefect), dask and DaskAccess(**dask))


def _since(pid: int) -> int | None:
    """Tells a process from a later one with its number. Counted from the boot, as the clock may be set."""
    process = psutil.Process(pid)
    return (
        None
        if process.status() == psutil.STATUS_ZOMBIE
        else round(process.create_time() - psutil.boot_time())
    )
