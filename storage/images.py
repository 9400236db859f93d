"""Images and their presence: the one place that decides which images search can return."""

import time
from collections import Counter
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, bindparam, delete, func, insert, literal, select, update

from ostend.storage.bulk import insert_rows
from ostend.storage.catalog import batches
from ostend.storage.schema.base import encoders
from ostend.storage.schema.library import PRESENT, contents, files, images, keys, vectors
from ostend.storage.store import State, next_generation


def count_present(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(images.c.present)).scalar_one()


def present_keys(connection: Connection) -> list[str]:
    return list(
        connection.execute(select(images.c.key).where(images.c.present).order_by(images.c.id)).scalars()
    )


def create_images(connection: Connection, names: Sequence[str]) -> range:
    """One present image a key, with its file if it has one. Their vectors follow in the same transaction."""
    first = connection.execute(select(func.coalesce(func.max(images.c.id), 0) + 1)).scalar_one()
    if not names:
        return range(0)
    alike = {"present": True, "changed": next_generation(connection), "added": time.time()}
    insert_rows(
        connection, images, [{"id": image, "key": key, **alike} for image, key in enumerate(names, first)]
    )
    new = images.c.id >= first
    connection.execute(delete(keys).where(keys.c.key.in_(select(images.c.key).where(new))))
    named = select(images.c.key, images.c.id, literal(PRESENT)).where(new)
    connection.execute(insert(keys).from_select(["key", "image", "state"], named))
    connection.execute(update(images).where(new, files.c.key == images.c.key).values(content=files.c.content))
    unclaimed = contents.c.hash == images.c.content, contents.c.image.is_(None)
    connection.execute(update(contents).where(new, *unclaimed).values(image=images.c.id))
    return range(first, first + len(names))


def set_removed(connection: Connection, state: State, ids: Collection[int], removed: bool) -> int:
    """Returns how many of the images this changed."""
    changed = 0
    for some in batches(list(ids)):
        others = update(images).where(images.c.id.in_(some), images.c.removed != removed)
        changed += connection.execute(others.values(removed=removed)).rowcount
    settle(connection, state, ids)
    return changed


def note_new_vectors(connection: Connection, state: State, ids: Sequence[int]) -> Counter[int]:
    """Settles images that were there before, and have just been given a vector under the live encoder."""
    for some in batches(ids):
        fresh = update(images).where(images.c.id.in_(some))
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
        .where(keys.c.image.in_(ids), keys.c.state == PRESENT)
        # The last row of an image wins: a file that is there, then the key that it shows now, then the first.
        .order_by(
            func.coalesce(files.c.vanished, False).desc(), keys.c.key == images.c.key, keys.c.key.desc()
        )
    )
    shown = {row.image: row for row in connection.execute(standing)}
    encoded = select(vectors.c.image).where(vectors.c.encoder == state.encoder, vectors.c.image.in_(ids))
    has_vector = set(connection.execute(encoded).scalars())
    before = select(images, contents.c.look).outerjoin(contents, contents.c.hash == images.c.content)
    changes, moves, turned = [], {}, []
    for image in connection.execute(before.where(images.c.id.in_(ids))).all():
        now = shown.get(image.id, image)
        wanted = image.id in shown and not image.removed
        outdated = image.stale or now.look != image.look or image.id not in has_vector
        after = {
            "key": now.key,
            "content": now.content or image.content,
            "present": wanted and image.id in has_vector,
            "stale": state.spec.reads_images and outdated,
        }
        if any(image._mapping[column] != value for column, value in after.items()):
            changes.append({"image": image.id, **after})
            moves[image.id] = after["present"] - image.present
        if now.look != image.look:
            turned.append(image.id)
    if changes:
        one = update(images).where(images.c.id == bindparam("image"))
        connection.execute(one.values(changed=next_generation(connection)), changes)
    if turned:  # What a change of encoder has extracted so far shows these as they were.
        coming = select(encoders.c.id).where(encoders.c.id > state.encoder)
        connection.execute(delete(vectors).where(vectors.c.encoder.in_(coming), vectors.c.image.in_(turned)))
    return moves
