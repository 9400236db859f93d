"""Takes back a collection that was made for an addition which then failed."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, select

from ostend.encoders import EncoderSpec
from ostend.errors import OstendError
from ostend.settings import SETTINGS_FILE
from ostend.storage.formats import clear_away
from ostend.storage.hosts import MARKERS
from ostend.storage.leases import standing_tokens
from ostend.storage.schema.accounts import accounts
from ostend.storage.schema.library import images
from ostend.storage.schema.log import entries
from ostend.storage.store import ARRAYS_FOLDER, CATALOG_FILE, CREATION_LOCK, Store

_MADE = f"{CATALOG_FILE}*", ARRAYS_FOLDER, MARKERS, CREATION_LOCK, SETTINGS_FILE, "backups"


@contextmanager
def undone_on_failure(path: str | os.PathLike[str]) -> Iterator[Callable[[EncoderSpec], None]]:
    """Gives a function that makes the collection. It goes again if the block fails while it is empty."""
    folder, made = Path(path).expanduser().resolve(), False
    new_folders = [one for one in (folder, *folder.parents) if not one.exists()]
    before = set(folder.iterdir()) if folder.is_dir() else set()

    def create(spec: EncoderSpec) -> None:
        nonlocal made
        Store.create(folder, spec).close()
        made = True

    try:
        yield create
    except BaseException:
        with suppress(OstendError, OSError):  # the first error is the one to show
            if made and _dissolve(Store.open(folder)):
                for entry in {entry for pattern in _MADE for entry in folder.glob(pattern)} - before:
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
                for empty in new_folders:
                    empty.rmdir()
        raise


def _dissolve(store: Store) -> bool:
    """The tables go first, so that a process that has it open too gets an error and writes into no void."""
    with closing(store), store.catalog.write() as connection:
        if _is_in_use(connection):
            return False
        clear_away(connection)
    with suppress(OstendError):
        for group, _ in list(store.arrays.groups()):
            store.arrays.delete(group)
    return True


def _is_in_use(connection: Connection) -> bool:
    filled = (connection.execute(select(table).limit(1)).first() for table in (images, entries, accounts))
    return any(filled) or bool(standing_tokens(connection))
