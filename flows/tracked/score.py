from prefect import flow

from ostend.flows.score import score
from ostend.flows.tracking import TrackedRunner
from ostend.storage.models.rounds import Score
from ostend.storage.store import Store


@flow(name="ostend-score", persist_result=False)
def score_flow(collection: str, scheduler: str | None = None, workers: int | None = None) -> list[Score]:
    """Score each stored candidate on today's log."""
    with TrackedRunner(scheduler, workers) as runner:
        return score(Store.open(collection), runner)
