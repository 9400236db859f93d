"""What one feature takes: once, again and again, or just after a change."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import median

from benchmarks.timing import best_of, timings

Work = Callable[[], object]


@dataclass(frozen=True)
class Cost:
    first: float  # seconds
    later: float

    def __str__(self) -> str:
        shown = (self.first, self.later) if self.first > 2 * self.later + 0.005 else (self.later,)
        return " / ".join(f"{1000 * seconds:,.{int(seconds < 0.01)}f}" for seconds in shown)


Costs = Iterator[tuple[str, Cost]]


def once(work: Work) -> Cost:
    return Cost(*timings(work, 1) * 2)


def repeated(work: Work, runs: int = 3) -> Cost:
    first, *later = timings(work, 1 + runs)
    return Cost(first, median(later))


def after(change: Work, work: Work, runs: int = 3) -> Cost:
    """Each run follows a change, which is not timed."""
    seconds = []
    for _ in range(1 + runs):
        change()
        seconds.append(best_of(work, 1))
    return Cost(seconds[0], median(seconds[1:]))
