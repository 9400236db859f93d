"""What the deployments run: each flow, ended at once if it has nothing to do, and retried if it fails."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any

from prefect import Flow, get_client
from prefect.client.schemas.objects import FlowRunPolicy
from prefect.runtime import flow_run
from prefect.states import Completed

from ostend import flows
from ostend.errors import OstendError
from ostend.flows.runs import error_text, note_outcome
from ostend.flows.service.jobs import JOBS, Job
from ostend.settings import read_settings
from ostend.storage.store import Store

IF_NEEDED = (
    "auto-scheduled"  # the tag that Prefect gives a schedule's runs; one that a person starts has none
)
SKIPPED = "Skipped"


def __getattr__(name: str) -> Flow[..., Any]:
    """A Prefect worker finds each job here by its name."""
    if name not in JOBS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return unattended(JOBS[name])


@cache
def unattended(job: Job) -> Flow[..., Any]:
    tracked = getattr(flows, f"{job.flow}_flow")

    @wraps(tracked.fn)
    def run(collection: str, *arguments: Any, **named: Any) -> Any:
        _ask_for_retries(Path(collection))
        with closing(Store.open(collection)) as store, _on_record(store, job):
            if IF_NEEDED in flow_run.tags and not job.needed(store):
                return Completed(name=SKIPPED, message="There was nothing to do.")
            return tracked.fn(collection, *arguments, **named)

    return Flow(run, name=tracked.name, persist_result=False)


def _ask_for_retries(collection: Path) -> None:
    """From inside the run, since their number is the collection's setting and not the flow's."""
    if flow_run.run_count == 1:
        schedules = read_settings(collection).schedules
        policy = FlowRunPolicy(
            retries=schedules.retries, retry_delay=round(schedules.retry_after.total_seconds())
        )
        with get_client(sync_client=True) as client:
            client.update_flow_run(flow_run.id, empirical_policy=policy)


@contextmanager
def _on_record(store: Store, job: Job) -> Iterator[None]:
    def note(error: str | None) -> None:
        with suppress(OstendError), store.catalog.write() as connection:  # the catalog may be what failed
            note_outcome(connection, job.flow, error, flow_run.id)

    try:
        yield
    except Exception as failure:
        note(error_text(failure))
        raise
    note(None)
