"""Two Dask worker processes against one, and what each EM iteration and extraction batch sends.

    python -m benchmarks.workers FOLDER_OF_5000_JPEGS

The workers are up and have done the same kind of work once before the clock starts. Extraction is a whole
`Collection.add`, with its scan and commits. An iteration includes its M-step.
"""

import argparse
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import dask.array
import numpy as np
import zarr
from sklearn.exceptions import ConvergenceWarning

from benchmarks.timing import Result, print_table
from benchmarks.traffic import Cost, cost_of
from ostend import Collection
from ostend.flows.local_workers import LocalWorkers, standing_workers
from ostend.learning.space import Space
from ostend.learning.steered.fitting import spread_start, steered_em
from ostend.learning.steered.steering import Steering
from ostend.learning.steered.subspace import ReducedRows, Subspace, sample_of
from ostend.mixture import GaussianMixture
from ostend.mixture.parameters import Mixture
from ostend.storage.arrays import Arrays
from ostend.storage.library.segments import SEGMENT_ROWS, Placement, write_segment
from ostend.storage.shelves import Folder
from ostend.tasks.pools import InProcess, OnDask
from ostend.tasks.rows import partition

WIDTH, DIMENSIONS, COMPONENTS, MARKED = 384, 32, 50, 5_000
NETWORK_FILES = 128
SPEED_UP, GROWTH = 1.7, 1.1


@dataclass(frozen=True)
class Case:
    name: str
    unit: str  # what its costs are given for
    size: int
    measure: Callable[[OnDask], Cost]
    growth: float | None = None  # the target for its traffic at ten times the size


def adding(folder: Path, encoder: str, pool: OnDask) -> Cost:
    """For each image."""
    with tempfile.TemporaryDirectory() as scratch:
        add = partial(Collection.create(scratch, encoder).add, folder, workers=pool.slots)
        return cost_of(add, pool.client).per(sum(1 for _ in folder.iterdir()))


def extraction_cases(source: Path, home: Path, share: float) -> Iterator[Case]:
    files = sorted(file for file in source.rglob("*") if file.suffix.lower() in (".jpg", ".jpeg"))
    most = round(len(files) * share)
    for encoder, count in (
        ("classic", most // 10),
        ("classic", most),
        ("dinov2", round(NETWORK_FILES * share)),
    ):
        folders = [home / f"{encoder}-{count}", home / f"{encoder}-{count}-first"]
        for folder, some in zip(
            folders, (files[:count], files[: 12 if encoder == "dinov2" else 512]), strict=True
        ):
            folder.mkdir()
            for number, file in enumerate(some):
                shutil.copyfile(file, folder / f"{number}.jpg")

        def measure(pool: OnDask, folders: list[Path] = folders, encoder: str = encoder) -> Cost:
            adding(folders[1], encoder, pool)
            return adding(folders[0], encoder, pool)

        yield Case(f"Extraction, {encoder}", "image", count, measure)


def blocks(rows: int, width: int) -> Iterator[np.ndarray]:
    """Overlapping Gaussian clusters. Each block turns the same noise, which is quicker than drawing more."""
    random = np.random.default_rng(0)
    centres = random.standard_normal((COMPONENTS, width), np.float32) * np.float32(3 / width**0.5)
    noise = random.standard_normal((SEGMENT_ROWS, width), np.float32)
    for number, start in enumerate(range(0, rows, SEGMENT_ROWS)):
        length = min(SEGMENT_ROWS, rows - start)
        yield centres[random.integers(COMPONENTS, size=length)] + np.roll(noise[:length], number, axis=1)


def stored_vectors(arrays: Arrays, rows: int, width: int) -> Placement:
    refs = {at: write_segment(arrays, "bench", block).ref for at, block in enumerate(blocks(rows, width))}
    ids = np.arange(rows)
    return Placement(ids, *np.divmod(ids, SEGMENT_ROWS), refs)


def _steered_fit(rows: ReducedRows, start: Mixture, steering: Steering, iterations: int) -> None:
    for _ in range(iterations):  # one by one, so that convergence does not end them
        start = steered_em(rows, start, steering, 0.01, 1).mixture


def ssem_iteration(arrays: Arrays, placement: Placement, width: int, pool: OnDask, **cut: int) -> Cost:
    """As in `learn`: a fit on one worker sends its E-steps out to all."""
    stored = partition(arrays, f"rows{len(placement.ids)}", placement, width, Space("cosine"), pool, **cut)
    here = replace(stored, pool=InProcess())
    subspace = Subspace.principal(here, DIMENSIONS, 0)
    start = spread_start(sample_of(ReducedRows(here, subspace), 0).vectors, COMPONENTS, 0.01, 0)
    marked = np.linspace(0, len(placement.ids) - 1, MARKED).astype(np.int64)
    steering = Steering.of(marked, marked % COMPONENTS, np.ones(MARKED))

    def fit(iterations: int) -> None:
        list(pool.map(_steered_fit, [ReducedRows(stored, subspace)], start, steering, iterations))

    iterations = 4  # at every size, since the task of the fit itself is counted too
    fit(1)
    return cost_of(partial(fit, iterations), pool.client).per(iterations)


def estimator_iteration(array: zarr.Array, pool: OnDask) -> Cost:
    rows = dask.array.from_zarr(array)
    estimator = GaussianMixture(COMPONENTS, tol=0, max_iter=1, warm_start=True, random_state=0)
    estimator.fit(array[:5000])
    with dask.config.set(scheduler=pool.client):
        estimator.fit(rows.blocks[:2])
        estimator.max_iter = 3 if rows.npartitions > 8 else 10
        return cost_of(partial(estimator.fit, rows), pool.client).per(estimator.max_iter)


def em_cases(home: Path, share: float) -> Iterator[Case]:
    arrays, most = Arrays(Folder(home / "arrays")), round(870_000 * share)
    placement = stored_vectors(arrays, most, WIDTH)
    for rows in most // 10, most:
        measure = partial(ssem_iteration, arrays, placement[np.arange(rows)], WIDTH)
        yield Case(f"ssem, {WIDTH} dimensions", "iteration", rows, measure, GROWTH)
    vectors = np.concatenate(list(blocks(round(2_000_000 * share), DIMENSIONS)))
    for rows in len(vectors) // 10, len(vectors):
        chunks = (round(100_000 * share), DIMENSIONS)
        array = zarr.create_array(home / f"{rows}.zarr", data=vectors[:rows], chunks=chunks, compressors=None)
        yield Case(
            "GaussianMixture, Dask from Zarr", "iteration", rows, partial(estimator_iteration, array), GROWTH
        )


def measured(cases: list[Case], count: int) -> list[Cost]:
    with LocalWorkers(count) as workers:
        standing_workers.set(workers)
        return [case.measure(workers.pool()) for case in cases]


def report(cases: list[Case], alone: list[Cost], together: list[Cost]) -> None:
    largest = {case.name: case.size for case in cases}
    results = [
        Result(
            f"{case.name}, {case.size:,}: an {case.unit} on 2 workers, against 1",
            1000 * two.seconds,
            1000 * one.seconds,
            at_least=SPEED_UP if case.size == largest[case.name] else None,
            unit="ms",
        )
        for case, one, two in zip(cases, alone, together, strict=True)
    ]
    for at, case in enumerate(cases):
        if case.unit == "iteration" and case.size == largest[case.name]:
            sent = together[at].sent / 1000, together[at - 1].sent / 1000
            name = f"{case.name}: sent in an iteration, against a tenth of the rows"
            results.append(Result(name, *sent, at_most=case.growth, unit="kB"))
    print_table(results)
    print(
        "\n| Case | Size | Workers | For each | Tasks | Bytes | Bytes a task | Driver's CPU | Workers' CPU |"
    )
    print("|---" * 9 + "|")
    for case, *costs in zip(cases, alone, together, strict=True):
        for count, cost in enumerate(costs, 1):
            traffic = f"{cost.tasks:.3g} | {cost.sent:,.0f} | {cost.sent / cost.tasks:,.0f}"
            cpu = f"{1000 * cost.driver_cpu:.4g} ms | {1000 * cost.worker_cpu:.4g} ms"
            print(f"| {case.name} | {case.size:,} | {count} | {case.unit} | {traffic} | {cpu} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="Without it, extraction is left out.")
    parser.add_argument("--share", type=float, default=1, help="Scales every size, for a quick trial.")
    given = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    with tempfile.TemporaryDirectory() as scratch:
        cases = list(extraction_cases(given.folder, Path(scratch), given.share)) if given.folder else []
        cases += em_cases(Path(scratch), given.share)
        report(cases, measured(cases, 1), measured(cases, 2))


if __name__ == "__main__":
    from benchmarks.workers import main as importable  # workers find its functions by the module's name

    importable()
