"""How a collection is doing, in one look."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, func, select

from ostend.collection.learning import Learning, ModelVersion
from ostend.storage.feedback.experiences import standing_ids
from ostend.storage.leases import standing_tokens
from ostend.storage.library.inventory import LibraryStatus, library_status
from ostend.storage.models.rounds import current_rounds
from ostend.storage.schema.base import runs
from ostend.storage.schema.models import trials
from ostend.storage.store import read_state

RECENT_RUNS = 20
RECENT_TRIALS = 200


@dataclass(frozen=True)
class Run:
    flow: str
    started: datetime
    ended: datetime | None
    state: str  # running, done, failed or killed
    error: str | None
    prefect_run: str | None


@dataclass(frozen=True)
class TrialSummary:
    """Mean ranking scores, from 0 to 1, of the newest experiences, each taken before it was learned."""

    experiences: int
    learned: float
    plain: float


@dataclass(frozen=True)
class Status:
    path: Path
    encoder: str
    images: int
    experiences: int
    unlearned: int
    users: int
    model: ModelVersion | None
    trials: TrialSummary | None
    library: LibraryStatus
    runs: list[Run]  # newest first


class Reporting(Learning):
    def status(self) -> Status:
        with self.store.catalog.read() as connection:
            state, library = read_state(connection), library_status(connection)
            learned = max(
                (stored.basis.seen for stored in current_rounds(connection, state.encoder)), default=0
            )
            standing = standing_ids(connection).values()
            summary, recent = _trials(connection), _runs(connection)
        return Status(
            self.path,
            state.spec.name,
            library.images,
            sum(map(len, standing)),
            sum(int((ids > learned).sum()) for ids in standing),
            len(standing),
            self.live_model(),
            summary,
            library,
            recent,
        )


def _trials(connection: Connection) -> TrialSummary | None:
    newest = select(trials).order_by(trials.c.experience.desc()).limit(RECENT_TRIALS).subquery()
    means = connection.execute(
        select(func.count(), func.avg(newest.c.learned), func.avg(newest.c.plain))
    ).one()
    return TrialSummary(*means) if means[0] else None


def _runs(connection: Connection) -> list[Run]:
    """The most recent, and the last of each flow, so that a frequent flow cannot hide another's failure."""
    leased = standing_tokens(connection)
    recent = select(runs.c.id).order_by(runs.c.id.desc()).limit(RECENT_RUNS)
    last_of_each = select(func.max(runs.c.id)).group_by(runs.c.flow)
    query = select(runs).where(runs.c.id.in_(recent) | runs.c.id.in_(last_of_each)).order_by(runs.c.id.desc())
    return [
        Run(
            row.flow,
            datetime.fromtimestamp(row.started, UTC),
            datetime.fromtimestamp(row.ended, UTC) if row.ended else None,
            "failed"
            if row.error
            else "done"
            if row.ended
            else "running"
            if row.lease in leased
            else "killed",
            row.error,
            row.prefect_run,
        )
        for row in connection.execute(query)
    ]
