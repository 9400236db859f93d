"""Connections to the SQL catalog, and its two kinds of transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DatabaseError, IntegrityError

from ostend.errors import OstendError

T = TypeVar("T")
WAIT_FOR_WRITER_S = 120


class CatalogUnavailable(OstendError):
    """The database refused, and the transaction changed nothing."""


class Catalog:
    def __init__(self, url: URL) -> None:
        self.engine = create_engine(url, connect_args={"timeout": WAIT_FOR_WRITER_S}, max_overflow=-1)
        event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Sees one state of the catalog throughout."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Durable when it ends. Writers take turns, so ids rise in the order of their commits."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise CatalogUnavailable(f"The catalog {self.engine.url} cannot be used: {error.orig}") from error


def _configure_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # the driver would begin late, and never for a read
    for pragma in "journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "foreign_keys=ON":
        connection.execute(f"PRAGMA {pragma}")


def batches(values: Sequence[T], size: int = 10_000) -> Iterator[Sequence[T]]:
    """For IN lists: SQLite takes 32,766 parameters a statement."""
    return (values[at : at + size] for at in range(0, len(values), size))
