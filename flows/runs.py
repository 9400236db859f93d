"""The record of runs, which `status` and the dashboard show."""

import time
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from ostend.storage.leases import standing_tokens
from ostend.storage.schema.base import runs

KEPT_OF_EACH_FLOW = 200
LONGEST_ERROR = 2_000


def begin_run(connection: Connection, flow: str, lease: str, prefect_run: str | None) -> int:
    older = select(runs.c.id).where(runs.c.flow == flow).order_by(runs.c.id.desc())
    connection.execute(delete(runs).where(runs.c.id.in_(older.offset(KEPT_OF_EACH_FLOW - 1))))
    begun = insert(runs).values(flow=flow, lease=lease, started=time.time(), prefect_run=prefect_run)
    return int(connection.execute(begun.returning(runs.c.id)).scalar_one())


def end_run(connection: Connection, number: int, error: str | None) -> None:
    connection.execute(update(runs).where(runs.c.id == number).values(ended=time.time(), error=error))


def note_outcome(
    connection: Connection, flow: str, error: str | None, prefect_run: str | None = None
) -> None:
    """For what ends outside a lease: a failure that is not on record yet, or the recovery from one."""
    last = last_run(connection, flow)
    if error:
        known = last is not None and (last.error, last.prefect_run) == (error, prefect_run)
    else:
        known = last is None or succeeded(last) or last.lease in standing_tokens(connection)
    if not known:
        end_run(connection, begin_run(connection, flow, "", prefect_run), error)


def last_run(connection: Connection, flow: str) -> Row[Any] | None:
    return connection.execute(
        select(runs).where(runs.c.flow == flow).order_by(runs.c.id.desc()).limit(1)
    ).first()


def succeeded(run: Row[Any]) -> bool:
    return run.ended is not None and not run.error


def runs_under_way(connection: Connection) -> list[Row[Any]]:
    leased = runs.c.lease.in_(standing_tokens(connection))
    return list(connection.execute(select(runs).where(runs.c.ended.is_(None), leased)))


def error_text(failure: BaseException) -> str:
    if not isinstance(failure, Exception):
        return "It was stopped before its end. What was finished is kept."
    return (str(failure) or type(failure).__name__)[:LONGEST_ERROR]
