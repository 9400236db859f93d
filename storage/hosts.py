"""Keeps a second host away from a SQLite catalog on a shared disk.

SQLite's write-ahead log lives in shared memory, so two hosts at once would corrupt it, and not every
cluster file system has locks that reach across hosts. Each open catalog therefore keeps a marker file
fresh, and a process that finds another host's fresh marker stays out. One host after another is safe.
"""

import socket
import threading
import time
import uuid
import weakref
from contextlib import suppress
from pathlib import Path

from ostend.errors import OstendError

MARKERS = ".open"
FRESH_S = 90


class HostClaim:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._marker = folder / MARKERS / uuid.uuid4().hex
        self._renewed = 0.0
        self._lock = threading.Lock()
        self._released = threading.Event()
        weakref.finalize(self, _let_go, self._marker, self._released)

    def confirm(self) -> None:
        """Before each transaction. It costs nothing unless the claim is new, or the process has slept."""
        if time.time() - self._renewed > FRESH_S / 2:
            with self._lock:
                first = not self._renewed
                self._renew()
                if first:
                    self._released = threading.Event()
                    threading.Thread(
                        target=_keep_fresh, args=(weakref.ref(self), self._released), daemon=True
                    ).start()

    def release(self) -> None:
        with self._lock:
            self._renewed = 0.0
            _let_go(self._marker, self._released)

    def _renew(self) -> None:
        """Ours is written before the others are read, so two that come at once cannot both miss."""
        markers = self._marker.parent
        markers.mkdir(exist_ok=True)
        # All is in the name, so that a full disk still takes it. The inode tells a copied marker.
        here = f"{markers.stat().st_ino} {socket.gethostname()}"
        own = self._marker.with_name(f"{self._marker.name} {here}")
        own.touch()
        now = own.stat().st_mtime  # the file server's clock, as for the others
        for other in markers.glob("* * *"):
            with suppress(FileNotFoundError, PermissionError):
                name, inode, host = other.name.split(" ", 2)
                renamed = name == self._marker.name and other != own  # a laptop's name follows its network
                if renamed or now - other.stat().st_mtime > FRESH_S or inode != here.split()[0]:
                    other.unlink()
                elif host != socket.gethostname():
                    own.unlink()
                    raise OstendError(
                        f"{self._folder} is open on the host {host}, and SQLite is safe on only one host at "
                        f"a time. Close it there (after a crash, wait {FRESH_S} s), or move the catalog to "
                        "PostgreSQL: docs/storage.md has a recipe that needs no root."
                    )
        self._renewed = time.time()


def _keep_fresh(claim: "weakref.ref[HostClaim]", released: threading.Event) -> None:
    while not released.wait(FRESH_S / 6) and (alive := claim()):
        with suppress(OSError, OstendError), alive._lock:  # the next transaction will raise it
            if not released.is_set():
                alive._renew()
        del alive


def _let_go(marker: Path, released: threading.Event) -> None:
    released.set()
    for own in marker.parent.glob(f"{marker.name} *"):
        own.unlink(missing_ok=True)
