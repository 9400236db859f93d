"""Deletes the Zarr groups that nothing refers to: those of retired models, and what killed runs left."""

from sqlalchemy import Connection, select

from ostend.storage.groups import named_groups
from ostend.storage.leases import revoke_lapsed, standing_tokens
from ostend.storage.schema.base import leases
from ostend.storage.store import Store

BACKUP_LEASE = "backup"


def delete_unused_arrays(store: Store) -> int:
    """Returns how many. Safe at any time: a group is either committed or under its writer's lease."""
    found = list(store.arrays.groups())  # first, so that each one's lease began before the transaction
    with store.catalog.write() as connection:
        unused = _unused(connection, found, revoke_lapsed(connection))
    for path in unused:
        store.arrays.delete(path)
    return len(unused)


def has_unused_arrays(store: Store) -> bool:
    found = list(store.arrays.groups())
    with store.catalog.read() as connection:
        return bool(_unused(connection, found, standing_tokens(connection)))


def _unused(connection: Connection, found: list[tuple[str, str]], writing: set[str]) -> list[str]:
    if connection.scalar(select(leases.c.token).where(leases.c.name == BACKUP_LEASE)) in writing:
        return []  # it copies what an earlier state of the catalog named
    used = {group.ref.path for group in named_groups(connection)}
    return [path for path, lease in found if path not in used and lease not in writing]
