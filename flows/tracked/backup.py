from prefect import flow

from ostend.flows.backup import backup
from ostend.flows.tracking import TrackedRunner
from ostend.storage.store import Store
from ostend.storage.upkeep.backups import Backup


@flow(name="ostend-backup", persist_result=False)
def backup_flow(
    collection: str, destination: str | None = None, scheduler: str | None = None, workers: int | None = None
) -> Backup:
    """Back up the collection while it is in use."""
    with TrackedRunner(scheduler, workers) as runner:
        return backup(Store.open(collection), runner, destination)
