"""Merging ten times the experiences must cost at most 15 times as much.

python -m benchmarks.merging [--experiences 100000] [--images 5000]
"""

import argparse

import numpy as np

from benchmarks.timing import Result, best_of, print_table
from ostend.learning.marks import Marks
from ostend.learning.robust.merging import Beliefs, merge
from ostend.learning.steered.consistency import first

CLASS_SIZE = 100
SHOWN = 41  # a query and two pages
REACH = 150  # a search shows images from this near the query, on a ring on which classes are arcs


def ring_log(experiences: int, images: int, noise: float) -> Marks:
    """Like a simulated log, neighbouring concepts overlap. Unlike one, it takes no time to make."""
    rng = np.random.default_rng(0)
    queries = rng.integers(images, size=experiences)
    around = np.r_[-REACH:0, 1 : REACH + 1]
    patterns = np.array([np.r_[0, rng.choice(around, SHOWN - 1, replace=False)] for _ in range(2000)])
    shown = (queries[:, None] + patterns[rng.integers(len(patterns), size=experiences)]) % images
    right = (shown // CLASS_SIZE == queries[:, None] // CLASS_SIZE) ^ (rng.random(shown.shape) < noise)
    right[:, 0] = True
    ids, starts = np.arange(1, experiences + 1), np.arange(experiences + 1) * SHOWN
    return Marks(
        ids, ids, np.zeros(experiences, int), ("simulated",), queries, starts, shown.ravel(), right.ravel()
    )


def compare(experiences: int, images: int, noise: float) -> Result:
    long = ring_log(experiences, images, noise)
    short = first(long, experiences // 10)
    beliefs = Beliefs(noise, noise, 3, int(1.5 * images / CLASS_SIZE), 0.95)
    case = f"{len(long):,} experiences against {len(short):,}; {images:,} images, noise {noise}"
    return Result(
        case, best_of(lambda: merge(long, beliefs), 1), best_of(lambda: merge(short, beliefs), 2), at_most=15
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiences", type=int, default=100_000)
    parser.add_argument("--images", type=int, default=5_000)
    args = parser.parse_args()
    print_table([compare(args.experiences, args.images, noise) for noise in (0.0, 0.1)])


if __name__ == "__main__":
    main()
