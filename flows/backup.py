"""The backup pipeline."""

import hashlib
import os
import time

from sqlalchemy import select

from ostend.errors import OstendError, some_of
from ostend.flows.runner import Runner
from ostend.storage.feedback.log import last_entry
from ostend.storage.schema.accounts import access_tokens, accounts
from ostend.storage.schema.models import tags
from ostend.storage.store import Store, read_state
from ostend.storage.upkeep.backups import (
    COVERED,
    VERIFY_EVERY_S,
    Backup,
    backup_folder,
    own_snapshots,
    write_backup,
)
from ostend.storage.upkeep.cleanup import BACKUP_LEASE


def needs_backup(store: Store) -> bool:
    """Also once a week with nothing new, so that the arrays in the backup are verified."""
    covered, written = _last_backup(store)
    return covered != _digest(store) or time.time() - written > VERIFY_EVERY_S


def has_unsaved_entries(store: Store) -> bool:
    """Whether the log holds marks or decisions that the last backup lacks."""
    saved = _last_backup(store)[0].partition(" ")[0] or "0"
    with store.catalog.read() as connection:
        return saved != str(last_entry(connection))


def backup(
    store: Store, runner: Runner, destination: str | os.PathLike[str] | None = None, verify: bool = True
) -> Backup:
    """Safe while the collection is in use. `verify` is about the arrays that earlier backups copied."""
    folder = backup_folder(store, destination)
    with runner.run(store, "backup", BACKUP_LEASE) as lease:
        digest = _digest(store)
        try:
            written = runner.stage("Back up", write_backup, store, folder, lease.token, verify)
        except OSError as error:
            raise OstendError(
                f"The backup in {folder} cannot be written: {error.strerror}. Choose another folder, "
                "or mend this one."
            ) from error
        if written.damaged:
            raise OstendError(
                f"The catalog is saved in {written.file}, but {some_of(written.damaged)} is damaged. "
                "Run `ostend check --repair`, and back up again."
            )
        written.file.with_suffix(COVERED).write_text(digest)
    return written


def _last_backup(store: Store) -> tuple[str, float]:
    """Its digest and time, if it is whole."""
    files = [snapshot.with_suffix(COVERED) for snapshot in own_snapshots(store, backup_folder(store))]
    return (files[-1].read_text(), files[-1].stat().st_mtime) if files and files[-1].exists() else ("", 0)


def _digest(store: Store) -> str:
    """Starts with the last log entry, and changes with anything that cannot be recomputed."""
    with store.catalog.read() as connection:
        small = [
            sorted(map(repr, connection.execute(select(table)))) for table in (accounts, access_tokens, tags)
        ]
        rest = hashlib.sha256(repr((read_state(connection).generation, small)).encode())
        return f"{last_entry(connection)} {rest.hexdigest()}"
