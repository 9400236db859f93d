from prefect import flow

from ostend.flows.repair import Repair, repair
from ostend.flows.tracking import TrackedRunner
from ostend.storage.store import Store


@flow(name="ostend-repair", persist_result=False)
def repair_flow(collection: str, scheduler: str | None = None, workers: int | None = None) -> Repair:
    """Take what is damaged from a backup, or compute it again."""
    with TrackedRunner(scheduler, workers) as runner:
        return repair(Store.open(collection), runner)
