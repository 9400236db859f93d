"""Leases: who may work on a collection. They expire, so a killed run leaves no lock behind."""

import logging
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psutil
from sqlalchemy import Connection, Row, delete, insert, select, update

from ostend.errors import OstendError
from ostend.storage.catalog import Catalog, CatalogUnavailable
from ostend.storage.schema.base import leases
from ostend.storage.schema.homes import writers

TERM_S = 90
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lease:
    name: str
    token: str

    def confirm(self, connection: Connection) -> None:
        """Call it inside each transaction that commits work done under this lease."""
        if connection.execute(select(leases.c.name).where(leases.c.token == self.token)).first() is None:
            raise OstendError(f"This {self.name} run stalled until its lease was given away. Run it again.")


@contextmanager
def hold(catalog: Catalog, name: str | None = None) -> Iterator[Lease]:
    """Waits for the lease called `name`. One with no name excludes nobody, and only shields its writes."""
    token = uuid.uuid4().hex[:16]
    lease = Lease(name or f"write {token}", token)
    if not _take(catalog, lease):
        log.warning("Waiting for another %s run on this collection to end.", lease.name)
        while not _take(catalog, lease):
            time.sleep(0.5)
    ended = threading.Event()
    renewal = threading.Thread(target=_renew, args=(catalog, lease, ended), daemon=True)
    renewal.start()
    try:
        yield lease
    finally:
        ended.set()
        renewal.join()
        # If the catalog is gone, the lease runs out by itself, and the first error is the one to show.
        with suppress(CatalogUnavailable), catalog.write() as connection:
            connection.execute(delete(leases).where(leases.c.token == token))


def standing_tokens(connection: Connection) -> set[str]:
    return {row.token for row in connection.execute(select(leases)) if _stands(row)}


def revoke_lapsed(connection: Connection) -> set[str]:
    """Returns the tokens that still stand. After the commit no other holder can confirm its work."""
    standing = standing_tokens(connection)
    connection.execute(delete(leases).where(leases.c.token.not_in(standing)))
    return standing


def _stands(row: Row[Any]) -> bool:
    return bool(row.expires > time.time() and (row.host != socket.gethostname() or _is_running(row.pid)))


def _is_running(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _take(catalog: Catalog, lease: Lease) -> bool:
    with catalog.write() as connection:
        holder = connection.execute(select(leases).where(leases.c.name == lease.name)).first()
        if holder and _stands(holder):
            return False
        connection.execute(delete(leases).where(leases.c.name == lease.name))
        here = {"host": socket.gethostname(), "pid": psutil.Process().pid, "expires": time.time() + TERM_S}
        connection.execute(insert(leases).values(name=lease.name, token=lease.token, **here))
        connection.execute(insert(writers).values(token=lease.token, inherited=False))
    return True


def _renew(catalog: Catalog, lease: Lease, ended: threading.Event) -> None:
    while not ended.wait(TERM_S / 6):
        with suppress(CatalogUnavailable), catalog.write() as connection:
            connection.execute(
                update(leases).where(leases.c.token == lease.token).values(expires=time.time() + TERM_S)
            )
