"""What the learn and score flows set up before their own steps: the log, the rows and the workers."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ostend.arrays import Ints
from ostend.flows.runner import Runner
from ostend.learning.contract import Model, Problem
from ostend.learning.rows import Partition
from ostend.learning.space import Space, moments, standardised
from ostend.mixture.threads import serial_blas
from ostend.storage.arrays import Damaged, Ref
from ostend.storage.leases import Lease
from ostend.storage.models.rounds import put_trials
from ostend.storage.models.versions import Version, VersionFiles
from ostend.storage.store import Store
from ostend.storage.upkeep.cleanup import delete_unused_arrays
from ostend.tasks.candidates import PoolWorkers, try_new_experiences
from ostend.tasks.indexing import build_index, patch_index
from ostend.tasks.pools import InProcess, Pool
from ostend.tasks.publishing import Draft, draft_with_same_concepts
from ostend.tasks.rows import StoredRows, forget_partitions, partition
from ostend.tasks.snapshot import Snapshot, take_snapshot

SMALL_ROWS = 30_000  # up to here, starting workers takes longer than they save


@dataclass(frozen=True)
class Workbench:
    store: Store
    runner: Runner
    lease: Lease
    snapshot: Snapshot
    partition_rows: int | None
    in_driver: bool = False

    def here(self) -> "Workbench":
        """For work on a few images, which is done before workers would have started."""
        return replace(self, in_driver=True)

    @cached_property
    def pool(self) -> Pool:
        return (
            InProcess()
            if self.in_driver
            else self.runner.pool(small=len(self.snapshot.placement.ids) <= SMALL_ROWS)
        )

    @cached_property
    def rows(self) -> StoredRows:
        state, placement = self.snapshot.standing.state, self.snapshot.placement
        assert state.width
        space = Space(state.spec.metric)
        return partition(
            self.store.arrays, self.lease.token, placement, state.width, space, self.pool, self.partition_rows
        )

    def workers(self, stage: str) -> PoolWorkers:
        return PoolWorkers(self.pool, self.runner.progress, stage)

    def problem(
        self, space: Space, seed: int = 0, components: list[int] | None = None, **rest: Any
    ) -> Problem:
        metric: Any = space.metric
        counts = tuple(components) if components else None
        rows, marks = self.rows.seen_in(space), self.snapshot.marks(space)
        return Problem(
            rows, marks, metric, self.snapshot.rulings, seed, counts, renewed=self.snapshot.renewed, **rest
        )

    def todays_space(self) -> Space:
        spec = self.snapshot.standing.state.spec
        if not spec.standardise:
            return Space(spec.metric)
        return standardised(spec.metric, np.sum(self.rows.seen_in(Space("euclidean")).map(_moments), axis=0))

    def index_after(self, live: Version, model: Model, changed: Ints, stored: Ref) -> Draft:
        """The version of a model that describes all but the `changed` images as `live` does."""
        arrays, token, space = self.store.arrays, self.lease.token, Space(**live.basis.space)
        assert live.files
        own = replace(live.files, model=stored)
        with suppress(Damaged):  # building it anew is the remedy
            rows = self.here().rows.seen_in(space)
            if files := self.runner.stage(
                "Patch the index",
                patch_index,
                arrays,
                token,
                own,
                model,
                rows,
                changed,
                self.snapshot.changed,
            ):
                return draft_with_same_concepts(arrays, model, files, live)
        return draft_with_same_concepts(arrays, model, self.build_index(model, space, stored), live)

    def store_model(self, model: Model) -> Ref:
        return self.store.arrays.write("models", self.lease.token, model.pack())

    def build_index(self, model: Model, space: Space, stored: Ref) -> VersionFiles:
        arrays, rows = self.store.arrays, self.rows.seen_in(space)
        return VersionFiles(
            stored,
            *self.runner.stage(
                "Build the index", build_index, arrays, self.lease.token, model, rows, self.pool
            ),
        )

    def try_new_experiences(self) -> None:
        """Before anything learns from them: it is how a team with no true labels sees progress."""
        standing, stage = self.snapshot.standing, "Score new experiences"
        tried = max((stored.basis.seen for stored in standing.rounds), default=0)
        if standing.live is None or standing.seen <= tried:
            return
        problem = self.problem(Space(**standing.live.basis.space))
        try:
            trials = self.runner.stage(
                stage,
                try_new_experiences,
                self.store.arrays,
                problem,
                standing.live,
                tried,
                self.workers(stage),
            )
        except Damaged:  # a damaged model must not stop the run that replaces it
            return
        with self.store.catalog.write() as connection:
            put_trials(connection, trials)


@contextmanager
def workbench(
    store: Store, runner: Runner, flow: str, partition_rows: int | None = None
) -> Iterator[Workbench | None]:
    """None for a collection with no images. Flows that read or retire models take turns."""
    with runner.run(store, flow, "learn") as lease:
        snapshot = runner.stage("Read the log", take_snapshot, store)
        if not len(snapshot.placement.ids):
            yield None
            return
        try:
            with _one_thread_pool() if len(snapshot.placement.ids) <= SMALL_ROWS else nullcontext():
                yield Workbench(store, runner, lease, snapshot, partition_rows)
        finally:
            forget_partitions()
    delete_unused_arrays(store)


@contextmanager
def _one_thread_pool() -> Iterator[None]:
    """NumPy, SciPy and FAISS each have threads that spin after a call, and so slow each other's small ones.

    Only the EM kernel keeps its own.
    """
    import scipy.linalg  # noqa: F401 - a library that is loaded later would escape the limit

    with serial_blas(), threadpool_limits(1):
        yield


def _moments(part: Partition) -> Any:
    return moments(part.vectors)
