"""Child processes that cannot outlive their parent, however it ends.

Each is tied to its parent by a socket, which carries their messages and which the kernel closes with either.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

GRACE_S = 10  # to end in good order
LONGEST_LOG = 10 << 20  # bytes; a longer one is emptied at the next start


class Child:
    def __init__(self, module: str, orders: Any, log: Path, sockets: Sequence[int] = ()) -> None:
        """`orders` may hold secrets: they go over the line, as anyone can read a command line."""
        self.line, theirs = multiprocessing.Pipe()
        self._log = log
        with theirs, log.open("ab") as output:
            if output.tell() > LONGEST_LOG:
                output.truncate(0)
            self._log_start = log.stat().st_size
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=(theirs.fileno(), *sockets),
                start_new_session=True,  # Ctrl-C reaches the parent alone, which ends things in order
            )
        self.send(orders)

    def send(self, message: Any) -> None:
        with suppress(OSError):  # `receive` tells of its end
            self.line.send(message)

    def receive(self) -> Any:
        """Waits for its next message. None once it has ended."""
        try:
            return self.line.recv()
        except (EOFError, OSError):
            return None

    def last_words(self) -> str:
        """Why it ended, as far as can be told."""
        self.stop()
        if self._process.returncode < 0:
            return f"it was ended by {signal.Signals(-self._process.returncode).name}"
        lines = self._log.read_bytes()[self._log_start :].decode(errors="replace").strip().splitlines()
        return next((line for line in reversed(lines) if "Error" in line), "it ended")[:500]

    def stop(self) -> None:
        """Ends it, and whatever it has started."""
        if self._process.returncode is not None:
            return
        self.send(None)
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE_S)
        finally:
            with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a dead group
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


class Parent:
    """The child's end of the line."""

    def __init__(self) -> None:
        self._line = Connection(int(sys.argv[1]))
        os.set_inheritable(self._line.fileno(), False)
        self.orders = self._line.recv()

    def send(self, message: Any) -> None:
        with suppress(OSError):
            self._line.send(message)

    def listen(self, stop: Callable[[], object], take: Callable[[Any], object] = lambda _: None) -> None:
        """In a thread: hands each message to `take`, and calls `stop` when told to, or when orphaned."""

        def attend() -> None:
            with suppress(EOFError, OSError):
                while (message := self._line.recv()) is not None:
                    take(message)
            stop()
            threading.Event().wait(GRACE_S)
            os.killpg(0, signal.SIGKILL)

        threading.Thread(target=attend, daemon=True).start()
