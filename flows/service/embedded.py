"""Starts and stops the embedded Prefect server. It imports no Prefect, so that both load side by side."""

import os
import secrets
import socket
from dataclasses import dataclass
from pathlib import Path

from ostend.errors import OstendError
from ostend.flows.service.children import Child
from ostend.flows.service.home import PrefectAccess

READY, NOT_NEEDED = "ready", "not needed"
START_S = 600  # a new database is migrated first, perhaps on a busy machine


@dataclass(frozen=True)
class ServerOrders:
    socket: int
    auth: str
    lasting: bool  # with schedules and pages, and not just for one run


class EmbeddedServer:
    """Its port stays bound until it is closed, so that a restart keeps the address and nobody can take it."""

    def __init__(self, log: Path, lasting: bool = False) -> None:
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._log = log
        # Whoever reaches a Prefect server can run code, and loopback has other users.
        self.access = PrefectAccess(
            f"http://127.0.0.1:{self._socket.getsockname()[1]}/api", f"ostend:{secrets.token_urlsafe()}"
        )
        self._orders = ServerOrders(self._socket.fileno(), self.access.auth, lasting)
        self.start()

    def start(self) -> None:
        self.child = Child("ostend.flows.service.server", self._orders, self._log, [self._orders.socket])

    def wait(self) -> PrefectAccess | None:
        """None where Prefect's settings name a server of the user's own."""
        answer = self.child.receive() if self.child.line.poll(START_S) else None
        if answer is None:
            raise OstendError(f"Prefect's server did not start: {self.child.last_words()}. See {self._log}.")
        return self.access if answer == READY else None

    def close(self) -> None:
        self.child.stop()
        self._socket.close()


def bypass_proxies() -> None:
    """With `http_proxy` set, as on many clusters, requests to loopback would carry the password there."""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if listed != "*" and "127.0.0.1" not in (listed or "").split(","):
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{listed},127.0.0.1" if listed else "127.0.0.1"
