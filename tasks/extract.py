"""The workers' side of ingest: files in; hashes, thumbnails and vectors out. They never touch the catalog."""

import zlib
from collections.abc import Iterator, Sequence
from datetime import UTC

import numpy as np

from ostend.arrays import Floats
from ostend.encoders import EncoderSpec, load_encoder
from ostend.images.decoding import Picture, UnreadableImage, decode
from ostend.images.kinds import HEAD_BYTES, IMAGE, kind_of
from ostend.images.sources import content_hash, open_source, size_in
from ostend.images.thumbnails import thumbnail
from ostend.storage.arrays import Arrays
from ostend.storage.catalog import batches
from ostend.storage.library.readings import Batch, Facts, File, Known, Reading
from ostend.storage.library.segments import write_segment
from ostend.storage.library.thumbnails import Pack

PICTURES_AT_ONCE = 16  # enough for a GPU to gain by
FILE_LIMIT = 4 << 30  # bytes; a file is decoded from memory

Job = tuple[File, Known | None]


def hash_files(files: Sequence[File]) -> list[Reading]:
    return [_fetch(file)[0] for file in files]


def extract(jobs: Sequence[Job], spec: EncoderSpec, arrays: Arrays, lease: str, again: bool = False) -> Batch:
    """Reads new and changed files, and encodes those whose pixels are new.

    With `again` it encodes images that are known, and refuses a file that no longer holds its image.
    """
    pack = Pack()
    readings: list[Reading] = []
    vectors: list[Floats] = []
    for some in batches(jobs, PICTURES_AT_ONCE):
        decoded = [_decode(file, known, spec, pack, again) for file, known in some]
        pictures = [picture for _, picture in decoded if picture]
        encoded: Iterator[Floats] = iter(load_encoder(spec).encode(pictures) if pictures else ())
        for reading, picture in decoded:
            if not picture:
                readings.append(reading)
            elif np.isfinite(vector := next(encoded)).all():
                readings.append(reading._replace(row=len(vectors)))
                vectors.append(vector)
            else:
                readings.append(Reading(reading.file, reason="the encoder gives NaN or infinity for it"))
    segment = write_segment(arrays, lease, np.stack(vectors)) if vectors else None
    return Batch(readings, segment, pack.write(arrays, lease))


def _decode(
    file: File, known: Known | None, spec: EncoderSpec, pack: Pack, again: bool
) -> tuple[Reading, Picture | None]:
    """Gives the picture only if it is to be encoded."""
    try:
        reading, data = _fetch(file)
        if not reading.hash:
            return reading, None
        picture = decode(data, spec.picture)
    except UnreadableImage as error:
        return Reading(file, reason=error.reason), None
    except MemoryError:
        return Reading(file, reason="too large for this machine's memory", passing=True), None
    same_pixels = known is not None and known.fingerprint == picture.fingerprint
    if again and not same_pixels:
        return Reading(file, reason="its pixels have changed since the last scan"), None
    jpeg = thumbnail(picture)
    has_thumbnail = again and known is not None and known.look == zlib.crc32(jpeg)
    taken = picture.taken.replace(tzinfo=UTC).timestamp() if picture.taken else None
    facts = Facts(len(data), picture.fingerprint, picture.width, picture.height, taken)
    reading = Reading(file, IMAGE, reading.hash, facts, None if has_thumbnail else pack.add(jpeg))
    return reading, picture if spec.reads_images and (again or not same_pixels) else None


def _fetch(file: File) -> tuple[Reading, bytes]:
    """The reading has a hash if the bytes are worth decoding. Raises `Offline` if the whole source is."""
    source, size = open_source(file.location), size_in(file.stamp)
    # Of a file that is not named like an image, such as a film, only the start is fetched.
    whole = size <= FILE_LIMIT and kind_of(file.key, b"") == IMAGE
    try:
        data = source.read(file.relative, None if whole else HEAD_BYTES) if size else b""
        if (kind := kind_of(file.key, data[:HEAD_BYTES])) != IMAGE:
            return Reading(file, kind), b""
        if size > FILE_LIMIT:
            return Reading(file, reason=f"too large: {size:,} bytes, and the limit is {FILE_LIMIT:,}"), b""
        if not whole:
            data = source.read(file.relative)
    except OSError as error:
        source.check()
        return Reading(file, reason=f"cannot be read: {error.strerror or error}", passing=True), b""
    return Reading(file, hash=content_hash(data)), data
