"""Keeps copies of a SQLite collection from deleting each other's arrays and backups.

A copied folder shares its `arrays_url` and `backup_folder` with the original, which is not told of it.
So a catalog deletes there only what was written under its own leases, and a copy disowns the earlier ones.
Mistaking a moved folder for a copy costs some space, and nothing else.
"""

import os
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from ostend.storage.arrays import Arrays
from ostend.storage.catalog import Catalog, batches
from ostend.storage.groups import CANDIDATES, MODEL, named_groups
from ostend.storage.schema.homes import home, spared, writers
from ostend.storage.shelves import ArraysUnavailable

CLAIMS, CLAIMED_PATHS = "claims", "paths.txt"
NO_GRACE = "segments/", "thumbnails/", "scratch/"  # unless `spared` lists it, no catalog ever named it
GRACE_S = 7 * 86400  # for a copy to be opened, and so to claim its untagged models


def settle(catalog: Catalog, file: Path, shared: Arrays | None) -> None:
    """At each opening: notices that the catalog's `file` is a copy, and claims the models that it names."""
    here = {"inode": str(file.stat().st_ino), "path": os.fsencode(file)}
    with catalog.read() as connection:
        known = connection.execute(select(home)).first()
    if known is None or (known.inode, known.path) != tuple(here.values()):
        with catalog.write() as connection:
            known = connection.execute(select(home)).first()  # another process may have been first
            if known is None or _is_copy(known, file):
                connection.execute(update(writers).values(inherited=True))
                connection.execute(delete(home))
                connection.execute(insert(home).values(claimed=False, **here))
            known = connection.execute(update(home).values(here).returning(home)).one()
    if shared and not known.claimed:
        with suppress(ArraysUnavailable):  # marking needs no arrays, and the next opening tries again
            _claim(catalog, shared)


def leases_among(connection: Connection, tokens: Iterable[str]) -> dict[str, bool]:
    """Those in this catalog's history, and whether each is its own and not inherited."""
    query = select(writers.c.token, ~writers.c.inherited)
    return {
        token: own
        for some in batches(sorted(set(tokens)))
        for token, own in connection.execute(query.where(writers.c.token.in_(some)))
    }


def claimed_paths(arrays: Arrays, found: Iterable[str]) -> set[str]:
    claims = [path for path in found if path.startswith(f"{CLAIMS}/")]
    paths: set[str] = set()
    for claim in claims:
        with suppress(FileNotFoundError):  # its writer was killed, or is not done
            paths.update(arrays.shelf.local(f"{claim}/{CLAIMED_PATHS}").read_text().split())
    return paths


def unneeded_by_copies(connection: Connection, unused: dict[str, str]) -> tuple[list[str], list[str]]:
    """Of unused groups with their leases: those that may go now, and those whose grace has yet to begin."""
    own, now = leases_among(connection, unused.values()), time.time()
    until = {row.path: row.until for row in connection.execute(select(spared))}
    mine = [path for path, lease in unused.items() if own.get(lease)]
    lapsed = [path for path in mine if until.get(path) and until[path] < now]
    unseen = [path for path in mine if path not in until]
    waiting = [path for path in unseen if not path.startswith(NO_GRACE)]
    return lapsed + [path for path in unseen if path.startswith(NO_GRACE)], waiting


def begin_grace(connection: Connection, paths: list[str], ended: list[str]) -> None:
    """For `paths`, and forgets that of the groups in `ended`."""
    if paths:
        connection.execute(insert(spared), [{"path": path, "until": time.time() + GRACE_S} for path in paths])
    for some in batches(ended):
        connection.execute(delete(spared).where(spared.c.path.in_(some)))


def _is_copy(known: Row[Any], file: Path) -> bool:
    """A renamed folder keeps its inodes. So does a cloned volume, but there the original is still about."""
    with suppress(OSError):
        if not file.samefile(os.fsdecode(known.path)):
            return True
    return bool(known.inode != str(file.stat().st_ino))


def _claim(catalog: Catalog, arrays: Arrays) -> None:
    with catalog.read() as connection:
        paths = [group.ref.path for group in named_groups(connection) if group.kind in (CANDIDATES, MODEL)]
    if paths:
        arrays.shelf.put(f"{CLAIMS}/copy-{uuid.uuid4().hex[:12]}", {CLAIMED_PATHS: "\n".join(paths).encode()})
    with catalog.write() as connection:
        connection.execute(update(home).values(claimed=True))
