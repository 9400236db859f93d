"""All works in a network namespace with only loopback, and the kernel sees nothing try to leave."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ostend import Collection, OstendError
from ostend.encoders import fetch_weights, spec_for
from ostend.privacy import QUIET
from tests.photos import fill
from tests.processes import OSTEND, PATIENCE_S, alive, family, running, wait_until
from tests.shared_data import skip_outside_ci

NAMESPACE = ["unshare", "--map-root-user", "--net"]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="network namespaces are Linux's")


def attempts_to_leave(pid):
    """Packets and connections with no route, and name look-ups that went to a resolver on loopback."""
    rows = [line.split() for line in Path(f"/proc/{pid}/net/snmp").read_text().splitlines()]
    pairs = zip(rows[::2], rows[1::2], strict=True)
    counts = {
        names[0] + name: value for names, values in pairs for name, value in zip(names, values, strict=True)
    }
    if (ipv6 := Path(f"/proc/{pid}/net/snmp6")).exists():
        counts |= dict(line.split() for line in ipv6.read_text().splitlines())
    return sum(
        int(counts.get(name, 0))
        for name in ("Ip:OutNoRoutes", "Udp:NoPorts", "Ip6OutNoRoutes", "Udp6NoPorts")
    )


@pytest.fixture
def namespace():
    if (
        not (shutil.which("unshare") and shutil.which("ip"))
        or subprocess.run([*NAMESPACE, "true"]).returncode
    ):
        skip_outside_ci("needs `unshare`, `ip` and the right to make a network namespace")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*NAMESPACE, "sh", "-c", "echo; read end"], **pipes) as holder:
        holder.stdout.readline()
        yield holder.pid, ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]


def test_with_cached_weights_nothing_tries_to_leave_and_sigkill_leaves_no_process(
    namespace, own_prefect_home, tmp_path
):
    try:
        fetch_weights(spec_for("dinov2"))
    except OstendError as error:
        skip_outside_ci(str(error))
    pid, inside = namespace
    # While loopback is down even it has no route, which shows that the count sees an attempt.
    probe = "import socket; socket.socket().connect_ex(('127.0.0.1', 0))"
    subprocess.run([*inside, sys.executable, "-c", probe], check=True)
    assert attempts_to_leave(pid) == 1
    subprocess.run([*inside, "ip", "link", "set", "lo", "up"], check=True)

    # Neither this machine's proxies nor the test run's own switches may do Ostend's work for it.
    given = {n: v for n, v in own_prefect_home.items() if n not in QUIET and not n.lower().endswith("_proxy")}
    path, photos, log = tmp_path / "c", fill(tmp_path / "photos", range(8)), tmp_path / "log"
    with running([*inside, *OSTEND, "serve", path, "--add", photos, "--workers", 1], log, env=given) as serve:
        wait_until(lambda: "backup: " in log.read_text() or serve.poll() is not None)
        assert {(run.flow, run.state) for run in Collection.open(path).status().runs} >= {
            ("ingest", "done"),
            ("learn", "done"),
            ("backup", "done"),
        }
        for command in ["score", path], ["search", path, photos / "003.jpg"]:
            done = subprocess.run(
                [*inside, *OSTEND, *command, "--json"],
                env=given,
                capture_output=True,
                check=True,
                timeout=PATIENCE_S,
            )
        assert json.loads(done.stdout)[0]["key"] == "photos/003.jpg"
        started = family(serve)
        serve.kill()
        wait_until(lambda: not alive(started))
    assert attempts_to_leave(pid) == 1
