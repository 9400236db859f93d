"""Takes the due runs of a collection's deployments from Prefect, and carries them out one after the other.

Prefect's own `serve` would start a process for each, which costs seconds even where there is nothing to do.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from queue import Empty, SimpleQueue
from typing import cast
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.responses import FlowRunResponse, SetStateStatus
from prefect.exceptions import Abort, ObjectNotFound
from prefect.flow_engine import run_flow
from prefect.states import Crashed, Pending, State

from ostend.errors import OstendError
from ostend.flows.runs import runs_under_way
from ostend.flows.service.deployments import deploy
from ostend.flows.service.jobs import JOBS, Job, calls_for_learning
from ostend.flows.service.messages import AgentOrders, Ask, Busy, Said
from ostend.flows.service.unattended import IF_NEEDED, SKIPPED, unattended
from ostend.flows.tracking import watcher
from ostend.progress import Progress
from ostend.settings import read_settings
from ostend.storage.feedback import log
from ostend.storage.store import Store

LOOK_EVERY_S = 1  # at the experience log
ASK_PREFECT_EVERY_S = 10
LIFE_S = 30 * 86400  # the workers' certificate lasts a year


class Dispatcher(ExitStack):
    def __init__(self, orders: AgentOrders, tell: Callable[[object], None]) -> None:
        super().__init__()
        self._tell = tell
        self._store = Store.open(orders.collection)
        self._schedules = read_settings(orders.collection).schedules
        self._client = self.enter_context(get_client(sync_client=True))
        made = deploy(
            self._client, self._store, None, True, scheduler=orders.scheduler, workers=orders.workers
        )
        self._deployments = {one.job: one.id for one in made}
        self._mine = {one.id: JOBS[one.job] for one in made if not one.work_pool}
        self.callback(self._pause)
        self._upcoming: list[FlowRunResponse] = []
        self._next_question = 0.0
        self._looked_at = self._learning_asked_at = 0  # log entries
        self._last_skipped: dict[Job, UUID] = {}
        self._shown = Progress(""), 0.0

        self._close_abandoned_runs()
        with self._store.catalog.read() as connection:
            overdue = [Ask(job.name) for job in JOBS.values() if job.overdue(connection, self._schedules)]
        for ask in (*orders.first, *overdue):
            self._create(ask)

    def run(self, asked: SimpleQueue[Ask]) -> None:
        end, trouble = time.monotonic() + LIFE_S, None
        while time.monotonic() < end:
            worked = False
            try:
                self._watch_the_log()
                worked = self._do_next()
                with suppress(Empty):
                    self._create(asked.get(timeout=0 if worked else LOOK_EVERY_S))
                trouble = None
            except (OstendError, httpx.HTTPError) as error:  # the catalog or Prefect is away for a while
                if trouble is None:
                    self._tell(Said(f"Schedules wait: {error or type(error).__name__}"))
                trouble = error
                time.sleep(LOOK_EVERY_S)

    def _create(self, ask: Ask) -> None:
        tags = [] if ask.parameters else [IF_NEEDED]
        self._client.create_flow_run_from_deployment(
            self._deployments[ask.job], parameters=ask.parameters, tags=tags
        )
        self._next_question = 0

    def _watch_the_log(self) -> None:
        if not self._schedules.learn or not self._schedules.learn_after:
            return
        with self._store.catalog.read() as connection:
            last = log.last_entry(connection)
            called = last != self._looked_at and calls_for_learning(
                connection, self._learning_asked_at, self._schedules.learn_after
            )
        if called:
            self._create(Ask("learn"))
            self._learning_asked_at = last
        self._looked_at = last

    def _do_next(self) -> bool:
        if self._mine and time.monotonic() >= self._next_question:
            self._upcoming = self._ask_prefect()
            self._next_question = time.monotonic() + ASK_PREFECT_EVERY_S
        if not self._upcoming or _due(self._upcoming[0]) > datetime.now(UTC):
            return False
        with self._store.catalog.read() as connection:
            if runs_under_way(connection):  # by a command, or on another host
                return False
        with suppress(ObjectNotFound, Abort):  # someone has deleted or cancelled it
            self._carry_out(self._upcoming.pop(0))
        return True

    def _ask_prefect(self) -> list[FlowRunResponse]:
        """Oldest first. Of the times that a job has missed, one is kept."""
        now = datetime.now(UTC)
        soon = now + timedelta(seconds=ASK_PREFECT_EVERY_S)
        kept, late = [], set()
        for run in sorted(
            self._client.get_scheduled_flow_runs_for_deployments(list(self._mine), soon), key=_due
        ):
            if IF_NEEDED in run.tags and _due(run) <= now:
                if run.deployment_id in late:
                    self._delete(run.id)
                    continue
                late.add(run.deployment_id)
            kept.append(run)
        return kept

    def _carry_out(self, run: FlowRunResponse) -> None:
        job = self._mine[cast(UUID, run.deployment_id)]
        if self._client.set_flow_run_state(run.id, Pending()).status != SetStateStatus.ACCEPT:
            return  # another host has taken it
        watching = watcher.set(lambda event: self._show(job, event))
        try:
            state = run_flow(unattended(job), self._client.read_flow_run(run.id), return_type="state")
        finally:
            watcher.reset(watching)
            self._tell(Busy(None))
        assert isinstance(state, State)
        if state.name == SKIPPED:  # the last one shows that the schedule is alive, and the rest is clutter
            if job in self._last_skipped:
                self._delete(self._last_skipped[job])
            self._last_skipped[job] = run.id
        else:
            outcome = (
                "done" if state.is_completed() else f"failed. {(state.message or '').partition(': ')[2]}"
            )
            self._tell(Said(f"{job.flow}: {outcome}"))

    def _show(self, job: Job, event: Progress) -> None:
        shown, at = self._shown
        if event.stage != shown.stage or time.monotonic() - at > 0.5:
            self._shown = event, time.monotonic()
            count = f", {event.done:,} of {event.total:,}" if event.total else ""
            self._tell(Busy(f"{job.flow.capitalize()}: {event.stage.lower()}{count}"))

    def _close_abandoned_runs(self) -> None:
        """Those of an agent that was killed, which Prefect would show as running for ever."""
        unfinished = FlowRunFilter.model_validate(
            {
                "deployment_id": {"any_": list(self._mine)},
                "state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}},
            }
        )
        with self._store.catalog.read() as connection:
            alive = {run.prefect_run for run in runs_under_way(connection)}
        for run in self._client.read_flow_runs(flow_run_filter=unfinished) if self._mine else ():
            if str(run.id) not in alive:
                self._client.set_flow_run_state(
                    run.id, Crashed(message="Its process was killed."), force=True
                )

    def _delete(self, run: UUID) -> None:
        with suppress(ObjectNotFound):
            self._client.delete_flow_run(run)

    def _pause(self) -> None:
        """So that no late runs pile up while nothing is there to take them."""
        with suppress(httpx.HTTPError, ObjectNotFound):
            for deployment in self._mine:
                self._client.pause_deployment(deployment)


def _due(run: FlowRunResponse) -> datetime:
    return run.next_scheduled_start_time or datetime.now(UTC)
