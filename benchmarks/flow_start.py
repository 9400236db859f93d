"""What a flow command costs beyond Prefect's own start.

The peer is a script with one flow of one task that does nothing, on Prefect's temporary server. Both use the
same Prefect home, migrated beforehand. Ostend's commands also start a Dask worker a core, and do a small job.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.timing import Result, print_table
from ostend import Collection

EMPTY_FLOW = "from prefect import flow, task; flow(lambda: task(lambda: None)(), name='empty')()"
LITTLE_MORE = 1.25


def costs(command: Sequence[object], prepare: Callable[[], object], runs: int) -> tuple[float, float]:
    """The least wall-clock seconds, and the least CPU seconds of all its processes."""
    taken = []
    for _ in range(runs):
        prepare()
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
        wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        taken.append((wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime))
    return min(wall for wall, _ in taken), min(cpu for _, cpu in taken)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        folder, rng = Path(scratch), np.random.default_rng(0)
        for name in "PREFECT_API_URL", "PYTHONDONTWRITEBYTECODE":
            os.environ.pop(name, None)
        os.environ["PREFECT_HOME"] = str(folder / "prefect")
        os.environ["PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"] = "300"
        (photos := folder / "photos").mkdir()

        def new_photos() -> None:
            for _ in range(20):
                Image.fromarray(rng.integers(0, 256, (64, 64, 3), np.uint8)).save(
                    photos / f"{rng.random()}.jpg"
                )

        collection = Collection.create(folder / "c", "classic")
        new_photos()
        collection.add(photos)
        keys = collection.keys()
        collection.record("simulated", keys[0], keys[1:5], keys[5:10])
        collection.learn()
        costs(["-c", EMPTY_FLOW], lambda: None, 1)
        peer = costs(["-c", EMPTY_FLOW], lambda: None, runs)
        cases = {
            "add, 20 new photos": costs(["-m", "ostend", "add", collection.path, photos], new_photos, runs),
            "score": costs(["-m", "ostend", "score", collection.path], lambda: None, runs),
        }
    print_table(
        [Result(f"ostend {case}", wall, peer[0], at_most=LITTLE_MORE) for case, (wall, _) in cases.items()]
        + [Result(f"ostend {case}: CPU, peer / measured", cpu, peer[1]) for case, (_, cpu) in cases.items()]
    )


if __name__ == "__main__":
    main()
