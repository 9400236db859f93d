"""Learning, scoring and model versions."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from ostend.collection.base import Part
from ostend.progress import Listener, ignore
from ostend.storage.models import versions
from ostend.storage.models.rounds import Score, Trial, read_trials, score_history
from ostend.storage.store import read_state

if TYPE_CHECKING:
    from ostend.flows.learn import LearnReport


@dataclass(frozen=True)
class ModelVersion:
    version: int
    created: datetime
    method: str
    candidate: str
    reason: str
    concepts: int
    live: bool
    held: bool  # live by a rollback
    retired: bool  # its arrays are deleted
    tags: list[str]
    summary: dict[str, Any]


class Learning(Part):
    def learn(
        self,
        method: str | None = None,
        components: int | Iterable[int] | None = None,
        *,
        seed: int = 0,
        cold: bool = False,
        partition_rows: int | None = None,
        scheduler: str | None = None,
        workers: int | None = None,
        progress: Listener = ignore,
        **options: Any,
    ) -> "LearnReport":
        """Fits candidates, scores them and puts the winner live.

        A named `method` competes only with itself, and `options` are its settings. `cold` builds on no
        earlier model. A small collection is fitted in this process unless `scheduler` or `workers` is given.
        """
        from ostend.flows.learn import Request, learn
        from ostend.flows.runner import Runner

        request = Request.checked(method, components, seed, options)
        with Runner(progress, scheduler, workers) as runner:
            return learn(self.store, runner, request, partition_rows, cold)

    def score(self, *, scheduler: str | None = None, workers: int | None = None) -> list[Score]:
        """Rescores the stored candidates on today's log. The live model stays."""
        from ostend.flows.runner import Runner
        from ostend.flows.score import score

        with Runner(ignore, scheduler, workers) as runner:
            return score(self.store, runner)

    def score_history(self) -> list[Score]:
        with self.store.catalog.read() as connection:
            return score_history(connection)

    def trials(self) -> list[Trial]:
        """How well each experience was ranked before it was learned, beside plain neighbours."""
        with self.store.catalog.read() as connection:
            return read_trials(connection)

    def models(self, most: int | None = None) -> list[ModelVersion]:
        """Newest first."""
        with self.store.catalog.read() as connection:
            return described_versions(connection, versions.list_versions(connection, most))

    def live_model(self) -> ModelVersion | None:
        with self.store.catalog.read() as connection:
            live = read_state(connection).live_version
            return (
                described_versions(connection, [versions.get_version(connection, live)[0]])[0]
                if live
                else None
            )

    def tag(self, tag: str, version: int | str | None = None) -> int:
        """Keeps a version, the live one by default, with the decisions made so far. Returns its number."""
        with self.store.catalog.write() as connection:
            return versions.add_tag(connection, tag, version)

    def untag(self, tag: str) -> None:
        with self.store.catalog.write() as connection:
            versions.remove_tag(connection, tag)

    def rollback(self, version: int | str) -> int:
        """Puts that version live, where it stays until `release`."""
        with self.store.catalog.write() as connection:
            return versions.roll_back(connection, version)

    def release(self) -> int | None:
        """Ends a rollback. The newest version goes live."""
        with self.store.catalog.write() as connection:
            return versions.release(connection)


def described_versions(connection: Connection, stored: list[versions.Version]) -> list[ModelVersion]:
    state, tags = read_state(connection), versions.tags_by_version(connection)
    return [
        ModelVersion(
            one.id,
            datetime.fromtimestamp(one.created, UTC),
            one.basis.method,
            one.candidate,
            one.reason,
            sum(size > 0 for size in one.sizes),
            one.id == state.live_version,
            one.id == state.live_version and state.held,
            one.files is None,
            tags.get(one.id, []),
            one.summary,
        )
        for one in stored
    ]
