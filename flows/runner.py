"""What a pipeline is given to run with. A Prefect run and a call through `Collection` differ only in this."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import ParamSpec, TypeVar

from ostend.flows.runs import begin_run, end_run, error_text
from ostend.progress import Listener, Progress, ignore
from ostend.settings import Cluster, read_settings
from ostend.storage.catalog import CatalogUnavailable
from ostend.storage.leases import Lease, hold
from ostend.storage.store import Store
from ostend.tasks.pools import InProcess, Pool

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
        self._collection: Path | None = None
        self._workers: Pool | None = None

    def stage(self, name: str, step: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        self.progress(Progress(name))
        return step(*args, **kwargs)

    def pool(self, small: bool, threads: int = 1) -> Pool:
        """Workers start on first use. A `small` job, which would not repay their start, stays in process."""
        if self._workers is None:
            settings = read_settings(self._collection).cluster if self._collection else Cluster()
            cluster = settings.overridden(self.scheduler, self.workers)
            if cluster.workers == 0 or (small and not self.scheduler and not self.workers):
                return InProcess(threads)
            from ostend.flows.cluster import connect

            self._workers = self.enter_context(connect(cluster, self._collection))
        return self._workers

    def publish(self, key: str, markdown: Callable[[], str]) -> None:
        """A tracked run keeps this as an artifact. Otherwise it is never even written."""

    @contextmanager
    def run(self, store: Store, flow: str, lease_name: str | None = None) -> Iterator[Lease]:
        """Holds the flow's lease, and records the run and how it ended for `status`."""
        self._collection = store.folder
        with hold(store.catalog, lease_name or flow) as lease:
            with store.catalog.write() as connection:
                number = begin_run(connection, flow, lease.token, self.prefect_run)
            error = None
            try:
                yield lease
            except BaseException as failure:
                error = error_text(failure)
                raise
            finally:
                with suppress(CatalogUnavailable), store.catalog.write() as connection:
                    end_run(connection, number, error)
