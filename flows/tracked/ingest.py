from prefect import flow

from ostend.flows.ingest import Report, ingest
from ostend.flows.tracking import TrackedRunner
from ostend.storage.store import Store


@flow(name="ostend-ingest", persist_result=False)
def ingest_flow(
    collection: str,
    source: str | None = None,
    source_name: str | None = None,
    confirm_removals: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Report:
    """Scan a source, or all of them, and encode what is new."""
    with TrackedRunner(scheduler, workers) as runner:
        return ingest(Store.open(collection), runner, source, source_name, confirm_removals)
