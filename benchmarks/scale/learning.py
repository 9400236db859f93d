"""Learning on Dask workers: time, memory, traffic and what it does for the first page."""

import json
import subprocess
import sys
import time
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

LIMIT_GB = 3
SCORED_QUERIES = 4000  # errors gather in a few of them
SITES = 100  # a filter on one keeps 1% of the rows


def fill(path: Path, blends: Blends, index: faiss.Index, experiences: int) -> Collection:
    """A collection with the vectors, a column to filter on, and a log that it has not learned yet."""
    collection = Collection.create(path, "vectors", "cosine")
    collection.add_vectors(blends.keys, blends.vectors)
    table = path.with_suffix(".csv")
    table.write_text("key,site\n" + "".join(f"{row},{row % SITES}\n" for row in range(len(blends.vectors))))
    collection.import_metadata(table)
    collection.import_feedback(blends.write_log(index, experiences, 0, path.with_suffix(".jsonl")))
    return collection


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: (
        float  # the peak resident memory of driver, scheduler and workers together, mapped files included
    )
    report: dict[str, object]


def learn_apart(path: Path) -> Cost:
    """In a process of its own, so that the benchmark's vectors do not count. Starting up does."""
    command = [sys.executable, "-m", "benchmarks.scale.learn_once", path, str(LIMIT_GB)]
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE) as driver:
        while driver.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(
                    peak, sum(one.memory_info().rss for one in (driver, *driver.children(recursive=True)))
                )
            time.sleep(0.2)
        if driver.returncode:
            raise SystemExit(f"learn ended with status {driver.returncode}")
        return Cost(time.perf_counter() - start, peak / 1e9, json.load(driver.stdout))


def errors(collection: Collection, blends: Blends) -> Result:
    queries = np.random.default_rng(2).integers(len(blends.labels), size=SCORED_QUERIES)
    ours = np.array([blends.rows_of(collection.search(blends.keys[query], PAGE)) for query in queries])
    plain = faiss.knn(blends.vectors[queries], blends.vectors, PAGE + 1)[1][:, 1:]
    wrong = (100 * np.mean(blends.labels[pages] != blends.labels[queries, None]) for pages in (ours, plain))
    return Result("Wrong results on the first page; exact plain neighbours", *wrong, at_most=0.5, unit="%")
