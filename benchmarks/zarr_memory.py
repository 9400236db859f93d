"""Peak memory of a whole process that fits a mixture to a Zarr array, start included, as the rows grow."""

import argparse
import resource
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import zarr

from benchmarks.timing import Result, print_table

WIDTH, COMPONENTS, CHUNK_ROWS = 22, 50, 50_000


def write(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    means = random.normal(size=(COMPONENTS, WIDTH)) * 2
    array = zarr.create_array(path, shape=(rows, WIDTH), chunks=(CHUNK_ROWS, WIDTH), dtype="float32")
    for at in range(0, rows, CHUNK_ROWS):
        length = min(CHUNK_ROWS, rows - at)
        array[at : at + length] = random.choice(means, length) + random.normal(size=(length, WIDTH))


def peak_megabytes(path: Path) -> float:
    from ostend.mixture import GaussianMixture  # here, as a child's peak starts at its parent's

    warnings.simplefilter("ignore")
    GaussianMixture(COMPONENTS, max_iter=3, tol=0, random_state=0).fit(zarr.open_array(path, mode="r"))
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )


def measure(rows: int) -> float:
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as process:
        write(Path(folder), rows)
        return process.submit(peak_megabytes, Path(folder)).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the smaller array")
    rows = parser.parse_args().rows
    measure(CHUNK_ROWS)  # so that compiling the kernel is in neither figure
    case = f"Peak memory at {4 * rows:,} x {WIDTH}; at {rows:,}"
    print_table([Result(case, measure(4 * rows), measure(rows), at_most=1.1, unit="MB")])


if __name__ == "__main__":
    main()
