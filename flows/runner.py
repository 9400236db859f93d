"""What a pipeline is given to run with. A Prefect run and a call through `Collection` differ only in this."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from sqlalchemy import insert, update

from ostend.progress import Listener, Progress, ignore
from ostend.storage.catalog import CatalogUnavailable
from ostend.storage.leases import Lease, hold
from ostend.storage.schema.base import runs
from ostend.storage.store import Store
from ostend.tasks.pools import InProcess, OnDask, Pool

if TYPE_CHECKING:
    from distributed import Client

P = ParamSpec("P")
T = TypeVar("T")


class Runner(ExitStack):
    """Runs stages as plain calls, with no server. Leaving it stops the workers that it started."""

    prefect_run: str | None = None

    def __init__(
        self, progress: Listener = ignore, scheduler: str | None = None, workers: int | None = None
    ) -> None:
        super().__init__()
        self.progress = progress
        self.scheduler = scheduler
        self.workers = workers
        self._client: Client | None = None

    def stage(self, name: str, step: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        self.progress(Progress(name))
        return step(*args, **kwargs)

    def pool(self, small: bool, threads: int = 1) -> Pool:
        """Workers start on first use. A `small` job, which would not repay their start, stays in process."""
        if self.workers == 0 or (small and not self.scheduler and not self.workers):
            return InProcess(threads)
        if self._client is None:
            from ostend.flows.cluster import connect

            self._client = self.enter_context(connect(self.scheduler, self.workers))
        return OnDask(self._client)

    def publish(self, key: str, markdown: Callable[[], str]) -> None:
        """A tracked run keeps this as an artifact. Otherwise it is never even written."""

    @contextmanager
    def run(self, store: Store, flow: str, lease_name: str | None = None) -> Iterator[Lease]:
        """Holds the flow's lease, and records the run and how it ended for `status`."""
        with hold(store.catalog, lease_name or flow) as lease:
            with store.catalog.write() as connection:
                begun = insert(runs).values(
                    flow=flow, lease=lease.token, started=time.time(), prefect_run=self.prefect_run
                )
                number = connection.execute(begun.returning(runs.c.id)).scalar_one()
            error = None
            try:
                yield lease
            except BaseException as failure:
                error = str(failure) or type(failure).__name__
                raise
            finally:
                with suppress(CatalogUnavailable), store.catalog.write() as connection:
                    connection.execute(
                        update(runs).where(runs.c.id == number).values(ended=time.time(), error=error)
                    )
