"""Encoding known images again: those that are out of date, or all of them under another encoder."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, exists, insert, or_, select, update

from ostend.encoders import EncoderSpec
from ostend.storage.bulk import insert_rows
from ostend.storage.library.identity import known_under
from ostend.storage.library.images import settle
from ostend.storage.library.readings import Batch, File, Known
from ostend.storage.library.scans import has_file
from ostend.storage.library.segments import commit_segment
from ostend.storage.library.thumbnails import commit_pack, files_of
from ostend.storage.schema.base import collection, encoders
from ostend.storage.schema.library import (
    READ_AGAIN,
    contents,
    files,
    images,
    keys,
    packs,
    redrawn,
    segments,
    vectors,
)
from ostend.storage.store import State, next_generation, read_state


def stale_images(connection: Connection) -> Sequence[int]:
    """Turned or tinted by a tag, or back from an absence during which the encoder changed."""
    query = select(images.c.id).where(images.c.stale, ~images.c.removed, has_file(images.c.id))
    return connection.execute(query.order_by(images.c.id)).scalars().all()


def lacking(connection: Connection, encoder: int) -> Sequence[int]:
    """The images in the results that have no vector under this encoder."""
    encoded = exists().where(vectors.c.encoder == encoder, vectors.c.image == images.c.id)
    query = select(images.c.id).where(images.c.present, ~encoded)
    return connection.execute(query.order_by(images.c.id)).scalars().all()


def files_to_encode(connection: Connection, ids: Sequence[int], locations: set[str]) -> list[File]:
    """One file an image, for those that have one in these sources."""
    chosen: dict[int, File] = {}
    for image, file in files_of(connection, ids):
        if file.location in locations:
            chosen.setdefault(image, file)
    return list(chosen.values())


def commit_encoded(connection: Connection, encoder: int, batch: Batch) -> list[int]:
    """Returns the images that now have a vector. One that has changed meanwhile is left for the next pass."""
    now = known_under(connection, [reading.file.key for reading in batch.readings])
    rows: dict[int, int] = {}
    thumbnails = {}
    for reading in batch.readings:
        known: Known | None = now.get(reading.file.key)
        if (
            known
            and reading.facts
            and reading.row is not None
            and known.fingerprint == reading.facts.fingerprint
        ):
            rows[known.image] = reading.row
            if reading.thumbnail and reading.hash == known.hash:
                thumbnails[reading.hash] = reading.thumbnail._asdict()
    if batch.segment:
        commit_segment(connection, encoder, batch.segment, rows)
    if batch.pack and thumbnails:
        alike = {"encoder": encoder, "pack": commit_pack(connection, batch.pack)}
        connection.execute(
            delete(redrawn).where(redrawn.c.encoder == encoder, redrawn.c.hash.in_(thumbnails))
        )
        insert_rows(
            connection, redrawn, [{"hash": digest, **place, **alike} for digest, place in thumbnails.items()]
        )
    return list(rows)


def show_redrawn(connection: Connection, encoder: int) -> None:
    places = {name: redrawn.c[name] for name in ("pack", "start", "length", "look")}
    theirs = redrawn.c.encoder == encoder
    connection.execute(update(contents).where(theirs, contents.c.hash == redrawn.c.hash).values(places))
    connection.execute(delete(redrawn).where(theirs))


def coming_encoder(connection: Connection, state: State) -> tuple[int, EncoderSpec] | None:
    """The encoder of a change that is under way or was cut short: one that is newer than the live one."""
    row = connection.execute(
        select(encoders).where(encoders.c.id > state.encoder).order_by(encoders.c.id.desc())
    ).first()
    return (row.id, EncoderSpec.from_json(row.spec)) if row else None


def begin_change(connection: Connection, spec: EncoderSpec) -> int:
    """Takes up an unfinished change to the same encoder, and gives up one to any other."""
    state = read_state(connection)
    match coming_encoder(connection, state):
        case (encoder, coming) if coming == spec:
            keep_weights_folder(connection, encoder, spec)
            return encoder
    give_up_change(connection, state)
    return int(
        connection.execute(insert(encoders).values(spec=spec.to_json()).returning(encoders.c.id)).scalar_one()
    )


def keep_weights_folder(connection: Connection, encoder: int, spec: EncoderSpec) -> None:
    """`spec` equals the encoder's, but may say that its weights lie elsewhere."""
    connection.execute(update(encoders).where(encoders.c.id == encoder).values(spec=spec.to_json()))


def give_up_change(connection: Connection, state: State) -> None:
    coming = select(encoders.c.id).where(encoders.c.id > state.encoder)
    for table in vectors, segments, redrawn:
        connection.execute(delete(table).where(table.c.encoder.in_(coming)))
    connection.execute(delete(encoders).where(encoders.c.id > state.encoder))
    _drop_unused_packs(connection)


def switch(connection: Connection, encoder: int) -> None:
    """Images that have no vector under `encoder` leave the results, until a scan can encode them."""
    left_out = lacking(connection, encoder)
    connection.execute(update(collection).values(encoder=encoder, live_version=None, held=False))
    encoded = exists().where(vectors.c.encoder == encoder, vectors.c.image == images.c.id)
    connection.execute(update(images).values(changed=next_generation(connection), stale=~encoded))
    settle(connection, read_state(connection), left_out)
    show_redrawn(connection, encoder)
    _drop_unused_packs(connection)
    # Other settings may read what was unreadable, and a file with no supplied vector can now be an image.
    keyless = files.c.content.is_not(None) & ~exists().where(keys.c.key == files.c.key)
    connection.execute(
        update(files)
        .where(or_(files.c.reason.is_not(None), keyless))
        .values(stamp=files.c.stamp + READ_AGAIN)
    )


def _drop_unused_packs(connection: Connection) -> None:
    unused = (~exists().where(table.c.pack == packs.c.id) for table in (contents, redrawn))
    connection.execute(delete(packs).where(*unused))
