"""Thumbnails, packed end to end in one array a batch, and the way back to an image's own file."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from sqlalchemy import Connection, insert, select

from ostend.arrays import Bundle
from ostend.errors import OstendError
from ostend.images.sources import content_hash, open_source
from ostend.storage.arrays import Arrays, Damaged, Ref
from ostend.storage.catalog import batches
from ostend.storage.library.readings import File, Thumbnail
from ostend.storage.library.sources import read_sources
from ostend.storage.schema.library import PRESENT, contents, files, images, keys, packs
from ostend.storage.store import Store

_SHOWN = images.join(contents, contents.c.hash == images.c.content)


@dataclass(frozen=True)
class FileFacts:
    """Of the file that an image was last seen in. `taken` is the camera's clock, with no time zone."""

    hash: str
    size: int
    width: int
    height: int
    taken: datetime | None


class Pack:
    def __init__(self) -> None:
        self._bytes = bytearray()

    def add(self, jpeg: bytes) -> Thumbnail:
        self._bytes += jpeg
        return Thumbnail(len(self._bytes) - len(jpeg), len(jpeg), zlib.crc32(jpeg))

    def write(self, arrays: Arrays, lease: str) -> Ref | None:
        if not self._bytes:
            return None
        return arrays.write("thumbnails", lease, Bundle({"jpegs": np.frombuffer(self._bytes, np.uint8)}))


def commit_pack(connection: Connection, ref: Ref) -> int:
    return int(connection.execute(insert(packs).values(**ref._asdict()).returning(packs.c.id)).scalar_one())


def read_thumbnails(store: Store, ids: Sequence[int]) -> dict[int, bytes]:
    """A JPEG for each of these images that has, or once had, a file."""
    places = select(images.c.id, *contents.c["start", "length", "look"], *packs.c["path", "checksum"])
    places = places.select_from(_SHOWN.join(packs))
    with store.catalog.read() as connection:
        rows = [
            row for some in batches(ids) for row in connection.execute(places.where(images.c.id.in_(some)))
        ]
    found = {}
    for row in rows:
        found[row.id] = store.arrays.read_range(Ref(row.path, row.checksum), "jpegs", row.start, row.length)
        if zlib.crc32(found[row.id]) != row.look:
            raise Damaged(f"A thumbnail in {row.path} does not match its checksum. Run `ostend check`.")
    return found


def read_file_facts(connection: Connection, ids: Sequence[int]) -> dict[int, FileFacts]:
    query = select(images.c.id, *contents.c["hash", "size", "width", "height", "taken"]).select_from(_SHOWN)
    found = {}
    for some in batches(ids):
        for image, digest, size, width, height, taken in connection.execute(
            query.where(images.c.id.in_(some))
        ):
            clock = None if taken is None else datetime.fromtimestamp(taken, UTC).replace(tzinfo=None)
            found[image] = FileFacts(digest, size, width, height, clock)
    return found


def files_of(connection: Connection, ids: Sequence[int]) -> Iterator[tuple[int, File]]:
    """Each image's files, the one that it shows first."""
    locations = {source.name: source.location for source in read_sources(connection)}
    query = (
        select(images.c.id, files.c.key, files.c.stamp)
        .select_from(images.join(keys).join(files, files.c.key == keys.c.key))
        .where(keys.c.state == PRESENT, files.c.content.is_not(None))
        .order_by(images.c.id, files.c.key != images.c.key, files.c.key)
    )
    for some in batches(ids):
        for image, key, stamp in connection.execute(query.where(images.c.id.in_(some))):
            yield image, File(key, locations[key.partition("/")[0]], stamp)


def read_original(store: Store, image: int) -> bytes:
    """The image's file, from whichever of its sources answers. Never other bytes under the same name."""
    with store.catalog.read() as connection:
        candidates = [file for _, file in files_of(connection, [image])]
        hashes = select(files.c.content).where(files.c.key.in_([file.key for file in candidates]))
        expected = set(connection.execute(hashes).scalars())
    trouble = "This image has no file."
    for file in candidates:
        try:
            data = open_source(file.location).read(file.relative)
        except OSError as error:
            trouble = f"{file.key!r} cannot be read: {error.strerror or error}."
            continue
        if content_hash(data) in expected:
            return data
        trouble = f"{file.key!r} has changed since the last scan. Run `ostend add` on the collection."
    raise OstendError(trouble)
