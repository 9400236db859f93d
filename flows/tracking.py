"""Runs a pipeline's stages as tasks of the current Prefect flow run."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import ParamSpec, TypeVar
from uuid import UUID

import httpx
from prefect import task
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import TerminationSignal
from prefect.runtime import flow_run

from ostend.flows.runner import Runner
from ostend.progress import Listener, Progress, ignore
from ostend.tasks.pools import Pool

P = ParamSpec("P")
T = TypeVar("T")
PROGRESS_EVERY_S = 5
SILENCE_AFTER_FAILURE_S = 600

# A flow's parameters go to the server as JSON, so whoever watches a run leaves their listener here.
watcher: ContextVar[Listener] = ContextVar("watcher", default=ignore)


class TrackedRunner(Runner):
    def __init__(self, scheduler: str | None = None, workers: int | None = None) -> None:
        super().__init__(self._report, scheduler, workers)
        self.prefect_run = flow_run.id
        self._watcher = watcher.get()
        self._bars: dict[str, UUID] = {}
        self._reported = time.monotonic()

    def stage(self, name: str, step: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        # Arguments stay in the closure: Prefect would walk and hash them.
        @task(name=name, cache_policy=NO_CACHE, persist_result=False)
        def tracked() -> None:
            results.append(Runner.stage(self, name, step, *args, **kwargs))

        results: list[T] = []
        try:
            tracked()
        except Exception as error:
            # A signal that arrives while Prefect sets the task up makes its clean-up fail in turn.
            cause = error.__context__
            while isinstance(cause, Exception):
                cause = cause.__context__
            if isinstance(cause, KeyboardInterrupt | SystemExit | TerminationSignal):
                raise cause from None
            raise
        return results[0]

    def pool(self, small: bool, threads: int = 1) -> Pool:
        return super().pool(False, threads)

    def publish(self, key: str, markdown: Callable[[], str]) -> None:
        create_markdown_artifact(markdown(), key=key)

    def _report(self, event: Progress) -> None:
        self._watcher(event)
        if not event.total:
            return
        finishes_a_bar = event.done == event.total and event.stage in self._bars
        if finishes_a_bar or time.monotonic() - self._reported > PROGRESS_EVERY_S:
            try:
                self._draw_bar(event.stage, 100 * event.done / event.total)
                self._reported = time.monotonic()
            except (httpx.HTTPError, RuntimeError):  # hours of work must not end because Prefect is away
                self._reported = time.monotonic() + SILENCE_AFTER_FAILURE_S

    def _draw_bar(self, stage: str, percent: float) -> None:
        if stage in self._bars:
            update_progress_artifact(self._bars[stage], percent)
        else:
            self._bars[stage] = create_progress_artifact(percent, description=stage)  # type: ignore[assignment]
