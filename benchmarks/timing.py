"""Timing and reporting for every benchmark."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import TypeVar

T = TypeVar("T")


def timings(work: Callable[[], object], runs: int) -> list[float]:
    """The seconds that each of `runs` calls took."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return seconds


def best_of(work: Callable[[], object], runs: int = 3) -> float:
    return min(timings(work, runs))


def median_of(work: Callable[[], object], runs: int = 5) -> float:
    return median(timings(work, runs))


def latency(search: Callable[[T], object], queries: Sequence[T]) -> float:
    """The median in milliseconds, after a pass that warms every cache."""
    for _ in range(2):
        spent = [best_of(partial(search, query), 1) for query in queries]
    return 1000 * median(spent)


def latencies(
    searches: Sequence[Callable[[T], object]], queries: Sequence[T], rounds: int = 5
) -> list[float]:
    """Each one's `latency`. They take turns, so that a slow spell of the machine falls on all alike."""
    taken = [[latency(search, queries) for search in searches] for _ in range(rounds)]
    return [median(own) for own in zip(*taken, strict=True)]


@dataclass(frozen=True)
class Result:
    """Two costs and a target for their ratio: `peer / measured >= at_least` or `measured / peer <= at_most`.

    With neither target the line only informs.
    """

    case: str
    measured: float
    peer: float
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "s"

    @property
    def ratio(self) -> float:
        over, under = (self.peer, self.measured) if self.at_most is None else (self.measured, self.peer)
        return over / under if under else math.nan

    def cells(self) -> list[str]:
        target = met = ""
        if math.isnan(self.ratio):
            met = "cannot tell"
        elif self.at_most is not None:
            target, met = f"<= {self.at_most:g}", "yes" if self.ratio <= self.at_most else "NO"
        elif self.at_least is not None:
            target, met = f">= {self.at_least:g}", "yes" if self.ratio >= self.at_least else "NO"
        costs = [f"{cost:.4g} {self.unit}" for cost in (self.measured, self.peer)]
        return [self.case, *costs, f"{self.ratio:.3g}", target, met]


def print_table(results: Sequence[Result]) -> None:
    """As Markdown, ready for the docs."""
    lines = [["Case", "Measured", "Peer", "Ratio", "Target", "Met"], *(result.cells() for result in results)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)), "|")


def report(results: Iterable[Result]) -> None:
    """For a long run: each line as it comes, then the table."""
    found = []
    for result in results:
        print(*result.cells(), sep=" | ", flush=True)
        found.append(result)
    print_table(found)
