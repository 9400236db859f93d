"""Whole commands, each in a new process."""

import subprocess
import sys
from pathlib import Path

from benchmarks.features.costs import Cost, Costs, once
from ostend import Collection


def costs(c: Collection, _scratch: Path) -> Costs:
    (largest, *_), path = c.concepts(typical=1), str(c.path)
    concept, key = f"id:{largest.id}", largest.typical[0]
    yield "`--help`", _run("--help")
    yield "`status`", _run("status", path)
    yield "`search`", _run("search", path, key)
    yield "`search --where`", _run("search", path, key, "--where", "site = 7")
    yield "`concepts`", _run("concepts", path)
    yield "`concept rule`", _run("concept", "rule", path, concept, key)
    yield "`concept show -n 20`", _run("concept", "show", path, concept, "--borderline", "-n", "20")
    yield "`review contested -n 20`", _run("review", "contested", path, "-n", "20")
    yield "`remove`", _run("remove", path, key)


def _run(*arguments: str) -> Cost:
    command = [sys.executable, "-m", "ostend", *arguments]
    return once(lambda: subprocess.run(command, check=True, capture_output=True))
