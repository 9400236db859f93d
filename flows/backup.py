"""The backup pipeline."""

import hashlib
import os

from sqlalchemy import select

from ostend.errors import OstendError, some_of
from ostend.flows.runner import Runner
from ostend.storage.backups import SNAPSHOTS, Backup, backup_folder, write_backup
from ostend.storage.cleanup import BACKUP_LEASE
from ostend.storage.log import last_entry
from ostend.storage.schema.accounts import access_tokens, accounts
from ostend.storage.schema.models import tags
from ostend.storage.store import Store, read_state

COVERED = "covered.txt"


def needs_backup(store: Store) -> bool:
    folder = backup_folder(store)
    if not any(folder.glob(SNAPSHOTS)) or not (folder / COVERED).exists():
        return True
    return (folder / COVERED).read_text() != _digest(store)


def backup(store: Store, runner: Runner, destination: str | os.PathLike[str] | None = None) -> Backup:
    """Safe while the collection is in use."""
    folder = backup_folder(store, destination)
    with runner.run(store, "backup", BACKUP_LEASE):
        digest = _digest(store)
        written = runner.stage("Back up", write_backup, store, folder)
        if written.damaged:
            raise OstendError(
                f"The catalog is saved in {written.file}, but {some_of(written.damaged)} is damaged. "
                "Run `ostend check --repair`, and back up again."
            )
        (folder / COVERED).write_text(digest)
    return written


def _digest(store: Store) -> str:
    """Changes with anything that cannot be recomputed."""
    with store.catalog.read() as connection:
        small = [
            sorted(map(repr, connection.execute(select(table)))) for table in (accounts, access_tokens, tags)
        ]
        return hashlib.sha256(
            repr((last_entry(connection), read_state(connection).generation, small)).encode()
        ).hexdigest()
