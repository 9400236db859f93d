"""Vector segments: writing them, and finding and reading images' rows in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from ostend.arrays import Bundle, Floats, Ints
from ostend.errors import OstendError
from ostend.storage.arrays import Arrays, Ref
from ostend.storage.bulk import among, insert_columns, integers
from ostend.storage.catalog import batches
from ostend.storage.schema.base import encoders
from ostend.storage.schema.library import images, segments, vectors

SEGMENT_ROWS = 1 << 14  # the most that one writer puts in a segment
IDS_AT_ONCE = 1 << 22  # a column comes as one text, and both databases stop at 1 GB


@dataclass(frozen=True)
class Segment:
    """Written and synced, but unknown to the catalog until it is committed."""

    ref: Ref
    rows: int
    width: int


@dataclass(frozen=True)
class Placement:
    """Where some images' vectors lie. With `Arrays`, it lets a worker read them without the catalog."""

    ids: Ints  # ascending
    segments: Ints
    rows: Ints
    refs: Mapping[int, Ref]  # by segment id

    def __getitem__(self, chosen: slice | Ints) -> "Placement":
        return Placement(self.ids[chosen], self.segments[chosen], self.rows[chosen], self.refs)

    def read(self, arrays: Arrays, width: int) -> Floats:
        """(n, width) float32, as the encoder gave them."""
        gathered = np.empty((len(self.ids), width), np.float32)
        order = np.argsort(self.segments, kind="stable")
        used, starts = np.unique(self.segments[order], return_index=True)
        for segment, places in zip(used.tolist(), np.split(order, starts[1:]), strict=False):
            stored = _segment_vectors(arrays, self.refs[segment])
            gathered[_span(places)] = stored[_span(self.rows[places])]
        return gathered


def write_segment(arrays: Arrays, lease: str, rows: Floats) -> Segment:
    ref = arrays.write("segments", lease, Bundle({"vectors": rows.astype(np.float32, copy=False)}))
    return Segment(ref, len(rows), rows.shape[1])


def commit_segment(
    connection: Connection, encoder: int, segment: Segment, row_of_image: Mapping[int, int]
) -> None:
    """Points these images at their rows in `segment`, in place of any vector that they had."""
    width = connection.execute(select(encoders.c.width).where(encoders.c.id == encoder)).scalar_one()
    if width is None:
        connection.execute(update(encoders).where(encoders.c.id == encoder).values(width=segment.width))
    elif width != segment.width:
        raise OstendError(
            f"These vectors have {segment.width} values each, and the collection's have {width}."
        )
    if not row_of_image:
        return
    described = insert(segments).values(encoder=encoder, rows=segment.rows, **segment.ref._asdict())
    number = connection.execute(described.returning(segments.c.id)).scalar_one()
    ids = list(row_of_image)
    replaced = vectors.c.encoder == encoder, among(connection, vectors.c.image, ids)
    connection.execute(delete(vectors).where(*replaced))
    alike = {"encoder": [encoder] * len(ids), "segment": [number] * len(ids)}
    insert_columns(connection, vectors, image=ids, row=list(row_of_image.values()), **alike)


def locate_present(connection: Connection, encoder: int, changed_after: int | None = None) -> Placement:
    """The images that search can return; with `changed_after`, only those changed since that generation."""
    if changed_after is None:
        absent = select(images.c.id).where(~images.c.present)
        last = connection.scalar(select(func.max(images.c.id))) or 0
        spans = (vectors.c.image.between(at, at + IDS_AT_ONCE - 1) for at in range(0, last + 1, IDS_AT_ONCE))
        return _locate(connection, encoder, *(span & vectors.c.image.not_in(absent) for span in spans))
    wanted = select(images.c.id).where(images.c.present, images.c.changed > changed_after)
    return _locate(connection, encoder, vectors.c.image.in_(wanted))


def changed_since(connection: Connection, generation: int) -> Ints:
    """The images that came, went or got another vector after it, ascending."""
    return np.sort(integers(connection, select(images.c.id).where(images.c.changed > generation))[0])


def locate(connection: Connection, encoder: int, ids: Sequence[int]) -> Placement:
    """Those of `ids` that have a vector, removed or not."""
    return _locate(connection, encoder, among(connection, vectors.c.image, ids))


def locate_in(connection: Connection, encoder: int, numbers: Sequence[int]) -> Placement:
    """Every image that has its vector in one of these segments."""
    return _locate(connection, encoder, among(connection, vectors.c.segment, numbers))


def _locate(connection: Connection, encoder: int, *conditions: ColumnElement[bool]) -> Placement:
    """The images that meet one of the conditions, none of them more than one."""
    # One number for both, since the cost is by the value.
    place = vectors.c.segment * 2**32 + vectors.c.row
    own = select(vectors.c.image, place).where(vectors.c.encoder == encoder)
    found = np.hstack([integers(connection, own.where(condition)) for condition in conditions])
    ids, places = found.take(np.argsort(found[0], kind="stable"), axis=1)
    numbers, rows = np.divmod(places, 2**32)
    refs = {
        row.id: Ref(row.path, row.checksum)
        for some in batches(np.unique(numbers).tolist())
        for row in connection.execute(select(segments).where(segments.c.id.in_(some)))
    }
    return Placement(ids, numbers, rows, refs)


def _span(rows: Ints) -> slice | Ints:
    """Rows that follow each other, as most do, are copied once and not twice."""
    return slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows


@lru_cache(maxsize=2)
def _segment_vectors(arrays: Arrays, ref: Ref) -> Floats:
    return arrays.read(ref, "vectors").arrays["vectors"]
