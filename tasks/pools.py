"""Where the steps of a flow run: in this process, or on Dask workers."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")


class Pool(Protocol):
    @property
    def slots(self) -> int:
        """How many steps run at once."""

    def map(self, step: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[T]:
        """`step(item, *shared)` for each item, in order, working only a little ahead of the caller."""


@dataclass(frozen=True)
class InProcess:
    slots: int = 1  # more than one means threads

    def map(self, step: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[T]:
        if self.slots == 1:
            yield from (step(item, *shared) for item in items)
            return
        with ThreadPoolExecutor(self.slots) as threads:
            yield from _in_order((threads.submit(step, item, *shared) for item in items), 2 * self.slots)


@dataclass(frozen=True)
class OnDask:
    client: "Client"

    @property
    def slots(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def map(self, step: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[T]:
        futures = (self.client.submit(Call(step, (item, *shared)), pure=False) for item in items)
        return _in_order(futures, max(16, 3 * self.slots))


@dataclass(frozen=True)
class Call:
    """A step with its arguments, which Dask would otherwise walk, and rebuild, in search of futures."""

    step: Callable[..., Any]
    args: tuple[Any, ...]

    @property
    def __name__(self) -> str:
        return getattr(self.step, "__name__", "step")

    def __call__(self) -> Any:
        return self.step(*self.args)


def _in_order(futures: Iterable[Any], ahead: int) -> Iterator[Any]:
    pending: deque[Any] = deque()
    try:
        for future in futures:
            pending.append(future)
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
