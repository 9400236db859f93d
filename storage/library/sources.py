"""The collection's sources: naming them, pointing them elsewhere, and what their last scans left."""

import os
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, and_, insert, select, update

from ostend.errors import OstendError, some_of
from ostend.images.folders import is_in_collection
from ostend.images.sources import S3_SCHEME, as_text, default_name, location_of, open_source
from ostend.storage.schema.library import files, sources

NAME_LIMIT = 255


@dataclass(frozen=True)
class SourceRow:
    id: int
    name: str
    location: str
    scanned: float | None
    trouble: str | None
    offline: bool
    waiting: bool

    @property
    def owns(self) -> ColumnElement[bool]:
        """Its rows in `files`. "0" follows "/"."""
        return and_(files.c.key >= f"{self.name}/", files.c.key < f"{self.name}0")


def read_sources(connection: Connection) -> list[SourceRow]:
    rows = [SourceRow(**row._mapping) for row in connection.execute(select(sources))]
    return sorted(rows, key=lambda source: f"{source.name}/")


def source_named(connection: Connection, name: str) -> SourceRow:
    known = {source.name: source for source in read_sources(connection)}
    if name not in known:
        raise OstendError(
            f"No source is called {name!r}. The collection has {some_of(list(known)) or 'none'}."
        )
    return known[name]


def check_location(location: str) -> None:
    """Refuses what cannot become a source, before anything is made for it."""
    if not location.startswith(S3_SCHEME):
        if os.path.isfile(location):  # noqa: PTH113
            raise OstendError(
                f"{location} is a file, and a source is a folder of images. "
                "For a file of vectors, use `ostend add-vectors`."
            )
        if is_in_collection(location):
            raise OstendError(f"{location} is part of a collection. Keep images in a folder of their own.")
    open_source(location).check()


def name_for(known: list[SourceRow], given: str | os.PathLike[str], name: str | None) -> str:
    """What this source is called, or will be. Refuses a name that is taken or unfit."""
    location = location_of(given)
    for source in known:
        if source.location == location:
            if name not in (None, source.name):
                raise OstendError(f"{location} is already the source {source.name!r}. Leave the name out.")
            return source.name
    name = default_name(given) if name is None else as_text(name)
    if not 0 < len(name) <= NAME_LIMIT or "/" in name or "\0" in name:
        raise OstendError(
            f"A source's name is 1 to {NAME_LIMIT} characters with no '/', unlike {name!r}. "
            "Choose one with --name."
        )
    for source in known:
        if source.name == name:
            raise OstendError(
                f"The source name {name!r} is taken by {source.location}. Give {location} another with "
                "--name (name= in Python). If the source has moved there, use `ostend sources move`."
            )
    return name


def enrol(connection: Connection, name: str, location: str) -> SourceRow:
    connection.execute(insert(sources).values(name=name, location=location))
    return source_named(connection, name)


def point_at(connection: Connection, name: str, location: str) -> None:
    source = source_named(connection, name)
    for other in read_sources(connection):
        if other.location == location and other != source:
            raise OstendError(f"{location} is already the source {other.name!r}.")
    note(connection, source, location=location, offline=False, trouble=None)


def note(connection: Connection, source: SourceRow, **columns: object) -> None:
    connection.execute(update(sources).where(sources.c.id == source.id).values(**columns))
