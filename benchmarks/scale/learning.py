"""Learning on Dask workers: time, memory, traffic and what it does for the first page."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import faiss
import numpy as np
import psutil

from benchmarks.scale.blends import Blends
from benchmarks.timing import Result
from ostend import Collection
from ostend.evaluation.users import PAGE

SITES = 100  # a filter on one keeps 1% of the rows


def fill(path: Path, blends: Blends, index: faiss.Index, experiences: int) -> Collection:
    """A collection with the vectors, a column to filter on, and a log that it has not learned yet."""
    collection = Collection.create(path, "vectors", "cosine")
    collection.add_vectors(map(str, range(len(blends.vectors))), blends.vectors)
    table = path.with_suffix(".csv")
    table.write_text("key,site\n" + "".join(f"{row},{row % SITES}\n" for row in range(len(blends.vectors))))
    collection.import_metadata(table)
    collection.import_feedback(blends.write_log(index, experiences, 0, path.with_suffix(".jsonl")))
    return collection


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: (
        float  # the peak of driver and workers together, without mapped files, which the system can drop
    )


def learn_apart(path: Path) -> Cost:
    """In a process of its own, so that the benchmark's vectors do not count as its memory."""
    script = "import sys, ostend; ostend.Collection.open(sys.argv[1]).learn()"
    start, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, "-c", script, path]) as driver:
        while driver.poll() is None:
            with suppress(psutil.NoSuchProcess):
                used = [process.memory_info() for process in (driver, *driver.children(recursive=True))]
                peak = max(peak, sum(one.rss - getattr(one, "shared", 0) for one in used))
            time.sleep(0.2)
    if driver.returncode:
        raise SystemExit(f"learn ended with status {driver.returncode}")
    return Cost(time.perf_counter() - start, peak / 1e9)


def errors(collection: Collection, blends: Blends) -> Iterator[Result]:
    queries = np.random.default_rng(2).choice(len(blends.labels), 500, replace=False)
    ours = np.array([[int(hit.key) for hit in collection.search(str(query), PAGE)] for query in queries])
    plain = faiss.knn(blends.vectors[queries], blends.vectors, PAGE + 1)[1][:, 1:]
    wrong = (100 * np.mean(blends.labels[pages] != blends.labels[queries, None]) for pages in (ours, plain))
    yield Result("Wrong results on the first page; plain neighbours", *wrong, at_most=0.5, unit="%")
