"""Verifies what a collection has stored."""

from dataclasses import dataclass

from sqlalchemy import Connection
from sqlalchemy.exc import DatabaseError

from ostend.errors import OstendError
from ostend.progress import Listener, Progress
from ostend.storage.arrays import Damaged
from ostend.storage.groups import THUMBNAILS, VECTORS, Group, images_served, named_groups
from ostend.storage.library.keys import keys_of
from ostend.storage.store import Store


@dataclass(frozen=True)
class Damage:
    group: Group
    problem: str
    keys: list[str]  # of the images whose vectors or thumbnails it held


def find_damage(store: Store, progress: Listener) -> list[Damage]:
    """Reads every byte that the catalog names, past any cache."""
    with store.catalog.read() as connection:
        check_catalog(connection, store.catalog.name)
        groups = named_groups(connection)
    problems, refs = {}, dict.fromkeys(group.ref for group in groups)  # versions can share their cells
    for done, ref in enumerate(refs, 1):
        try:
            store.arrays.read(ref, fresh=True)
        except Damaged as error:
            problems[ref] = str(error).rpartition(". Run")[0]
        progress(Progress("Check", done, len(refs)))
    with store.catalog.read() as connection:
        still_named = set(named_groups(connection))  # clean-up may have taken one meanwhile
        return [
            Damage(
                group,
                problems[group.ref],
                sorted(keys_of(connection, images_served(connection, group)).values()),
            )
            for group in groups
            if group.ref in problems and group in still_named and is_needed(connection, group)
        ]


def check_catalog(connection: Connection, name: str) -> None:
    if connection.dialect.name == "sqlite":
        try:
            found = connection.exec_driver_sql("PRAGMA integrity_check(3)").scalars().all()
        except DatabaseError as error:
            found = [str(error.orig)]
        if found != ["ok"]:
            raise OstendError(f"{name} is damaged ({'; '.join(found)}). Use `ostend restore-backup`.")


def is_needed(connection: Connection, group: Group) -> bool:
    """Damage to one that serves no image, as after a repair, harms nothing."""
    return group.kind not in (VECTORS, THUMBNAILS) or bool(images_served(connection, group))
