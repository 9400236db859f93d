"""A source's listing set against the catalog: which files to read, and which have gone."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from sqlalchemy import ColumnElement, Connection, Select, delete, exists, func, select, update

from ostend.images.sources import Listing
from ostend.storage.catalog import batches
from ostend.storage.library.images import settle
from ostend.storage.library.readings import File, Skipped
from ostend.storage.library.sources import SourceRow, note
from ostend.storage.schema.library import MISSING, PRESENT, files, images, keys, sources
from ostend.storage.store import State

# Removal waits for a confirmation from this many images on, if they are more than this share of their source.
MANY, MUCH = 5, 0.25


@dataclass(frozen=True)
class Scan:
    source: SourceRow
    to_read: list[File]  # new or changed, in the order of their keys
    gone: list[str]
    back: list[str]  # had vanished, and are there again
    unreadable: list[Skipped]  # folders and links
    empty: bool
    pictures: int  # how many the source had before; counted only if some have gone


def compare(connection: Connection, source: SourceRow, listing: Listing) -> Scan:
    """Uses up `listing.stamps`."""
    unmatched, empty = listing.stamps, not listing.stamps
    changed, unseen, back = [], [], []
    recorded = select(files.c.key, files.c.stamp, files.c.vanished).where(source.owns)
    for key, stamp, vanished in chain.from_iterable(connection.execute(recorded).partitions(1000)):
        now = unmatched.pop(key, None)
        if now is None:
            unseen.append(key)
            continue
        if now != stamp:
            changed.append((key, now))
        if vanished:
            back.append(key)
    gone = [key for key in unseen if not _is_hidden_by(listing.unreadable, key)]
    counted = select(func.count(files.c.content)).where(source.owns)
    return Scan(
        source,
        [File(key, source.location, stamp) for key, stamp in sorted([*changed, *unmatched.items()])],
        gone,
        back,
        [Skipped(key.rstrip("/"), reason) for key, reason in sorted(listing.unreadable.items())],
        empty,
        connection.execute(counted).scalar_one() if gone else 0,
    )


def _is_hidden_by(unreadable: dict[str, str], key: str) -> bool:
    if not unreadable:
        return False
    folders = (key[:at] for at, letter in enumerate(key) if letter == "/")
    return key in unreadable or any(folder in unreadable or f"{folder}/" in unreadable for folder in folders)


def flag_vanished(connection: Connection, scan: Scan) -> None:
    """Nothing leaves the results yet: the files may turn up under other names."""
    for vanished, names in (True, scan.gone), (False, scan.back):
        for some in batches(names):
            connection.execute(update(files).where(files.c.key.in_(some)).values(vanished=vanished))


def has_file(image: ColumnElement[int]) -> ColumnElement[bool]:
    """Whether the image has a key that stands, and whose file has not vanished."""
    other, its_file = keys.alias(), files.alias()
    vanished = exists().where(its_file.c.key == other.c.key, its_file.c.vanished)
    return exists().where(other.c.image == image, other.c.state == PRESENT, ~vanished)


def losses(source: SourceRow) -> Select[str, int]:
    """The vanished files whose going would take an image out of the results, and those images."""
    joined = select(files.c.key, images.c.id).join(keys, keys.c.key == files.c.key).join(images)
    return joined.where(source.owns, files.c.vanished, images.c.present, ~has_file(images.c.id))


def close_scan(connection: Connection, state: State, scan: Scan, confirmed: bool) -> Counter[int]:
    """Lets the vanished files go, unless that takes much of the source. Returns what `settle` does."""
    lost = dict(connection.execute(losses(scan.source)).all()) if scan.gone else {}
    much = len(lost) >= MANY and len(lost) > MUCH * scan.pictures
    waiting = bool(lost) and not confirmed and (much or scan.empty or scan.source.waiting)
    trouble = "; ".join(f"{place.key}: {place.reason}" for place in scan.unreadable[:5])
    note(
        connection, scan.source, scanned=time.time(), offline=False, trouble=trouble or None, waiting=waiting
    )
    return drop_files(connection, state, [key for key in scan.gone if not (waiting and key in lost)])


def drop_files(connection: Connection, state: State, names: Sequence[str]) -> Counter[int]:
    touched: set[int] = set()
    for some in batches(names):
        connection.execute(delete(files).where(files.c.key.in_(some)))
        missing = update(keys).where(keys.c.key.in_(some)).values(state=MISSING)
        touched.update(connection.execute(missing.returning(keys.c.image)).scalars())
    return settle(connection, state, touched)


def forget_source(connection: Connection, state: State, source: SourceRow) -> int:
    """Returns how many images left the results. They keep their marks, for the day that they come back."""
    moves = drop_files(
        connection, state, connection.execute(select(files.c.key).where(source.owns)).scalars().all()
    )
    connection.execute(delete(sources).where(sources.c.id == source.id))
    return -moves.total()
