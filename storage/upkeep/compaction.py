"""Joins small or hollowed-out segments into full ones."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, delete, exists, func, select

from ostend.storage.arrays import Arrays
from ostend.storage.library.segments import (
    SEGMENT_ROWS,
    Placement,
    Segment,
    commit_segment,
    locate,
    locate_in,
    write_segment,
)
from ostend.storage.schema.library import segments, vectors
from ostend.storage.store import State

FEWEST_TO_JOIN = 4
_EMPTIED = ~exists().where(vectors.c.segment == segments.c.id)


def worth_joining(connection: Connection, state: State) -> Sequence[int]:
    used = select(func.count()).where(vectors.c.segment == segments.c.id).scalar_subquery()
    own = select(segments.c.id).where(segments.c.encoder == state.encoder)
    small = connection.scalars(own.where(used.between(1, SEGMENT_ROWS // 2 - 1))).all()
    return small if len(small) >= FEWEST_TO_JOIN else []


def plan(connection: Connection, state: State) -> list[Placement]:
    """The images of each new segment. Removed images keep their vectors, so that they can come back."""
    placement = locate_in(connection, state.encoder, worth_joining(connection, state))
    return [placement[at : at + SEGMENT_ROWS] for at in range(0, len(placement.ids), SEGMENT_ROWS)]


def join(placement: Placement, arrays: Arrays, width: int, lease: str) -> Segment:
    """The step for a worker."""
    return write_segment(arrays, lease, placement.read(arrays, width))


def commit(connection: Connection, encoder: int, planned: Placement, joined: Segment) -> None:
    """An image that got another vector meanwhile keeps that one."""
    now = locate(connection, encoder, planned.ids.tolist())
    rows = np.searchsorted(planned.ids, now.ids)
    unmoved = now.segments == planned.segments[rows]
    commit_segment(
        connection, encoder, joined, dict(zip(now.ids[unmoved].tolist(), rows[unmoved].tolist(), strict=True))
    )


def has_emptied(connection: Connection) -> bool:
    return connection.execute(select(segments.c.id).where(_EMPTIED).limit(1)).first() is not None


def drop_emptied(connection: Connection) -> None:
    connection.execute(delete(segments).where(_EMPTIED))
