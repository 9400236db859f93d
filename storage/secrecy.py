"""Who may read a SQLite catalog and its copies, which hold password hashes and tokens."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from ostend.errors import OstendError

OWNER, OWNER_AND_GROUP = 0o600, 0o660


def allowed_in(folder: Path) -> int:
    """A folder that its group may write to, or that hands its group down, is shared on purpose."""
    return OWNER_AND_GROUP if folder.stat().st_mode & (stat.S_IWGRP | stat.S_ISGID) else OWNER


def close_to_others(catalog: Path) -> None:
    """With its write-ahead log, as after an unzip or under an earlier release. Only a file's owner can."""
    group, allowed = catalog.parent.stat().st_gid, allowed_in(catalog.parent)
    for file in (catalog.with_name(catalog.name + ending) for ending in ("", "-wal", "-shm")):
        with suppress(OSError):
            mode = file.stat().st_mode & allowed
            # `chmod -R g+w` on a private catalog leaves out the reading that it needs too.
            _give(file, mode | (stat.S_IRGRP if mode & stat.S_IWGRP else 0), group)
    if not os.access(catalog, os.R_OK):
        raise OstendError(
            f"{catalog} is closed to you. Its owner can share the collection with a Unix group: "
            "docs/storage.md says how."
        )


def share_like(catalog: Path, copy: Path) -> None:
    """Opens a private copy to the catalog's group, if the catalog is. One in PostgreSQL has no file."""
    with suppress(OSError):
        found = catalog.stat()
        _give(copy, found.st_mode & OWNER_AND_GROUP, found.st_gid)


def _give(file: Path, mode: int, group: int) -> None:
    found = file.stat()
    if mode & stat.S_IRWXG and found.st_gid != group:
        try:
            os.chown(file, -1, group)
        except PermissionError:  # its owner is no member, and their own group was not meant
            mode &= OWNER
    if stat.S_IMODE(found.st_mode) != mode:
        file.chmod(mode)
