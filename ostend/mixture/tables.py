"""NumPy, Zarr and Dask arrays as partitions of rows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
from sklearn.utils import check_array

from ostend.arrays import Floats, Ints
from ostend.mixture.parameters import MixtureError

T = TypeVar("T")

PARTITION_BYTES = 1 << 24
FAN_IN = 8  # statistics that one Dask task adds


class Table(Protocol):
    @property
    def shape(self) -> tuple[int, int]: ...

    def take(self, indices: Ints) -> Floats:
        """These rows, given in ascending order."""

    def reduce(self, step: Callable[[Floats], T], combine: Callable[[Any], T]) -> T:
        """`combine` of `step` on each partition, in a fixed order. It may be applied to its own results."""

    def map_rows(self, step: Callable[[Floats], Any]) -> Any:
        """`step` on each partition, stacked: a lazy array for Dask, else a NumPy one."""


def is_stored(array: Any) -> bool:
    """Whether this is a Dask or Zarr array, found without importing either."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(array).__mro__}
    return hasattr(array, "chunks") and not libraries.isdisjoint({"dask", "zarr"})


def stored_table(array: Any) -> Table:
    if array.ndim != 2:
        raise MixtureError(f"Expected a 2D array of rows, got {array.ndim}D. Reshape your data.")
    if array.dtype.kind not in "biuf":
        raise MixtureError(f"Expected real numbers, got an array of {array.dtype}.")
    lazy = hasattr(array, "dask")
    if lazy and np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    if 0 in array.shape:
        raise MixtureError(f"Found an array of shape {array.shape}, while a row and a feature are required.")
    if not lazy:
        return ZarrTable(array)
    return DaskTable(array if array.numblocks[1] == 1 else array.rechunk({0: "auto", 1: -1}))


@dataclass(frozen=True)
class MemoryTable:
    array: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.array), self.array.shape[1]

    def take(self, indices: Ints) -> Floats:
        return self.array[indices]

    def reduce(self, step: Callable[[Floats], T], combine: Callable[[Any], T]) -> T:
        return step(self.array)

    def map_rows(self, step: Callable[[Floats], Any]) -> Any:
        return step(self.array)


@dataclass(frozen=True)
class ZarrTable:
    """Streamed in whole chunks: one partition is computed on while the next is read."""

    array: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape

    def _partitions(self) -> Iterator[tuple[int, Floats]]:
        chunk_rows, row_bytes = self.array.chunks[0], self.shape[1] * max(4, self.array.dtype.itemsize)
        length = chunk_rows * max(1, PARTITION_BYTES // (chunk_rows * row_bytes))
        with ThreadPoolExecutor(1) as reader:
            ahead = reader.submit(self._read, 0, length)
            for start in range(0, self.shape[0], length):
                rows = ahead.result()
                if start + length < self.shape[0]:
                    ahead = reader.submit(self._read, start + length, length)
                yield start, rows

    def _read(self, start: int, length: int) -> Floats:
        return _checked(self.array[start : start + length])

    def take(self, indices: Ints) -> Floats:
        parts = [rows[_inside(indices, start, len(rows))] for start, rows in self._partitions()]
        return np.concatenate(parts)

    def reduce(self, step: Callable[[Floats], T], combine: Callable[[Any], T]) -> T:
        return combine(step(rows) for _, rows in self._partitions())

    def map_rows(self, step: Callable[[Floats], Any]) -> Any:
        return np.concatenate([step(rows) for _, rows in self._partitions()])


@dataclass(frozen=True)
class DaskTable:
    """One task a chunk, on whichever scheduler is current. Only statistics and the sample come back."""

    array: Any  # chunked along the rows only

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape

    def take(self, indices: Ints) -> Floats:
        return _checked(self.array[indices].compute())

    def reduce(self, step: Callable[[Floats], T], combine: Callable[[Any], T]) -> T:
        from dask import delayed

        shared = delayed([step], traverse=False)  # one copy of the mixture in the graph, not one a task
        # As blocks, which Dask fuses with their reading. Apart, the rows would travel between workers.
        ones = ((1,) * self.array.numblocks[0], (1,))
        blocks = self.array.map_blocks(_apply_shared, shared, chunks=ones, meta=np.empty((0, 0), object))
        results, (client, homes) = blocks.to_delayed()[:, 0], _homes(self.array)
        shares = defaultdict(list)
        for result, home, length in zip(results, homes, self.array.chunks[0], strict=True):
            if length:
                shares[home].append(result)
        # Each worker adds up its own, so that one result travels for each, however many chunks there are.
        sums = [
            client.compute(_combined(parts, combine), workers=home, allow_other_workers=True)
            if home
            else _combined(parts, combine)
            for home, parts in shares.items()
        ]
        return delayed(combine)(sums).compute()

    def map_rows(self, step: Callable[[Floats], Any]) -> Any:
        example = _apply(step, np.empty((0, self.shape[1]), self.array.dtype))
        chunks = (self.array.chunks[0], *((size,) for size in example.shape[1:]))
        dropped = [1] if example.ndim == 1 else []
        return self.array.map_blocks(partial(_apply, step), chunks=chunks, drop_axis=dropped, meta=example)


def _homes(array: Any) -> tuple[Any, Sequence[str | None]]:
    """Any current client, and the worker that is to take each chunk. None leaves the choice to Dask."""
    from dask.base import get_scheduler
    from distributed import Client, futures_of

    client, count = getattr(get_scheduler(collections=[array]), "__self__", None), array.numblocks[0]
    if not isinstance(client, Client):
        return None, [None] * count
    if persisted := futures_of(array):  # rows weigh far more than their statistics, and so stay
        holders = client.who_has(persisted)
        return client, [min(holders.get((array.name, at, 0), ()), default=None) for at in range(count)]
    threads = [worker for worker, many in sorted(client.nthreads().items()) for _ in range(many)]
    return client, [threads[at * len(threads) // count] if threads else None for at in range(count)]


def _combined(parts: list[Any], combine: Callable[[Any], Any]) -> Any:
    from dask import delayed

    while len(parts) > 1:
        parts = [delayed(combine)(parts[at : at + FAN_IN]) for at in range(0, len(parts), FAN_IN)]
    return parts[0]


def _apply(step: Callable[[Floats], T], chunk: Any) -> T:
    return step(_checked(chunk))


def _apply_shared(chunk: Any, shared: list[Callable[[Floats], T]]) -> T:
    return _apply(shared[0], chunk)


def _checked(chunk: Any) -> Floats:
    return check_array(chunk, dtype=[np.float64, np.float32], ensure_min_samples=0, input_name="X")


def _inside(indices: Ints, start: int, length: int) -> Ints:
    first, last = np.searchsorted(indices, [start, start + length])
    return indices[first:last] - start
