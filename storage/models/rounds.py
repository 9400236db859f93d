"""The candidates that each run of `learn` leaves, and their scores over time."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from ostend.storage.arrays import Ref
from ostend.storage.catalog import batches
from ostend.storage.schema.library import images
from ostend.storage.schema.models import rounds, scores, trials

STATE = "state"
CANDIDATE = "candidate "


@dataclass(frozen=True)
class Basis:
    """What a round or a model version was made from."""

    method: str
    encoder: int
    space: dict[str, Any]
    seen: int
    generation: int

    @classmethod
    def of(cls, row: Row[Any]) -> "Basis":
        return cls(row.method, row.encoder, row.space, row.seen, row.generation)


@dataclass(frozen=True)
class StoredRound:
    basis: Basis
    request: dict[str, Any]
    state: Ref
    candidates: Mapping[str, Ref]
    id: int = 0


@dataclass(frozen=True)
class Score:
    method: str
    candidate: str
    consistency: float | None  # None where the log has nothing to score it on
    experiences: int
    time: float


@dataclass(frozen=True)
class Trial:
    """An experience's ranking score under the model that was live before it, and under plain neighbours."""

    experience: int
    version: int
    learned: float
    plain: float


def add_round(connection: Connection, new: StoredRound) -> int:
    """It retires the method's earlier rounds."""
    same_method = rounds.c.method == new.basis.method, rounds.c.stored.is_not(None)
    connection.execute(update(rounds).where(*same_method).values(stored=None))
    stored = {STATE: new.state} | {CANDIDATE + name: ref for name, ref in new.candidates.items()}
    added = insert(rounds).values(
        **asdict(new.basis), created=time.time(), request=new.request, stored=stored
    )
    return int(connection.execute(added.returning(rounds.c.id)).scalar_one())


def carry_round(connection: Connection, round_id: int, basis: Basis) -> None:
    """Its candidates stand, though the live model has been brought up to `basis` without them."""
    connection.execute(
        update(rounds).where(rounds.c.id == round_id).values(seen=basis.seen, generation=basis.generation)
    )


def images_renewed(connection: Connection, round_id: int) -> int:
    """How many of the images that were there at that round have come back or got another vector since."""
    then = connection.execute(
        select(rounds.c.generation, rounds.c.created).where(rounds.c.id == round_id)
    ).one()
    renewed = images.c.changed > then.generation, images.c.present, images.c.added < then.created
    return connection.execute(select(func.count()).where(*renewed)).scalar_one()


def current_rounds(connection: Connection, encoder: int) -> list[StoredRound]:
    """The last round of each method, oldest first."""
    query = (
        select(rounds).where(rounds.c.stored.is_not(None), rounds.c.encoder == encoder).order_by(rounds.c.id)
    )
    return [
        StoredRound(
            Basis.of(row),
            row.request,
            Ref(*row.stored[STATE]),
            {name.removeprefix(CANDIDATE): Ref(*ref) for name, ref in row.stored.items() if name != STATE},
            row.id,
        )
        for row in connection.execute(query)
    ]


def add_scores(connection: Connection, round_id: int, found: Mapping[str, float], experiences: int) -> None:
    common = {"round": round_id, "time": time.time(), "experiences": experiences}
    rows = [
        common | {"candidate": name, "consistency": v if math.isfinite(v) else None}
        for name, v in found.items()
    ]
    connection.execute(insert(scores), rows)


def score_history(connection: Connection, most: int = 5000) -> list[Score]:
    """The newest scores, oldest first."""
    columns = scores.c["candidate", "consistency", "experiences", "time"]
    query = select(rounds.c.method, *columns).join(rounds).order_by(scores.c.id.desc()).limit(most)
    return [Score(*row) for row in connection.execute(query)][::-1]


def latest_scores(connection: Connection, round_id: int) -> list[Score]:
    """Best first."""
    columns = scores.c["candidate", "consistency", "experiences", "time"]
    query = (
        select(rounds.c.method, *columns).join(rounds).where(rounds.c.id == round_id).order_by(scores.c.id)
    )
    newest = {row.candidate: Score(*row) for row in connection.execute(query)}
    return sorted(
        newest.values(), key=lambda score: math.inf if score.consistency is None else -score.consistency
    )


def put_trials(connection: Connection, new: Sequence[Trial]) -> None:
    """An experience that got more marks since it was last tried is tried anew."""
    for some in batches([trial.experience for trial in new]):
        connection.execute(delete(trials).where(trials.c.experience.in_(some)))
    if new:
        connection.execute(insert(trials), [vars(trial) for trial in new])


def read_trials(connection: Connection) -> list[Trial]:
    return [Trial(*row) for row in connection.execute(select(trials).order_by(trials.c.experience))]
