"""Hands files to workers batch by batch, for ingest and for a change of encoder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection

from ostend.encoders import EncoderSpec, fetch_weights
from ostend.flows.runner import Runner
from ostend.images.sources import size_in
from ostend.progress import Progress
from ostend.storage.identity import known_under
from ostend.storage.leases import Lease
from ostend.storage.readings import Batch, File, Reading
from ostend.storage.store import Store
from ostend.tasks.pools import Pool

BATCH_BYTES = 256 << 20
FEW_FILES = 20_000  # below this, worker processes do not repay their start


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

        pool, done = self._pool(small=True), 0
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

        fetch_weights(spec)  # once, and not by every worker
        # A network computes outside the interpreter's lock, so threads serve it at any size.
        pool, done = self._pool(small=is_network(spec) or len(files) < FEW_FILES), 0
        self.runner.progress(Progress(stage, 0, len(files)))
        jobs = map(with_known, _batches(files, pool.slots, 128 if is_network(spec) else 512))
        for batch in pool.map(extract, jobs, spec, self.store.arrays, self.lease.token, again):
            yield batch
            done += len(batch.readings)
            self.runner.progress(Progress(stage, done, len(files)))

    def _pool(self, small: bool) -> Pool:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return self.runner.pool(small, threads=cores)


def is_network(spec: EncoderSpec) -> bool:
    return spec.name not in ("classic", "vectors")


def _batches(files: Sequence[File], slots: int, most: int) -> Iterator[Sequence[File]]:
    """Small at first, so that results show soon, and small at last, so that the workers end together."""
    at = 0
    while at < len(files):
        length = max(most // 16, min(most, at // slots, (len(files) - at) // (2 * slots)))
        end, weight = at, 0
        while end < min(at + length, len(files)) and weight < BATCH_BYTES:
            weight += size_in(files[end].stamp)
            end += 1
        yield files[at:end]
        at = end
