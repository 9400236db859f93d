"""What must not get dearer as a collection grows."""

import itertools
import subprocess
import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.scale.searching import latency
from benchmarks.timing import Result, median_of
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
    queries = list(range(100))
    before = latency(lambda query: collection.search(str(query)), queries)
    for number, vector in enumerate(collection.vectors(map(str, range(1000)))):
        collection.add_vectors([f"single {number}"], np.array([vector]))
    collection.maintain()
    after = latency(lambda query: collection.search(str(query)), queries)
    return Result(
        "Search after 1,000 additions and compaction; before", after, before, at_most=1.1, unit="ms"
    )
