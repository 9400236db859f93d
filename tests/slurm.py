"""A real SLURM of one node, on loopback."""

import getpass
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.processes import running, wait_until
from tests.servers import free_port
from tests.shared_data import skip_outside_ci

PATH = f"{os.environ['PATH']}:/usr/sbin"
PROGRAMS = "munged", "slurmctld", "slurmd", "sbatch"


def slurm_says(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout.strip()


def queue():
    return slurm_says("squeue", "--noheader", "--format=%i").split()


def _configuration(folder):
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    settings = {
        "ClusterName": "test",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": free_port(),
        "SlurmdPort": free_port(),
        "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
        "SlurmUser": user,
        "SlurmdUser": user,
        "AuthType": "auth/munge",
        "AuthInfo": f"socket={folder}/munge.socket",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "node.pid",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "MpiDefault": "none",
        "MailProg": "/bin/true",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
        "SlurmdParameters": "config_overrides",
        "ReturnToService": 2,
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=64000",
        "PartitionName": "debug Nodes=ALL Default=YES State=UP",
    }
    return "".join(f"{name}={value}\n" for name, value in settings.items())


@pytest.fixture(scope="module")
def slurm():
    found = {name: shutil.which(name, path=PATH) for name in PROGRAMS}
    if not all(found.values()) or os.geteuid():
        skip_outside_ci("needs root, and Debian's slurmctld, slurmd, slurm-client and munge")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # a socket's path must be short
        (folder / "slurm.conf").write_text(_configuration(folder))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", str(folder / "slurm.conf"))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        munge = [found["munged"], "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
        stack.enter_context(running(munge, folder / "munge.log"))
        wait_until((folder / "munge.socket").exists)
        for name in "slurmctld", "slurmd":
            stack.enter_context(running([found[name], "-D"], folder / f"{name}.log"))
        wait_until(lambda: slurm_says("sinfo", "--noheader", "--format=%t") == "idle")
        yield
        slurm_says("scancel", "--me")
        wait_until(lambda: not queue())
