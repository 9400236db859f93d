"""What the parts that write to the log have in common."""

import getpass
import operator
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection

from ostend.arrays import Ints
from ostend.errors import OstendError
from ostend.readers.feedback import checked_name
from ostend.storage.feedback import log
from ostend.storage.store import Store, next_generation


@contextmanager
def refusing() -> Iterator[None]:
    """Turns the reason that a reader gives for a bad line into the refusal of a call."""
    try:
        yield
    except ValueError as error:
        reason = str(error)
        raise OstendError(f"{reason[:1].upper()}{reason[1:]}.") from error


def name_of(name: object, what: str) -> str:
    with refusing():
        return checked_name(name, what)


def author(by: str | None) -> str:
    try:
        return name_of(getpass.getuser() if by is None else by, "the user")
    except (KeyError, OSError):  # a container's user often has no name
        return f"uid {os.getuid()}"


def whole_number(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise OstendError(f"{what} must be a whole number, not {value!r}.") from None


def as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def write_once(
    store: Store,
    kind: str,
    user: str,
    token: str | None,
    body: Callable[[Connection], dict[str, Any]],
    target: int | None = None,
    picture: bytes | None = None,
) -> log.Entry:
    """Appends one entry. A retry gets the first attempt's, even if `body` would now refuse."""
    token = None if token is None else log.token_for(kind, user, target, str(token))
    with store.catalog.write() as connection:
        ids = list(log.ids_of_tokens(connection, [token] if token else []).values())
        if not ids:
            ids = log.append(
                connection, [log.Entry(kind, user, body(connection), target, token, picture=picture)]
            )
            if kind not in (log.EXPERIENCE, log.MARKS):  # marks reach search only through a fit
                next_generation(connection)
        return log.by_id(connection, ids)[ids[0]]


def page(rows: Ints, offset: int, limit: int | None) -> Ints:
    if whole_number(offset, "offset") < 0 or (limit is not None and whole_number(limit, "limit") < 0):
        raise OstendError("offset and limit cannot be negative.")
    return rows[offset:][:limit]
