"""Running `ostend` as a user does, and watching the processes that it starts."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

OSTEND = [sys.executable, "-m", "ostend"]
PATIENCE_S = 400  # only ever used up by a failure


def ostend(*arguments, **options):
    command = [*OSTEND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **options)


def wait_until(condition, what=""):
    end = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < end, f"still waiting: {what or condition.__code__}"
        time.sleep(0.2)
    return found


@contextmanager
def running(command, log, **options):
    """A `psutil.Popen` in a process group of its own. Whatever is left of it afterwards is killed."""
    with log.open("w") as output:
        process = psutil.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=_heed_ctrl_c,
            **options,
        )
    try:
        yield process
    finally:
        for member in family(process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def _heed_ctrl_c():
    """A test run that a shell has put in the background ignores it, and so would its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def family(process):
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def alive(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]


def member(process, word):
    """Its descendant whose command line holds `word`, or None."""
    for child in alive(family(process)[1:]):
        with suppress(psutil.NoSuchProcess):
            if word in " ".join(child.cmdline()):
                return child
    return None


def listening(processes):
    return {
        tuple(connection.laddr)
        for process in alive(processes)
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
