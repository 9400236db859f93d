"""Vectors that users bring. They cannot be recomputed, so they go in whole or not at all."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, select, update

from ostend.arrays import Floats
from ostend.errors import OstendError, some_of
from ostend.storage.arrays import Arrays, Damaged
from ostend.storage.bulk import among
from ostend.storage.catalog import batches
from ostend.storage.leases import hold
from ostend.storage.library.images import create_images, note_new_vectors
from ostend.storage.library.keys import check_new_keys
from ostend.storage.library.segments import (
    SEGMENT_ROWS,
    Placement,
    Segment,
    commit_segment,
    locate,
    write_segment,
)
from ostend.storage.schema.library import MISSING, PRESENT, images, keys
from ostend.storage.store import State, Store, read_state

WIDTH_LIMIT = 65_536


def supply(store: Store, names: Sequence[str], blocks: Iterable[Any], replace: bool = False) -> int:
    """`blocks` hold one row for each name, in order. Returns how many images this brings into the results."""
    state = store.state()
    _check_takes_vectors(state)
    with hold(store.catalog) as lease:
        written = write_supplied(store.arrays, lease.token, names, blocks, state.width)
        with store.catalog.write() as connection:
            lease.confirm(connection)
            state = read_state(connection)
            _check_takes_vectors(state)
            return sum(_commit(connection, store.arrays, state, *part, replace) for part in written)


def write_supplied(
    arrays: Arrays, lease: str, names: Sequence[str], blocks: Iterable[Any], width: int | None
) -> list[tuple[Sequence[str], Segment]]:
    """Checks keys and vectors, and writes segments for the caller to commit, each with its keys."""
    check_new_keys(names)
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise OstendError(
            f"The key {some_of(repeated)} is repeated. Give each key one vector. Nothing was added."
        )
    written = []
    try:
        for own, rows in _checked_blocks(names, blocks, width):
            written.append((own, write_segment(arrays, lease, rows)))
    except OstendError:
        for _, segment in written:
            arrays.delete(segment.ref.path)
        raise
    return written


def _check_takes_vectors(state: State) -> None:
    if state.spec.reads_images:
        raise OstendError(
            f"This collection's vectors come from the encoder {state.spec.name!r}, and two encoders' vectors "
            "never mix. Put your own in a new collection, or switch to them with `ostend encoder change`."
        )


def _checked_blocks(
    names: Sequence[str], blocks: Iterable[Any], width: int | None
) -> Iterator[tuple[Sequence[str], Floats]]:
    at = 0
    for block in (
        whole[at : at + SEGMENT_ROWS] for whole in blocks for at in range(0, len(whole), SEGMENT_ROWS)
    ):
        own = names[at : at + len(block)]
        at += len(block)
        if at <= len(names):
            rows = _checked_rows(own, block, width)
            width = rows.shape[1]
            yield own, rows
    if at != len(names):
        raise OstendError(f"There are {len(names):,} keys and {at:,} vectors. Give each key one vector.")


def _checked_rows(names: Sequence[str], block: Any, width: int | None) -> Floats:
    if isinstance(block, list | tuple) or block.dtype == object:
        block = list(block)
        widths = [np.size(row) for row in block]
        width = width or Counter(widths).most_common(1)[0][0]
        if odd := [row for row, own in enumerate(widths) if own != width]:
            raise _wrong_width(names[odd[0]], widths[odd[0]], width)
    given = np.asarray(block)
    if given.ndim != 2 or given.dtype.kind not in "biuf" or not 0 < given.shape[1] <= WIDTH_LIMIT:
        raise OstendError(
            f"Vectors are rows of 1 to {WIDTH_LIMIT:,} real numbers, one row a key. "
            f"The one for {names[0]!r} holds {given.dtype} with the shape {given.shape[1:]}."
        )
    if width not in (None, given.shape[1]):
        raise _wrong_width(names[0], given.shape[1], width)
    with np.errstate(over="ignore"):
        rows = given.astype(np.float32, copy=False)
    if bad := [names[row] for row in np.flatnonzero(~np.isfinite(rows).all(axis=1)).tolist()]:
        raise OstendError(
            f"The vector of {some_of(bad)} holds NaN, infinity or a number too large for float32. "
            "Nothing was added."
        )
    return rows


def _wrong_width(name: str, found: int, width: int | None) -> OstendError:
    return OstendError(
        f"The vector of {name!r} has width {found}, and the others have {width}. Nothing was added."
    )


def _commit(
    connection: Connection,
    arrays: Arrays,
    state: State,
    names: Sequence[str],
    segment: Segment,
    replace: bool,
) -> int:
    # A key that only shares another key's image gets an image of its own with its own vector.
    own = select(images.c.key, images.c.id, images.c.present).join(keys, keys.c.image == images.c.id)
    own = own.where(keys.c.key == images.c.key)
    known = {
        row.key: row for row in connection.execute(own.where(among(connection, keys.c.key, names))).all()
    }
    old = {known[name].id: row for row, name in enumerate(names) if name in known}
    same = _unchanged(connection, arrays, state, old, segment)
    if not replace and (
        taken := [key for key, image in known.items() if image.present and image.id not in same]
    ):
        raise OstendError(
            f"The key {some_of(sorted(taken))} already has another vector. Nothing was added. "
            "To overwrite it, pass replace=True or --replace."
        )
    moved = _rows_of_moved_files(connection, arrays, state, names, segment) if state.width else set()
    new = [row for row, name in enumerate(names) if name not in known and row not in moved]
    row_of_image = dict(zip(create_images(connection, [names[row] for row in new]), new, strict=True))
    row_of_image |= {image: row for image, row in old.items() if image not in same}
    commit_segment(connection, state.encoder, segment, row_of_image)
    absent = [image for image in known.values() if not image.present]
    for some in batches(absent):
        connection.execute(
            update(keys).where(keys.c.key.in_([image.key for image in some])).values(state=PRESENT)
        )
        connection.execute(
            update(images).where(images.c.id.in_([image.id for image in some])).values(removed=False)
        )
    note_new_vectors(connection, state, [i.id for i in known.values() if not i.present or i.id not in same])
    return len(new) + len(absent)


def _rows_of_moved_files(
    connection: Connection, arrays: Arrays, state: State, names: Sequence[str], segment: Segment
) -> set[int]:
    """Those that give an image its own vector again, under the key that its file had before a move."""
    former = select(keys.c.key, keys.c.image).join(images)
    former = former.where(keys.c.state == MISSING, keys.c.key != images.c.key)
    image_of = dict(connection.execute(former.where(among(connection, keys.c.key, names))).all())
    rows = {image_of[name]: row for row, name in enumerate(names) if name in image_of}
    return {rows[image] for image in _unchanged(connection, arrays, state, rows, segment)}


def _unchanged(
    connection: Connection, arrays: Arrays, state: State, row_of_image: dict[int, int], segment: Segment
) -> set[int]:
    if not row_of_image or segment.width != state.width:
        return set()
    stored = locate(connection, state.encoder, list(row_of_image))
    rows = np.array([row_of_image[image] for image in stored.ids.tolist()], np.int64)
    given = Placement(stored.ids, np.zeros_like(rows), rows, {0: segment.ref})
    try:
        equal = stored.read(arrays, segment.width) == given.read(arrays, segment.width)
    except Damaged:  # Supplying them again is the one way to heal them.
        return set()
    return set(stored.ids[equal.all(axis=1)].tolist())
