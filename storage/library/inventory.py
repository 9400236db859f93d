"""What the library holds and what needs attention, for reports and `status`."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, exists, func, or_, select

from ostend.images.kinds import IMAGE
from ostend.storage.bulk import integers
from ostend.storage.feedback.tallies import read_tally
from ostend.storage.library.encodings import coming_encoder, lacking
from ostend.storage.library.images import count_present
from ostend.storage.library.readings import Skipped
from ostend.storage.library.scans import losses
from ostend.storage.library.sources import SourceRow, read_sources
from ostend.storage.schema.library import files, images, keys
from ostend.storage.store import read_state


@dataclass(frozen=True)
class SourceStatus:
    name: str
    location: str
    scanned: float | None  # when its last whole scan ended
    pictures: int  # files that gave one
    skipped: int
    offline: bool
    trouble: str | None  # why it is offline, or which of its folders could not be read
    pending_removals: int


@dataclass(frozen=True)
class LibraryStatus:
    images: int
    removed: int  # on purpose
    missing: int  # images whose files have gone or changed
    marks_without_file: int  # on those images
    skipped: int
    pending_removals: int
    offline: list[str]
    sources: list[SourceStatus]
    coming_encoder: str | None  # of a change that is under way or was cut short
    left_to_encode: int


def set_aside(connection: Connection, source: SourceRow) -> tuple[list[Skipped], Counter[str]]:
    """The source's unreadable images, and how many other files it has of each type."""
    query = select(files.c.key, files.c.kind, files.c.reason).where(source.owns, ~files.c.vanished)
    skipped, others = [], Counter[str]()
    for key, kind, reason in connection.execute(
        query.where(or_(files.c.content.is_(None), files.c.reason.is_not(None)))
    ):
        if kind == IMAGE:
            skipped.append(Skipped(key, reason))
        else:
            others[kind] += 1
    return sorted(skipped, key=lambda file: file.key), others


def without_vector(connection: Connection, source: SourceRow) -> list[str]:
    """Pictures whose keys have not been given a vector."""
    keyless = files.c.content.is_not(None), ~exists().where(keys.c.key == files.c.key)
    return list(
        connection.execute(select(files.c.key).where(source.owns, *keyless).order_by(files.c.key)).scalars()
    )


def pending_removals(connection: Connection, source: SourceRow) -> int:
    return len({image for _, image in connection.execute(losses(source))}) if source.waiting else 0


def source_statuses(connection: Connection) -> list[SourceStatus]:
    found = []
    for source in read_sources(connection):
        counts = select(func.count(files.c.content), func.count(files.c.reason)).where(
            source.owns, ~files.c.vanished
        )
        pictures, skipped = connection.execute(counts).one()
        described = (
            source.name,
            source.location,
            source.scanned,
            pictures,
            skipped,
            source.offline,
            source.trouble,
        )
        found.append(SourceStatus(*described, pending_removals(connection, source)))
    return found


def library_status(connection: Connection) -> LibraryStatus:
    sources = source_statuses(connection)
    absent = select(images.c.id).where(~images.c.present)
    missing, removed = (
        integers(connection, absent.where(c))[0] for c in (~images.c.removed, images.c.removed)
    )
    coming = coming_encoder(connection, read_state(connection))
    return LibraryStatus(
        images=count_present(connection),
        removed=len(removed),
        missing=len(missing),
        marks_without_file=int(np.isin(read_tally(connection).marks.images, missing).sum())
        if len(missing)
        else 0,
        skipped=sum(source.skipped for source in sources),
        pending_removals=sum(source.pending_removals for source in sources),
        offline=[source.name for source in sources if source.offline],
        sources=sources,
        coming_encoder=coming[1].name if coming else None,
        left_to_encode=len(lacking(connection, coming[0])) if coming else 0,
    )
