"""Connections to the SQL catalog, in SQLite or PostgreSQL, and its two kinds of transaction."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DatabaseError, IntegrityError

from ostend.errors import OstendError
from ostend.storage.hosts import HostClaim

T = TypeVar("T")
WAIT_FOR_WRITER_S = 120
WRITERS_LOCK = 0x6F7374656E64  # "ostend", as the number of a PostgreSQL advisory lock


class CatalogUnavailable(OstendError):
    """The database refused or is gone. The transaction is either whole or not there at all."""


@dataclass(frozen=True)
class Catalog:
    engine: Engine
    name: str  # for messages: it holds no credentials
    begin_read: str
    begin_write: str
    claim: HostClaim | None = None
    _turn: threading.Lock = field(default_factory=threading.Lock, repr=False, compare=False)

    @classmethod
    def sqlite(cls, file: Path, shared: bool = True) -> "Catalog":
        """A file that is not `shared` is one that only this process knows of."""
        url = URL.create("sqlite", database=str(file))
        engine = create_engine(url, connect_args={"timeout": WAIT_FOR_WRITER_S}, max_overflow=-1)
        event.listen(engine, "connect", _configure_sqlite)
        return cls(engine, str(file), "BEGIN", "BEGIN IMMEDIATE", HostClaim(file.parent) if shared else None)

    @classmethod
    def postgresql(cls, text: str) -> "Catalog":
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            url = URL.create("unreadable")
        if url.get_backend_name() not in ("postgresql", "postgres") or "@" in f"{url.host}{url.database}":
            raise OstendError(
                "catalog_url must look like postgresql://user:password@host:5432/database, with any @ or / "
                "in the password written as %40 or %2F."
            )
        engine = create_engine(
            url.set(drivername="postgresql+psycopg", query={"connect_timeout": "20", **url.query}),
            pool_pre_ping=True,
            pool_size=5,
            max_overflow=35,
        )
        name = URL.create(
            "postgresql", host=url.host, port=url.port, database=url.database
        ).render_as_string()
        patience = f"set_config('lock_timeout', '{WAIT_FOR_WRITER_S}s', true)"
        write = f"SELECT {patience}, pg_advisory_xact_lock({WRITERS_LOCK})"
        return cls(engine, name, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", write)

    def read(self) -> AbstractContextManager[Connection]:
        """Sees one state of the catalog throughout."""
        return self._transaction(self.begin_read)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Durable when it ends. Writers take turns, so ids rise in the order of their commits."""
        # SQLite's own waiters sleep for up to 100 ms between tries, and newcomers overtake them.
        if not self._turn.acquire(timeout=WAIT_FOR_WRITER_S):
            raise CatalogUnavailable(f"The catalog {self.name} is busy with a long write. Try again.")
        try:
            with self._transaction(self.begin_write) as connection:
                yield connection
        finally:
            self._turn.release()

    def close(self) -> None:
        self.engine.dispose()
        if self.claim:
            self.claim.release()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            if self.claim:
                self.claim.confirm()
        except (OstendError, OSError) as error:
            raise CatalogUnavailable(f"The catalog cannot be used: {error}") from error
        try:
            with self.engine.begin() as connection:
                directly(connection, begin)
                yield connection
        except IntegrityError:
            raise
        except (DatabaseError, sqlite3.DatabaseError) as error:
            original = getattr(error, "orig", error)
            cause = str(original).partition("\n")[0]
            if (
                self.claim and type(original) is sqlite3.DatabaseError
            ):  # it gives no subclass for a damaged file
                cause += ". `ostend restore-backup` makes a new collection from its backups."
            raise CatalogUnavailable(f"The catalog {self.name} cannot be used: {cause}") from error


def directly(connection: Connection, sql: str, among: Sequence[Any] = ()) -> Sequence[Any]:
    """For the few statements of every search, where SQLAlchemy would take ten times as long as SQLite.

    `among` takes the place of a `{}`, as a list of parameters.
    """
    driver = connection.connection.driver_connection
    if isinstance(driver, sqlite3.Connection):
        return driver.execute(sql.format(",".join("?" * len(among))), among).fetchall()
    found = connection.exec_driver_sql(sql.format(",".join(["%s"] * len(among))), tuple(among))
    return found.all() if found.returns_rows else []


def _configure_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # the driver would begin late, and never for a read
    for pragma in "journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "foreign_keys=ON":
        connection.execute(f"PRAGMA {pragma}")


def batches(values: Sequence[T], size: int = 10_000) -> Iterator[Sequence[T]]:
    """For IN lists: SQLite takes 32,766 parameters a statement."""
    return (values[at : at + size] for at in range(0, len(values), size))
