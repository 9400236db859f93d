from typing import Any

from prefect import flow

from ostend.flows.learn import LearnReport, Request, learn
from ostend.flows.tracking import TrackedRunner
from ostend.storage.store import Store


@flow(name="ostend-learn", persist_result=False)
def learn_flow(
    collection: str,
    method: str | None = None,
    components: list[int] | None = None,
    seed: int = 0,
    options: dict[str, Any] | None = None,
    cold: bool = False,
    partition_rows: int | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
) -> LearnReport:
    """Fit candidates to the images and the log, score them, and put the best live."""
    request = Request.checked(method, components, seed, options or {})
    with TrackedRunner(scheduler, workers) as runner:
        return learn(Store.open(collection), runner, request, partition_rows, cold)
