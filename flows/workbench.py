"""What the learn and score flows set up before their own steps: the log, the rows and the workers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ostend.flows.runner import Runner
from ostend.learning.contract import Problem
from ostend.learning.rows import Partition
from ostend.learning.space import Space, moments, standardised
from ostend.storage.arrays import Damaged
from ostend.storage.cleanup import delete_unused_arrays
from ostend.storage.leases import Lease
from ostend.storage.rounds import put_trials
from ostend.storage.store import Store
from ostend.tasks.candidates import PoolWorkers, try_new_experiences
from ostend.tasks.pools import Pool
from ostend.tasks.rows import StoredRows, forget_partitions, partition
from ostend.tasks.snapshot import Snapshot, take_snapshot

SMALL_ROWS = 30_000  # up to here, starting workers takes longer than they save


@dataclass(frozen=True)
class Workbench:
    store: Store
    runner: Runner
    lease: Lease
    snapshot: Snapshot
    pool: Pool
    rows: StoredRows

    def workers(self, stage: str) -> PoolWorkers:
        return PoolWorkers(self.pool, self.runner.progress, stage)

    def problem(
        self, space: Space, seed: int = 0, components: list[int] | None = None, **rest: Any
    ) -> Problem:
        metric: Any = space.metric
        counts = tuple(components) if components else None
        rows, marks = self.rows.seen_in(space), self.snapshot.marks(space)
        return Problem(rows, marks, metric, self.snapshot.rulings, seed, counts, **rest)

    def todays_space(self) -> Space:
        spec = self.snapshot.standing.state.spec
        if not spec.standardise:
            return Space(spec.metric)
        return standardised(spec.metric, np.sum(self.rows.seen_in(Space("euclidean")).map(_moments), axis=0))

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
        state, count = snapshot.standing.state, len(snapshot.placement.ids)
        if not count or not state.width:
            yield None
            return
        pool = runner.pool(small=count <= SMALL_ROWS)
        space = Space(state.spec.metric)
        rows = partition(
            store.arrays, lease.token, snapshot.placement, state.width, space, pool, partition_rows
        )
        try:
            yield Workbench(store, runner, lease, snapshot, pool, rows)
        finally:
            forget_partitions()
    delete_unused_arrays(store)


def _moments(part: Partition) -> Any:
    return moments(part.vectors)
