"""Deletes the Zarr groups that nothing refers to: those of retired models, and what killed runs left."""

from sqlalchemy import Connection, select

from ostend.storage.groups import named_groups
from ostend.storage.homes import begin_grace, claimed_paths, unneeded_by_copies
from ostend.storage.leases import revoke_lapsed, standing_tokens
from ostend.storage.schema.base import leases
from ostend.storage.store import Store

BACKUP_LEASE = "backup"


def delete_unused_arrays(store: Store) -> int:
    """Returns how many. Safe at any time: a group is either committed or under its writer's lease."""
    found = _unclaimed(store)  # first, so that each one's lease began before the transaction
    with store.catalog.write() as connection:
        unused, waiting = _unused(store, connection, found, revoke_lapsed(connection))
        begin_grace(connection, waiting, unused)
    for path in unused:
        store.arrays.delete(path)
    return len(unused)


def has_unused_arrays(store: Store) -> bool:
    found = _unclaimed(store)
    with store.catalog.read() as connection:
        return any(_unused(store, connection, found, standing_tokens(connection)))


def _unclaimed(store: Store) -> dict[str, str]:
    found = dict(store.arrays.groups())
    claimed = claimed_paths(store.arrays, found)
    return {path: lease for path, lease in found.items() if path not in claimed}


def _unused(
    store: Store, connection: Connection, found: dict[str, str], writing: set[str]
) -> tuple[list[str], list[str]]:
    """Those to delete now, and those that have first to wait for copies of the collection."""
    if connection.scalar(select(leases.c.token).where(leases.c.name == BACKUP_LEASE)) in writing:
        return [], []  # it copies what an earlier state of the catalog named
    used = {group.ref.path for group in named_groups(connection)}
    unused = {path: lease for path, lease in found.items() if path not in used and lease not in writing}
    return unneeded_by_copies(connection, unused) if store.shares_arrays else (list(unused), [])
