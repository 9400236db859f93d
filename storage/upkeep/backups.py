"""Backups: dated copies of the catalog, which share one copy of each Zarr group that they name."""

import os
import shutil
import tempfile
import time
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
from ostend.storage.formats import is_outdated, migrate
from ostend.storage.groups import Group, named_groups
from ostend.storage.homes import leases_among
from ostend.storage.schema.base import collection, leases, runs
from ostend.storage.schema.models import tags, versions
from ostend.storage.secrecy import share_like
from ostend.storage.shelves import Folder, sync
from ostend.storage.store import ARRAYS_FOLDER, CATALOG_FILE, Store
from ostend.storage.upkeep.checking import check_catalog, is_needed
from ostend.storage.upkeep.copies import load_catalog, save_catalog

SNAPSHOTS = "????-??-??T*.sqlite"  # after the time: _ and the token of its run's lease
INCOMPLETE = "-incomplete.sqlite"  # ends the name of one that lacks a damaged group
COVERED = ".covered"  # beside a whole one: what the catalog held, in brief
VERIFY_EVERY_S = 7 * 86400
VERIFY_EARLY_BYTES = 1 << 30  # at each backup, so that a small one is verified whole


@dataclass(frozen=True)
class Backup:
    file: Path
    copied: int  # Zarr groups that no earlier backup held, or held damaged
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


def own_snapshots(store: Store, folder: Path) -> list[Path]:
    """Oldest first. Copies of a SQLite collection write to the same folder, unless it was copied too."""
    found = sorted(folder.glob(SNAPSHOTS))
    if not (store.folder / CATALOG_FILE).exists():
        return found
    with store.catalog.read() as connection:
        own = leases_among(connection, map(_lease_of, found))
    if folder.resolve().is_relative_to(store.folder):
        own = dict.fromkeys(["", *own], True)
    return [snapshot for snapshot in found if own.get(_lease_of(snapshot))]


def write_backup(store: Store, folder: Path, lease: str, verify: bool = True) -> Backup:
    """Under the backup lease, which keeps clean-up from what is still to be copied."""
    folder.mkdir(parents=True, exist_ok=True)
    name, draft = f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%f}_{lease}", folder / "unfinished.sqlite"
    with FileLock(folder / ".lock"):
        with store.catalog.read() as connection:
            save_catalog(connection, draft)
        with closing(Catalog.sqlite(draft, shared=False)) as copy, copy.write() as connection:
            check_catalog(connection, store.catalog.name)  # or its copies would push out every sound one
            _trim(connection)
            wanted = named_groups(connection)
            new = [one for one in wanted if not _manifest(folder, one.ref.path).exists()]
            new += _rotten(folder, set(wanted) - set(new)) if verify else []
            failed = copy_groups(new, store.arrays, arrays_in(folder))  # the marks are saved all the same
            damaged = [group.ref.path for group in failed if is_needed(connection, group)]
        file = folder / f"{name}{INCOMPLETE if damaged else '.sqlite'}"
        file.with_suffix(".groups").write_text("".join(f"{group.ref.path}\n" for group in wanted))
        share_like(store.folder / CATALOG_FILE, draft)
        for written in file.with_suffix(".groups"), draft:
            sync(written)
        draft.rename(file)
        sync(folder)
        _forget_old(folder, own_snapshots(store, folder), read_settings(store.folder).backups_kept)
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
    snapshots = _snapshots_at(Path(backup).expanduser())
    with _opened(snapshots[-1]) as source:
        _check_one_history(source, snapshots)
        with Store.founding(path, catalog_url, arrays_url) as (target, uid, arrays):
            load_catalog(source, target)
            target.execute(update(collection).values(uid=uid))
            failed = copy_groups(named_groups(source), arrays_in(snapshots[-1].parent), arrays)
        return [group.ref.path for group in failed if is_needed(source, group)]


def _trim(connection: Connection) -> None:
    """No run goes on in a backup, and of the models it keeps only the live and the tagged."""
    connection.execute(delete(leases))
    connection.execute(delete(runs).where(runs.c.ended.is_(None)))
    live = select(collection.c.live_version).where(collection.c.live_version.is_not(None))
    others = versions.c.id.not_in(live), versions.c.id.not_in(select(tags.c.version))
    connection.execute(update(versions).where(*others).values(stored=None))


def _manifest(folder: Path, path: str) -> Path:
    return folder / ARRAYS_FOLDER / path / MANIFEST


def _rotten(folder: Path, held: set[Group]) -> list[Group]:
    """Reads those that are due, and some ahead of time. A manifest's time is that of its last reading."""
    verified = {group: _manifest(folder, group.ref.path).stat().st_mtime for group in held}
    rotten, read, due = [], 0, time.time() - VERIFY_EVERY_S
    for group in sorted(held, key=verified.__getitem__):
        if read > VERIFY_EARLY_BYTES and verified[group] > due:
            break
        try:
            arrays = arrays_in(folder).read(group.ref, fresh=True).arrays
        except (Damaged, OSError):
            rotten.append(group)
        else:
            read += sum(array.nbytes for array in arrays.values())
            _manifest(folder, group.ref.path).touch()
    return rotten


def _lease_of(snapshot: Path) -> str:
    """Empty for one of format 1."""
    return snapshot.stem.partition("_")[2].partition("-")[0]


def _forget_old(folder: Path, own: list[Path], count: int) -> None:
    """An incomplete backup pushes out no whole one, which may hold the last copy of supplied vectors."""
    whole = [snapshot for snapshot in own if not snapshot.name.endswith(INCOMPLETE)]
    for old in set(own[:-1]) - set(whole[-count:]):
        for suffix in ".sqlite", ".groups", COVERED:
            old.with_suffix(suffix).unlink(missing_ok=True)
    lists = [snapshot.with_suffix(".groups") for snapshot in folder.glob(SNAPSHOTS)]
    if all(listed.exists() for listed in lists):
        used, arrays = {path for listed in lists for path in listed.read_text().split()}, arrays_in(folder)
        for path in [path for path, _ in arrays.groups() if path not in used]:
            arrays.delete(path)


def _snapshots_at(path: Path) -> list[Path]:
    """A snapshot itself, or those in a backup folder, oldest first."""
    if path.is_file():
        return [path]
    found = sorted([*path.glob(SNAPSHOTS), *path.glob(f"*/{SNAPSHOTS}")])
    if not found:
        raise OstendError(f"There is no backup in {path}. By default they lie in a collection's backups/.")
    if len({snapshot.parent for snapshot in found}) > 1:
        raise OstendError(f"{path} holds backups of several collections. Name one of its subfolders.")
    return found


def _check_one_history(newest: Connection, snapshots: list[Path]) -> None:
    """The newest stands for a folder only if it descends from all the others."""
    known = leases_among(newest, map(_lease_of, snapshots))
    if apart := [old for old in snapshots[:-1] if _lease_of(old) and _lease_of(old) not in known]:
        raise OstendError(
            f"{apart[-1].parent} holds backups of several copies of one collection. Name a file, such as "
            f"{snapshots[-1].name}, the newest of one copy, or {apart[-1].name}, that of another."
        )


@contextmanager
def _opened(file: Path) -> Iterator[Connection]:
    """A copy in today's format. The backup itself is never changed."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Catalog.sqlite(Path(shutil.copyfile(file, Path(scratch, file.name))), shared=False)
        with closing(copy), copy.write() as connection:
            if is_outdated(connection, file):
                migrate(connection)
            yield connection
