"""Where the steps of a flow run: in this process, or on Dask workers."""

import ctypes
import math
import platform
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from itertools import cycle
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from ostend.errors import OstendError

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
VERSION = version("ostend")
WATCH_EVERY_S = 5
MOST_INLINE = 1 << 20  # bytes that go with each item
DEEPEST_TRACEBACK = 100  # frames
RESUME = "What was finished is kept: run it again."


@cache
def cores() -> int:
    """Those that this process may use, within its affinity and its container's quota."""
    from joblib import cpu_count  # Dask counts alike, but a run in process is not to import it.

    return int(cpu_count())


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Dask has glibc give back every freed array, and a step then spends a third of its time on new pages.

    They are given back after the step, as Dask pauses a worker that holds too much.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    glibc, mmap_threshold, trim_threshold = ctypes.CDLL(None), -3, -1  # as in malloc.h
    glibc.mallopt(mmap_threshold, 16 << 20)
    glibc.mallopt(trim_threshold, 64 << 20)
    try:
        yield
    finally:
        glibc.malloc_trim(0)


class Pool(Protocol):
    @property
    def slots(self) -> int:
        """How many steps run at once."""

    def map(self, step: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[T]:
        """`step(item, *shared)` for each item, in order, working only a little ahead of the caller."""

    def sum(self, step: Callable[..., T], items: Sequence[Any], *shared: Any) -> T:
        """The sum of those results. They are added half by half, so that every pool rounds alike."""


@dataclass(frozen=True)
class InProcess:
    slots: int = 1  # more than one means threads

    def map(self, step: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[T]:
        if self.slots == 1:
            yield from (step(item, *shared) for item in items)
            return
        with ThreadPoolExecutor(self.slots) as threads:
            futures = (threads.submit(step, item, *shared) for item in items)
            yield from _in_order(futures, lambda pending: pending >= 2 * self.slots, Future.result)

    def sum(self, step: Callable[..., T], items: Sequence[Any], *shared: Any) -> T:
        results = self.map(step, items, *shared)
        return _by_halves(items, lambda _: next(results))


@dataclass(frozen=True)
class OnDask:
    client: "Client"
    expected: int = 1  # slots, while the workers are still to come
    watch: Callable[[], None] = lambda: None  # called during a long wait; raises if it would be endless

    @property
    def slots(self) -> int:
        return max(self.expected, sum(self.client.nthreads().values()))

    def map(self, step: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[T]:
        return self._map(step, items, shared, pinned=False)

    def sum(self, step: Callable[..., T], items: Sequence[Any], *shared: Any) -> T:
        """Each worker adds up whole branches, so the traffic follows the workers and not the items."""
        slots = self.slots
        # The branches are a power of two. If the slots are not, each needs several to be evenly busy.
        depth = math.ceil(math.log2(slots)) + (slots.bit_count() > 1)
        branches = _by_halves(items, lambda branch: [branch], depth)
        # A branch goes back to the worker that has its data in memory, and no two wait for the same one.
        sums = self._map(_sum_branch, branches, (step, shared), pinned=True)
        return _by_halves(items, lambda _: next(sums), depth)

    def _threads(self) -> list[str]:
        return [worker for worker, count in sorted(self.client.nthreads().items()) for _ in range(count)]

    def _map(
        self, step: Callable[..., T], items: Iterable[Any], shared: tuple[Any, ...], pinned: bool
    ) -> Iterator[T]:
        from cloudpickle import dumps
        from distributed import KilledWorker
        from distributed.client import ClosedClientError, FutureCancelledError
        from distributed.comm import CommClosedError

        # As bytes, which Dask does not walk in search of futures, and the scheduler does not unpickle.
        packed, name, call = (
            dumps((step, shared)),
            getattr(step, "__name__", "step").strip("_"),
            _guarded_call(),
        )
        if len(packed) > MOST_INLINE and not pinned:
            # Sent once, and from worker to worker. Dask would then put every item beside the first copy.
            with warnings.catch_warnings(action="ignore"):  # of its size; but scattered data can be lost
                packed, pinned = self.client.submit(bytes, packed, key=f"shared-{uuid.uuid4().hex}"), True
        places: Sequence[str | None] = (pinned and self._threads()) or [None]
        futures = (
            self.client.submit(
                call,
                VERSION,
                packed,
                dumps(item),
                key=f"{name}-{uuid.uuid4().hex}",
                workers=place,
                allow_other_workers=place is not None,
            )
            for item, place in zip(items, cycle(places), strict=False)
        )
        try:
            yield from _in_order(
                futures, lambda pending: pending >= 16 and pending >= 3 * self.slots, self._result
            )
        except KilledWorker as error:
            raise OstendError(
                f"{error.allowed_failures + 1} Dask workers died in the step {name!r}, the last at "
                f"{error.last_worker.address}. They may lack memory: try fewer workers, or more memory "
                f"for each. {RESUME}"
            ) from error
        except (FutureCancelledError, ClosedClientError, CommClosedError) as error:
            raise OstendError(f"The Dask scheduler went away in the step {name!r}. {RESUME}") from error
        except ImportError as error:
            raise OstendError(f"A Dask worker cannot do the step {name!r}: {error}") from error

    def _result(self, future: Any) -> Any:
        while not future.done():
            try:
                future.exception(timeout=WATCH_EVERY_S)
            except TimeoutError:
                self.watch()
        return future.result()


def _sum_branch(items: Sequence[Any], step: Callable[..., T], shared: tuple[Any, ...]) -> T:
    return InProcess().sum(step, items, *shared)


def _by_halves(items: Sequence[Any], leaf: Callable[[Sequence[Any]], T], depth: float = math.inf) -> T:
    """Halves `items` down to single ones, or `depth` times, and adds up `leaf` of each piece."""
    if len(items) <= 1 or depth == 0:
        return leaf(items)
    half = len(items) // 2
    left: Any = _by_halves(items[:half], leaf, depth - 1)
    return cast(T, left + _by_halves(items[half:], leaf, depth - 1))


def _guarded_call() -> Callable[[str, bytes, bytes], Any]:
    """A local function travels as code, and so it runs where Ostend is missing or is another version."""

    def call(wanted: str, packed: bytes, item: bytes) -> Any:
        import pickle
        import socket
        import traceback

        try:
            from ostend.tasks.pools import VERSION as found
        except ImportError:
            found = "none"
        if found != wanted:
            raise ImportError(
                f"this run has Ostend {wanted}, and the worker on {socket.gethostname()} has {found}. "
                "Install the same version there, and start the worker again."
            )
        from ostend.tasks.pools import reusing_memory

        step, shared = pickle.loads(packed)
        try:
            with reusing_memory():
                return step(pickle.loads(item), *shared)
        except Exception as error:
            # A very deep traceback cannot be unpickled, and the client would never hear of the failure.
            link: BaseException | None = error
            while link is not None and len(list(traceback.walk_tb(link.__traceback__))) < DEEPEST_TRACEBACK:
                link = link.__context__
            if link is None:
                raise
            error.__context__ = None
            raise error.with_traceback(None) from None

    return call


def _in_order(
    futures: Iterable[Any], enough: Callable[[int], bool], result: Callable[[Any], T]
) -> Iterator[T]:
    pending: deque[Any] = deque()
    try:
        for future in futures:
            pending.append(future)
            if enough(len(pending)):
                yield result(pending[0])
                pending.popleft()
        while pending:
            yield result(pending[0])
            pending.popleft()
    finally:
        for future in pending:
            future.cancel()
