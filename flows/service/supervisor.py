"""Keeps the Prefect server and the agent running for `serve`, which itself loads neither Prefect nor Dask."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress

from filelock import FileLock, Timeout

from ostend.errors import OstendError
from ostend.flows.runs import note_outcome
from ostend.flows.service.children import Child
from ostend.flows.service.embedded import EmbeddedServer
from ostend.flows.service.home import PrefectAccess, Served, announce, service_file
from ostend.flows.service.messages import AgentOrders, Ask, Busy, Ended, Ready, Said
from ostend.storage.store import Store

FLOW = "schedules"  # its name in the record of runs
LONGEST_PAUSE_S = 300


class AlreadyServed(OstendError):
    pass


class Service(ExitStack):
    """Starts in the background, and ends with all its processes when it is left."""

    def __init__(
        self,
        store: Store,
        say: Callable[[str], None],
        scheduler: str | None = None,
        workers: int | None = None,
        first: Sequence[Ask] = (),
    ) -> None:
        super().__init__()
        self.links: dict[str, str] = {}
        self.busy: str | None = "Starting the schedules"
        self._store, self._say, self._cluster, self._first = store, say, (scheduler, workers), tuple(first)
        self._ending = threading.Event()
        self._starting = threading.Lock()  # so that no process starts once the end has begun
        self._agent: Child | None = None
        try:
            self.enter_context(FileLock(service_file(store.folder, ".lock"), timeout=0))
        except Timeout:
            raise AlreadyServed("Another `ostend serve` runs this collection's schedules.") from None
        self._log = service_file(store.folder, ".log")
        self._log.write_bytes(b"")
        self._server = None if os.environ.get("PREFECT_API_URL") else EmbeddedServer(self._log, lasting=True)
        self.callback(self._end)
        if self._server:
            threading.Thread(target=self._keep_server, args=(self._server,), daemon=True).start()
        threading.Thread(target=self._keep_agent, daemon=True).start()

    def ask(self, ask: Ask) -> None:
        with self._starting:
            if self._agent:
                self._agent.send(ask)
            elif ask not in self._first:
                self._first += (ask,)

    def _keep_server(self, server: EmbeddedServer) -> None:
        for again in self._attempts():
            with self._starting:
                if again and not self._ending.is_set():
                    server.start()
            try:
                if server.wait() is None:  # Prefect's profile names another, which the agent will find too
                    return
                if self.links:
                    self._note(None)
                server.child.receive()
                self._note(f"Prefect's server stopped: {server.child.last_words()}.")
            except OstendError as error:
                self._note(str(error))

    def _keep_agent(self) -> None:
        access = self._server.access if self._server else None
        for _ in self._attempts():
            with self._starting:
                if self._ending.is_set():
                    return
                orders = AgentOrders(self._store.folder, access, *self._cluster, self._first)
                agent = self._agent = Child("ostend.flows.service.agent", orders, self._log)
            ended = self._follow(agent, access)
            words = agent.last_words()
            with self._starting:
                self._agent, self.links, self.busy = None, {}, None
                self._announce(Served(access))
            self._note(ended.error if ended else f"The background work stopped: {words}. See {self._log}.")

    def _follow(self, agent: Child, access: PrefectAccess | None) -> Ended | None:
        while True:
            match message := agent.receive():
                case Ready():
                    self._first, self.links, self.busy = (), message.links, None
                    with self._starting:
                        self._announce(Served(access, message.dask))
                    self._note(None)
                    self._say(self._greeting(access))
                case Busy():
                    self.busy = message.line
                case Said():
                    self._say(message.line)
                case _:
                    return message

    def _greeting(self, access: PrefectAccess | None) -> str:
        pages = self.links["Prefect"]
        own = access and access.url.startswith(f"{pages}/")
        password = f' (its password is "auth" in {service_file(self._store.folder, ".json")})' if own else ""
        return f"Schedules are running. Prefect's pages: {pages}{password}"

    def _announce(self, served: Served) -> None:
        if not self._ending.is_set():
            with suppress(OSError):  # other commands then start their own
                announce(self._store.folder, served)

    def _attempts(self) -> Iterator[int]:
        """Pauses ever longer between them, unless the last one ran for long."""
        number, pause = 0, 0.5
        while True:
            begun = time.monotonic()
            yield number
            number += 1
            pause = 1 if time.monotonic() - begun > LONGEST_PAUSE_S else min(2 * pause, LONGEST_PAUSE_S)
            if self._ending.wait(pause):
                return

    def _note(self, error: str | None) -> None:
        if self._ending.is_set():
            return
        if error:
            self._say(f"{error} It will be started again.")
        with suppress(OstendError), self._store.catalog.write() as connection:
            note_outcome(connection, FLOW, error)

    def _end(self) -> None:
        with self._starting:
            self._ending.set()
            agent = self._agent
            service_file(self._store.folder, ".json").unlink(missing_ok=True)
        with ExitStack() as stack:  # each of them, even at a second Ctrl-C
            if self._server:
                stack.callback(self._server.close)
            if agent:
                agent.stop()
