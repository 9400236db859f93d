"""The maintain pipeline: compact segments, index what has come since the last fit, and clean up."""

from dataclasses import dataclass

from ostend.flows.reindex import needs_reindex, reindex
from ostend.flows.runner import Runner
from ostend.storage.leases import Lease
from ostend.storage.store import Store, read_state
from ostend.storage.upkeep import compaction
from ostend.storage.upkeep.cleanup import delete_unused_arrays, has_unused_arrays


@dataclass(frozen=True)
class Maintained:
    compacted: int = 0  # vectors that moved into full segments
    deleted: int = 0  # Zarr groups
    new_version: int | None = None


def needs_maintenance(store: Store) -> bool:
    with store.catalog.read() as connection:
        untidy = compaction.has_emptied(connection) or compaction.worth_joining(
            connection, read_state(connection)
        )
    return bool(untidy) or needs_reindex(store) or has_unused_arrays(store)


def maintain(store: Store, runner: Runner) -> Maintained:
    if not needs_maintenance(store):
        return Maintained()
    # Under learn's lease, since its workers read the segments that it began with.
    with runner.run(store, "maintain", "learn") as lease:
        # The segments that this run empties stay until the next, for readers who have just looked them up.
        with store.catalog.write() as connection:
            compaction.drop_emptied(connection)
        compacted = runner.stage("Compact", _compact, store, runner, lease)
        deleted = runner.stage("Clean up", delete_unused_arrays, store)
    return Maintained(compacted, deleted, reindex(store, runner))


def _compact(store: Store, runner: Runner, lease: Lease) -> int:
    with store.catalog.read() as connection:
        state = read_state(connection)
        planned = compaction.plan(connection, state)
    if not planned:
        return 0
    joined = runner.pool(small=len(planned) < 8).map(
        compaction.join, planned, store.arrays, state.width, lease.token
    )
    for placement, segment in zip(planned, joined, strict=True):
        with store.catalog.write() as connection:
            lease.confirm(connection)
            compaction.commit(connection, state.encoder, placement, segment)
    return sum(len(placement.ids) for placement in planned)
