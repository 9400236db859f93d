"""Backups: dated copies of the catalog, which share one copy of each Zarr group that they name."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, delete, select, update

from ostend.errors import OstendError
from ostend.settings import read_settings
from ostend.storage.arrays import MANIFEST, Arrays, Damaged
from ostend.storage.catalog import Catalog
from ostend.storage.checking import check_catalog, is_needed
from ostend.storage.copies import load_catalog, save_catalog
from ostend.storage.formats import is_outdated, migrate
from ostend.storage.groups import Group, named_groups
from ostend.storage.schema.base import collection, leases, runs
from ostend.storage.schema.models import tags, versions
from ostend.storage.shelves import Folder, sync
from ostend.storage.store import ARRAYS_FOLDER, Store

SNAPSHOTS = "????-??-??T*.sqlite"
INCOMPLETE = "-incomplete.sqlite"  # ends the name of one that lacks a damaged group


@dataclass(frozen=True)
class Backup:
    file: Path
    copied: int  # Zarr groups that no earlier backup held
    damaged: list[str]  # those that could not be copied


def backup_folder(store: Store, given: str | os.PathLike[str] | None = None) -> Path:
    """Named for the collection's uid, so that collections can share a destination."""
    parent = (
        Path(given).expanduser().resolve()
        if given
        else store.folder / Path(read_settings(store.folder).backup_folder).expanduser()
    )
    return parent / store.state().uid


def arrays_in(folder: Path) -> Arrays:
    return Arrays(Folder(folder / ARRAYS_FOLDER))


def write_backup(store: Store, folder: Path) -> Backup:
    """Under the backup lease, which keeps clean-up from what is still to be copied."""
    folder.mkdir(parents=True, exist_ok=True)
    begun, draft = f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%f}", folder / "unfinished.sqlite"
    with FileLock(folder / ".lock"):
        with store.catalog.read() as connection:
            save_catalog(connection, draft)
        with closing(Catalog.sqlite(draft, shared=False)) as copy, copy.write() as connection:
            check_catalog(connection, store.catalog.name)  # or its copies would push out every sound one
            _trim(connection)
            wanted = named_groups(connection)
            new = [one for one in wanted if not (folder / ARRAYS_FOLDER / one.ref.path / MANIFEST).exists()]
            failed = copy_groups(new, store.arrays, arrays_in(folder))  # the marks are saved all the same
            damaged = [group.ref.path for group in failed if is_needed(connection, group)]
        file = folder / f"{begun}{INCOMPLETE if damaged else '.sqlite'}"
        file.with_suffix(".groups").write_text("".join(f"{group.ref.path}\n" for group in wanted))
        for written in file.with_suffix(".groups"), draft:
            sync(written)
        draft.rename(file)
        sync(folder)
        _forget_old(folder, read_settings(store.folder).backups_kept)
    return Backup(file, len(new) - len(failed), damaged)


def copy_groups(groups: Iterable[Group], source: Arrays, target: Arrays) -> list[Group]:
    """Returns those that are missing or damaged in the source."""
    failed = []
    for group in groups:
        try:
            source.copy(group.ref, target)
        except Damaged:
            failed.append(group)
    return failed


def restore(
    backup: str | os.PathLike[str],
    path: str | os.PathLike[str],
    catalog_url: str | None,
    arrays_url: str | None,
) -> list[str]:
    """Into a new collection. Returns the groups that the backup lacks, for a repair to recompute."""
    file = _snapshot_at(Path(backup).expanduser())
    with _opened(file) as source, Store.founding(path, catalog_url, arrays_url) as (target, uid, arrays):
        load_catalog(source, target)
        target.execute(update(collection).values(uid=uid))
        failed = copy_groups(named_groups(source), arrays_in(file.parent), arrays)
        return [group.ref.path for group in failed if is_needed(source, group)]


def _trim(connection: Connection) -> None:
    """No run goes on in a backup, and of the models it keeps only the live and the tagged."""
    connection.execute(delete(leases))
    connection.execute(delete(runs).where(runs.c.ended.is_(None)))
    live = select(collection.c.live_version).where(collection.c.live_version.is_not(None))
    others = versions.c.id.not_in(live), versions.c.id.not_in(select(tags.c.version))
    connection.execute(update(versions).where(*others).values(stored=None))


def _forget_old(folder: Path, count: int) -> None:
    """An incomplete backup pushes out no whole one, which may hold the last copy of supplied vectors."""
    snapshots = sorted(folder.glob(SNAPSHOTS))
    whole = [snapshot for snapshot in snapshots if not snapshot.name.endswith(INCOMPLETE)]
    kept = {*whole[-count:], snapshots[-1]}
    for old in set(snapshots) - kept:
        old.unlink()
        old.with_suffix(".groups").unlink(missing_ok=True)
    lists = [snapshot.with_suffix(".groups") for snapshot in kept]
    if all(listed.exists() for listed in lists):
        used, arrays = {path for listed in lists for path in listed.read_text().split()}, arrays_in(folder)
        for path in [path for path, _ in arrays.groups() if path not in used]:
            arrays.delete(path)


def _snapshot_at(path: Path) -> Path:
    """A snapshot itself, or the newest in a backup folder."""
    if path.is_file():
        return path
    found = sorted([*path.glob(SNAPSHOTS), *path.glob(f"*/{SNAPSHOTS}")])
    if not found:
        raise OstendError(f"There is no backup in {path}. By default they lie in a collection's backups/.")
    if len({snapshot.parent for snapshot in found}) > 1:
        raise OstendError(f"{path} holds backups of several collections. Name one of its subfolders.")
    return found[-1]


@contextmanager
def _opened(file: Path) -> Iterator[Connection]:
    """A copy in today's format. The backup itself is never changed."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Catalog.sqlite(Path(shutil.copyfile(file, Path(scratch, file.name))), shared=False)
        with closing(copy), copy.write() as connection:
            if is_outdated(connection, file):
                migrate(connection)
            yield connection
