"""Spans of rows on threads. The spans depend on the data alone, so results do not depend on the cores."""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from math import ceil, log2
from threading import Lock
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads the BLAS that Numba calls, so that the controller finds it)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

SPAN_ROWS = 1 << 14
SPAN_CELLS = 1 << 22  # rows times components: a bound on each thread's memory


def spans(rows: int, components: int, longest: int = SPAN_ROWS) -> list[slice]:
    """Nearly equal, and a power of two in number, which keeps threads evenly busy."""
    shortest = longest // 4
    longest = max(256, min(longest, SPAN_CELLS // components))
    count = 1 << ceil(log2(max(1, rows / longest, min(8, rows / shortest))))
    # A length that is a power of two would map every component's row to the same cache lines.
    length = ceil(rows / count) | 16
    return [slice(at, min(at + length, rows)) for at in range(0, max(rows, 1), length)]


class SerialBlas:
    """Holds BLAS to one thread while any caller is inside. Its thread count is global, so callers count."""

    def __init__(self) -> None:
        self._blas = ThreadpoolController().select(user_api="blas")
        self._lock = Lock()
        self._restore = ExitStack()
        self._callers = 0
        self._allowed = 1

    @contextmanager
    def __call__(self) -> Iterator[int]:
        """Yields the threads that BLAS had, which follow OMP_NUM_THREADS and `threadpool_limits`."""
        with self._lock:
            if self._callers == 0:
                counts = [library.num_threads for library in self._blas.lib_controllers]
                # Apple's Accelerate does not report one.
                self._allowed = min(counts, default=os.cpu_count() or 1)
                self._restore.enter_context(self._blas.limit(limits=1))
            self._callers += 1
        try:
            yield self._allowed
        finally:
            with self._lock:
                self._callers -= 1
                if self._callers == 0:
                    self._restore.close()


serial_blas = SerialBlas()
_all_cores = Lock()


def map_spans(step: Callable[[slice], T], cuts: list[slice], combine: Callable[[Iterator[T]], R]) -> R:
    """`combine` of each span's result, in order. One caller at a time gets every core."""
    with serial_blas() as threads:
        if min(threads, len(cuts)) == 1 or _on_dask_worker() or not _all_cores.acquire(blocking=False):
            return combine(map(step, cuts))
        try:
            with ThreadPoolExecutor(threads) as pool:
                return combine(pool.map(step, cuts))
        finally:
            _all_cores.release()


def _on_dask_worker() -> bool:
    if "distributed" not in sys.modules:
        return False
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True
