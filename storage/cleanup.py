"""Deletes the Zarr groups that nothing refers to: those of retired models, and what killed runs left."""

from sqlalchemy import select

from ostend.storage.leases import revoke_lapsed
from ostend.storage.rounds import stored_paths
from ostend.storage.schema import every_table
from ostend.storage.store import Store


def delete_unused_arrays(store: Store) -> int:
    """Returns how many. Safe at any time: a group is either committed or under its writer's lease."""
    found = list(store.arrays.groups())  # first, so that each one's lease began before the transaction
    with store.catalog.write() as connection:
        writing = revoke_lapsed(connection)
        used = stored_paths(connection)
        for table in every_table().tables.values():
            if "path" in table.c and "checksum" in table.c:
                used.update(connection.scalars(select(table.c.path)))
    unused = [path for path, lease in found if path not in used and lease not in writing]
    for path in unused:
        store.arrays.delete(path)
    return len(unused)
