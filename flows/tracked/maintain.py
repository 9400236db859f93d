from prefect import flow

from ostend.flows.maintain import Maintained, maintain
from ostend.flows.tracking import TrackedRunner
from ostend.storage.store import Store


@flow(name="ostend-maintain", persist_result=False)
def maintain_flow(collection: str, scheduler: str | None = None, workers: int | None = None) -> Maintained:
    """Compact segments, index new images and delete what nothing needs."""
    with TrackedRunner(scheduler, workers) as runner:
        return maintain(Store.open(collection), runner)
