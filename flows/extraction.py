"""Hands files to workers batch by batch, for ingest and for a change of encoder."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection

from ostend.encoders import EncoderSpec, fetch_weights
from ostend.errors import OstendError
from ostend.flows.runner import Runner
from ostend.images.sources import size_in
from ostend.progress import Progress
from ostend.storage.leases import Lease
from ostend.storage.library.identity import known_under
from ostend.storage.library.readings import Batch, File, Reading
from ostend.storage.store import Store
from ostend.tasks.pools import cores

BATCH_BYTES = 256 << 20
WORTH_A_BATCH = 1 << 20  # bytes of small files; handing out and committing fewer costs too great a share
MOST_DEATHS = 3  # files in a row; past that the fault is the workers', and the run stops
START_IN_FILES = 6_000  # worker processes take as long to start as one core takes to encode this many


@dataclass(frozen=True)
class Work:
    """One run's means."""

    store: Store
    runner: Runner
    lease: Lease

    @contextmanager
    def commit(self) -> Iterator[Connection]:
        with self.store.catalog.write() as connection:
            self.lease.confirm(connection)
            yield connection

    def hashed(self, stage: str, files: Sequence[File]) -> Iterator[list[Reading]]:
        if not files:
            return
        from ostend.tasks.extract import hash_files  # A scan that finds nothing new loads no decoder.

        pool, done = self.runner.pool(small=True, threads=cores()), 0
        for readings in pool.map(hash_files, _batches(files, pool.slots, 1024)):
            yield readings
            done += len(readings)
            self.runner.progress(Progress(stage, done, len(files)))

    def extracted(
        self, stage: str, files: Sequence[File], spec: EncoderSpec, again: bool = False
    ) -> Iterator[Batch]:
        """In the order of `files`, however many workers there are."""
        if not files:
            return
        from ostend.tasks.extract import Job, extract

        def with_known(some: Sequence[File]) -> list[Job]:
            with self.store.catalog.read() as connection:
                known = known_under(connection, [file.key for file in some])
            return [(file, known.get(file.key)) for file in some]

        def run(parts: Sequence[Sequence[File]]) -> Iterator[Batch]:
            return pool.map(extract, map(with_known, parts), spec, self.store.arrays, self.lease.token, again)

        fetch_weights(spec)  # once, and not by every worker
        # A network computes outside the interpreter's lock, so threads serve it at any size.
        small = is_network(spec) or len(files) * (1 - 1 / cores()) < START_IN_FILES
        pool, done = self.runner.pool(small, threads=cores()), 0
        self.runner.progress(Progress(stage, 0, len(files)))
        bounds = (128, 0) if is_network(spec) else (512, WORTH_A_BATCH)
        for batch in _past_deadly_files(run, _batches(files, pool.slots, *bounds)):
            yield batch
            done += len(batch.readings)
            self.runner.progress(Progress(stage, done, len(files)))


def _past_deadly_files(
    run: Callable[[Sequence[Sequence[File]]], Iterator[Batch]], parts: Iterable[Sequence[File]]
) -> Iterator[Batch]:
    """A batch that kills its workers is done again file by file, so that only the culprit is skipped."""
    left = deque(parts)
    while left:
        try:
            for batch in run(list(left)):
                left.popleft()
                yield batch
        except OstendError as error:
            if not _killed_workers(error):
                raise
            yield from _one_by_one(run, left.popleft())


def _one_by_one(
    run: Callable[[Sequence[Sequence[File]]], Iterator[Batch]], files: Sequence[File]
) -> Iterator[Batch]:
    deaths = 0
    for file in files:
        try:
            yield from run([[file]])
            deaths = 0
        except OstendError as error:
            deaths += 1
            if not _killed_workers(error) or deaths == MOST_DEATHS:
                raise
            reason = "its worker died on it, perhaps for lack of memory: try fewer workers"
            yield Batch([Reading(file, reason=reason, passing=True)])


def _killed_workers(error: OstendError) -> bool:
    distributed = sys.modules.get("distributed")  # A run with no workers is not to import it.
    return distributed is not None and isinstance(error.__cause__, distributed.KilledWorker)


def is_network(spec: EncoderSpec) -> bool:
    return spec.name not in ("classic", "vectors")


def _batches(files: Sequence[File], slots: int, most: int, least_bytes: int = 0) -> Iterator[Sequence[File]]:
    """Small at first, so that results show soon, and small at last, so that the workers end together.

    Files that do not add up to `least_bytes` are quick, and go in longer batches.
    """
    at, light = 0, max(most // 16, min(most // 4, len(files) // (8 * slots)))
    while at < len(files):
        length = max(most // 32, min(most, 2 * at // slots, (len(files) - at) // (2 * slots)))
        end, weight = at, 0
        while end < len(files) and weight < BATCH_BYTES:
            if end - at >= (max(length, light) if weight < least_bytes else length):
                break
            weight += size_in(files[end].stamp)
            end += 1
        yield files[at:end]
        at = end
