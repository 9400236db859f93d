"""The work that is done on a schedule, and for each a quick way to tell that there is none."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from cronsim import CronSim
from sqlalchemy import Connection, func, select

from ostend.flows.backup import needs_backup
from ostend.flows.ingest import list_files
from ostend.flows.maintain import needs_maintenance
from ostend.flows.reindex import needs_reindex
from ostend.flows.runs import last_run, succeeded
from ostend.images.sources import Offline
from ostend.settings import Schedules, When
from ostend.storage.feedback import log
from ostend.storage.library.encodings import stale_images
from ostend.storage.library.scans import compare
from ostend.storage.library.sources import SourceRow, read_sources
from ostend.storage.schema.library import images
from ostend.storage.schema.log import entries
from ostend.storage.store import Store
from ostend.tasks.snapshot import read_standing

_scored: dict[Path, int] = {}  # by collection: the last log entry when this process last set out to score


@dataclass(frozen=True)
class Job:
    name: str  # in the settings
    flow: str  # in `ostend.flows`, and in the record of runs
    needed: Callable[[Store], bool]

    def when(self, schedules: Schedules) -> When:
        return getattr(schedules, self.name)

    def overdue(self, connection: Connection, schedules: Schedules) -> bool:
        """Whether its time came while nothing was running, as on a laptop that is closed at night."""
        when, last = self.when(schedules), last_run(connection, self.flow)
        if when is None or last is None or not succeeded(last):
            return when is not None
        since = datetime.fromtimestamp(last.started)
        due = since + when if isinstance(when, timedelta) else next(CronSim(when, since), datetime.max)
        return due <= datetime.now()


def needs_rescan(store: Store) -> bool:
    with store.catalog.read() as connection:
        sources = read_sources(connection)
        unfinished = bool(stale_images(connection))
    return unfinished or any(_has_changed(store, source) for source in sources) or needs_reindex(store)


def _has_changed(store: Store, source: SourceRow) -> bool:
    try:
        listing = list_files(store, source)
    except Offline:
        return not source.offline
    with store.catalog.read() as connection:
        scan = compare(connection, source, listing)
    new_trouble = bool(scan.unreadable) != bool(source.trouble)
    return bool(
        source.offline or new_trouble or scan.to_read or scan.back or (scan.gone and not source.waiting)
    )


def needs_learning(store: Store) -> bool:
    """Whatever method ran last: a model that someone has just asked for stays until something changes."""
    with store.catalog.read() as connection:
        standing = read_standing(connection)
        if connection.execute(select(images.c.id).where(images.c.present).limit(1)).first() is None:
            return False
    last = standing.rounds[-1].basis if standing.rounds else None
    return last is None or last.seen != standing.seen or last.generation < standing.last_image_change


def calls_for_learning(connection: Connection, after: int, enough: int) -> bool:
    """Whether the log since entry `after` holds enough new experiences, or a withdrawal."""
    learned = max((stored.basis.seen for stored in read_standing(connection).rounds), default=0)
    since = max(after, learned)
    touched = select(func.count(func.coalesce(entries.c.target, entries.c.id).distinct())).where(
        entries.c.id > since, entries.c.kind.in_((log.EXPERIENCE, log.MARKS))
    )
    return connection.execute(touched).scalar_one() >= enough or log.last_retraction(connection) > since


def needs_scoring(store: Store) -> bool:
    with store.catalog.read() as connection:
        standing, last = read_standing(connection), last_run(connection, "score")
    behind = any(stored.basis.seen < standing.seen for stored in standing.rounds)
    repeated = _scored.get(store.folder) == standing.seen and last is not None and succeeded(last)
    _scored[store.folder] = standing.seen
    return behind and not repeated


JOBS = {
    job.name: job
    for job in (
        Job("rescan", "ingest", needs_rescan),
        Job("learn", "learn", needs_learning),
        Job("score", "score", needs_scoring),
        Job("maintain", "maintain", needs_maintenance),
        Job("backup", "backup", needs_backup),
    )
}
