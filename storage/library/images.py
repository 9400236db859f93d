"""Images and their presence: the one place that decides which images search can return."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, bindparam, delete, exists, func, insert, literal, select, update

from ostend.arrays import Bools, Ints
from ostend.storage.bulk import ROWS_AT_ONCE, among, insert_columns, integers, lists, lists_by_range
from ostend.storage.catalog import batches
from ostend.storage.schema.base import encoders
from ostend.storage.schema.library import PRESENT, contents, files, images, keys, vectors
from ostend.storage.store import State, next_generation


def last_image(connection: Connection) -> int:
    """Images are numbered from 1 with no gap, and never deleted."""
    return connection.scalar(select(func.max(images.c.id))) or 0


def last_change(connection: Connection) -> int:
    """The generation in which an image last came, went or changed."""
    return connection.scalar(select(func.max(images.c.changed))) or 0


def count_present(connection: Connection) -> int:
    return (
        last_image(connection)
        - connection.execute(select(func.count()).where(~images.c.present)).scalar_one()
    )


def presence(connection: Connection) -> Bools:
    """By id, whether search can return the image. Only the tombstones are read."""
    present = np.ones(last_image(connection) + 1, bool)
    present[0] = present[integers(connection, select(images.c.id).where(~images.c.present))[0]] = False
    return present


def present_keys(connection: Connection) -> list[str]:
    stretches = lists_by_range(connection, select(images.c.key).where(images.c.present), images.c.id)
    return [key for (some,) in stretches for key in some]


def keys_in_order(connection: Connection, ids: Ints) -> list[str]:
    """The key that stands for each of these images, which must exist."""
    distinct, at = np.unique(ids, return_inverse=True)
    found: list[str] = []
    for some in batches(distinct.tolist(), ROWS_AT_ONCE):
        unbroken = some[-1] - some[0] < len(some)
        chosen = images.c.id.between(some[0], some[-1]) if unbroken else among(connection, images.c.id, some)
        found += lists(connection, select(images.c.key).where(chosen).order_by(images.c.id))[0]
    return np.array(found, object)[at].tolist()


def create_images(connection: Connection, names: Sequence[str]) -> range:
    """One present image a key, with its file if it has one. Their vectors follow in the same transaction."""
    if not names:
        return range(0)
    first = last_image(connection) + 1
    alike = {"present": True, "changed": next_generation(connection), "added": time.time()}
    repeated = {name: [value] * len(names) for name, value in alike.items()}
    insert_columns(connection, images, id=range(first, first + len(names)), key=names, **repeated)
    new = images.c.id >= first
    connection.execute(delete(keys).where(keys.c.key.in_(select(images.c.key).where(new))))
    named = select(images.c.key, images.c.id, literal(PRESENT)).where(new)
    connection.execute(insert(keys).from_select(["key", "image", "state"], named))
    if connection.scalar(select(exists(contents))):
        own = files.c.key == images.c.key, contents.c.hash == files.c.content
        connection.execute(
            update(images).where(new, *own).values(content=files.c.content, taken=contents.c.taken)
        )
        unclaimed = contents.c.hash == images.c.content, contents.c.image.is_(None)
        connection.execute(update(contents).where(new, *unclaimed).values(image=images.c.id))
    return range(first, first + len(names))


def set_removed(connection: Connection, state: State, ids: Collection[int], removed: bool) -> int:
    """Returns how many of the images this changed."""
    changed = 0
    for some in batches(list(ids)):
        others = update(images).where(among(connection, images.c.id, some), images.c.removed != removed)
        changed += connection.execute(others.values(removed=removed)).rowcount
    settle(connection, state, ids)
    return changed


def note_new_vectors(connection: Connection, state: State, ids: Sequence[int]) -> Counter[int]:
    """Settles images that were there before, and have just been given a vector under the live encoder."""
    for some in batches(ids):
        fresh = update(images).where(among(connection, images.c.id, some))
        connection.execute(fresh.values(stale=False, changed=next_generation(connection)))
    return settle(connection, state, ids)


def settle(connection: Connection, state: State, ids: Collection[int]) -> Counter[int]:
    """Brings these images' rows in line with their keys, files and vectors.

    Returns 1 for each image that this brought into the results, and -1 for each that it took out.
    """
    moves: Counter[int] = Counter()
    for some in batches(sorted(ids)):
        moves.update(_settle(connection, state, some))
    return moves


def _settle(connection: Connection, state: State, ids: Sequence[int]) -> dict[int, int]:
    standing = (
        select(keys.c.image, keys.c.key, files.c.content, contents.c.look)
        .select_from(keys.join(images).outerjoin(files, files.c.key == keys.c.key))
        .outerjoin(contents, contents.c.hash == files.c.content)
        .where(among(connection, keys.c.image, ids), keys.c.state == PRESENT)
        # The last row of an image wins: a file that is there, then the key that it shows now, then the first.
        .order_by(
            func.coalesce(files.c.vanished, False).desc(), keys.c.key == images.c.key, keys.c.key.desc()
        )
    )
    shown = {row[0]: row[1:] for row in connection.execute(standing).all()}
    encoded = exists().where(vectors.c.encoder == state.encoder, vectors.c.image == images.c.id)
    before = select(
        *images.c["id", "key", "content", "present", "removed", "stale"], contents.c.look, encoded
    )
    before = before.outerjoin(contents, contents.c.hash == images.c.content)
    flagged: dict[tuple[bool, bool], list[int]] = defaultdict(list)
    renamed, moves, turned = [], {}, []
    rows: Any = connection.execute(before.where(among(connection, images.c.id, ids))).all()
    for image, key, content, present, removed, stale, look, has_vector in rows:
        new_key, new_content, new_look = shown.get(image, (key, content, look))
        outdated = stale or new_look != look or not has_vector
        flags = image in shown and not removed and has_vector, state.spec.reads_images and outdated
        if is_renamed := (new_key, new_content or content) != (key, content):
            renamed.append({"image": image, "key": new_key, "content": new_content or content})
        if is_renamed or flags != (present, stale):
            flagged[flags].append(image)
            moves[image] = flags[0] - present
        if new_look != look:
            turned.append(image)
    if renamed:
        connection.execute(update(images).where(images.c.id == bindparam("image")), renamed)
        chosen = update(images).where(among(connection, images.c.id, [row["image"] for row in renamed]))
        connection.execute(chosen.where(contents.c.hash == images.c.content).values(taken=contents.c.taken))
    generation = next_generation(connection) if flagged else None
    for (present, stale), some in flagged.items():
        chosen = update(images).where(among(connection, images.c.id, some))
        connection.execute(chosen.values(present=present, stale=stale, changed=generation))
    if turned:  # What a change of encoder has extracted so far shows these as they were.
        coming = select(encoders.c.id).where(encoders.c.id > state.encoder)
        connection.execute(delete(vectors).where(vectors.c.encoder.in_(coming), vectors.c.image.in_(turned)))
    return moves
