"""What must not get dearer as a collection grows."""

import itertools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.timing import Result, latencies, median_of
from ostend import Collection


def costs(collection: Collection) -> dict[str, float]:
    """In milliseconds."""
    vectors, numbers = collection.vectors(map(str, range(100))), itertools.count()
    script = "import sys, ostend; ostend.Collection.open(sys.argv[1]).search('7')"
    added: list[list[str]] = []

    def add() -> None:
        added.append([f"new {next(numbers)}" for _ in vectors])
        collection.add_vectors(added[-1], vectors)

    found = {
        "Open and search in a new process": median_of(
            lambda: subprocess.run([sys.executable, "-c", script, collection.path], check=True)
        ),
        "Record an experience": median_of(lambda: collection.record("simulated", "0", ["1", "2"], ["3"]), 21),
        "Add 100 images": median_of(add, 9),
        "Remove 100 images": median_of(lambda: collection.remove(added.pop()), 9),
    }
    return {case: 1000 * seconds for case, seconds in found.items()}


def compare(large: Collection, small: Collection) -> Iterator[Result]:
    at_small = costs(small)
    for case, cost in costs(large).items():
        yield Result(f"{case}; at {len(small):,} images", cost, at_small[case], at_most=2, unit="ms")


def many_additions(collection: Collection) -> Result:
    """Beside a copy that is left as it was, so that the two can take turns."""
    untouched = shutil.copytree(
        collection.path, collection.path.with_name("untouched.ostend"), copy_function=_link_arrays
    )
    for number, vector in enumerate(collection.vectors(map(str, range(1000)))):
        collection.add_vectors([f"single {number}"], np.array([vector]))
    collection.maintain()
    with Collection.open(untouched) as before:
        found = latencies([collection.search, before.search], list(map(str, range(1000, 1200))))
    return Result("Search after 1,000 additions and compaction; before", *found, at_most=1.1, unit="ms")


def _link_arrays(source: str, target: str) -> None:
    (os.link if "/arrays/" in source else shutil.copy2)(source, target)
