"""Which image a file is, and committing what workers have read."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, Row, or_, select, update

from ostend.storage.bulk import among, insert_rows, replace_rows
from ostend.storage.library.images import create_images, settle
from ostend.storage.library.readings import Batch, Known, Reading
from ostend.storage.library.scans import has_file
from ostend.storage.library.segments import commit_segment
from ostend.storage.library.thumbnails import commit_pack
from ostend.storage.schema.library import MISSING, PRESENT, READ_AGAIN, contents, files, images, keys
from ostend.storage.store import State

_KNOWN = select(
    keys.c.key, keys.c.image, images.c.content, contents.c.fingerprint, contents.c.look
).select_from(keys.join(images).outerjoin(contents, contents.c.hash == images.c.content))


@dataclass
class Intake:
    """What one run carries from each commit to the next."""

    state: State
    orphans: dict[bytes, list[int]] = field(
        default_factory=dict
    )  # images with no file, by their fingerprints
    added: int = 0
    recognised: int = 0
    moves: Counter[int] = field(default_factory=Counter)  # as `settle` gives them


def known_under(connection: Connection, names: Sequence[str]) -> dict[str, Known]:
    rows = connection.execute(_KNOWN.where(among(connection, keys.c.key, names)))
    return {key: Known(*rest) for key, *rest in rows}


def known_sizes(connection: Connection, sizes: Collection[int]) -> set[int]:
    """Only a file of one of these sizes can be one that was seen before."""
    return set(
        connection.scalars(
            select(contents.c.size).distinct().where(among(connection, contents.c.size, sizes))
        )
    )


def known_hashes(connection: Connection, state: State, hashes: Sequence[str]) -> set[str]:
    """Those that need no decoding."""
    return {row.hash for row in _contents_of(connection, hashes) if row.image or not state.spec.reads_images}


def _contents_of(connection: Connection, hashes: Sequence[str]) -> Sequence[Row[str, bytes, int | None]]:
    query = select(contents.c.hash, contents.c.fingerprint, contents.c.image)
    return connection.execute(query.where(among(connection, contents.c.hash, hashes))).all()


def find_orphans(connection: Connection) -> dict[bytes, list[int]]:
    """A new file with the pixels of one of these is that image, moved and retagged in one go."""
    vanishing = select(keys.c.image).join(files, files.c.key == keys.c.key).where(files.c.vanished)
    query = select(contents.c.fingerprint, images.c.id).join(contents, contents.c.hash == images.c.content)
    query = query.where(or_(~images.c.present, images.c.id.in_(vanishing)), ~has_file(images.c.id))
    orphans = defaultdict(list)
    for fingerprint, image in connection.execute(query.order_by(images.c.id.desc())):
        orphans[fingerprint].append(image)
    return dict(orphans)


def commit_batch(connection: Connection, intake: Intake, batch: Batch) -> None:
    before = known_under(connection, [reading.file.key for reading in batch.readings])
    _record_files(connection, batch.readings)
    pictures = [(reading, reading.hash) for reading in batch.readings if reading.hash]
    fingerprints, owners = _record_contents(connection, batch, [digest for _, digest in pictures])

    founders: dict[str, Reading] = {}
    image_of: dict[str, int] = {}
    for reading, digest in pictures:
        key = reading.file.key
        if image := _recognise(intake, before.get(key), fingerprints[digest], owners.get(digest)):
            image_of[key] = image
            if digest not in owners:
                owners[digest] = image
                connection.execute(update(contents).where(contents.c.hash == digest).values(image=image))
        elif intake.state.spec.reads_images:
            founders.setdefault(digest, reading)
    founded = dict(
        zip(founders, create_images(connection, [r.file.key for r in founders.values()]), strict=True)
    )
    if batch.segment:
        rows = {
            founded[digest]: reading.row for digest, reading in founders.items() if reading.row is not None
        }
        commit_segment(connection, intake.state.encoder, batch.segment, rows)
    for reading, digest in pictures:
        if digest in founders and founders[digest] is not reading:
            image_of.setdefault(reading.file.key, founded[digest])
    replace_rows(
        connection, keys, [{"key": key, "image": i, "state": PRESENT} for key, i in image_of.items()]
    )

    # A supplied vector stands whether or not its file can be decoded.
    spoiled = [r.file.key for r in batch.readings if not r.hash and not r.passing and r.file.key in before]
    if spoiled and intake.state.spec.reads_images:
        connection.execute(update(keys).where(keys.c.key.in_(spoiled)).values(state=MISSING))
    touched = {known.image for known in before.values()} | set(image_of.values())
    intake.moves.update(settle(connection, intake.state, touched))
    intake.added += len(founded)
    intake.recognised += len(image_of)


def _recognise(intake: Intake, before: Known | None, fingerprint: bytes, owner: int | None) -> int | None:
    """The image that a file is already: by its key and pixels, by its bytes, or by its pixels alone."""
    supplied = not intake.state.spec.reads_images
    if before and (supplied or before.fingerprint == fingerprint):
        image = before.image
    elif owner and not supplied:
        image = owner
    else:
        orphans = intake.orphans.get(fingerprint)
        return orphans.pop() if orphans else None
    if image in intake.orphans.get(fingerprint, ()):
        intake.orphans[fingerprint].remove(image)
    return image


def _record_files(connection: Connection, readings: Sequence[Reading]) -> None:
    """A file that could not be reached keeps the picture that it had, and is read again at the next scan."""
    unreached = select(files.c.key, files.c.content).where(
        files.c.key.in_([r.file.key for r in readings if r.passing])
    )
    kept = dict(connection.execute(unreached).all())
    rows = [
        {
            "key": reading.file.key,
            "stamp": reading.file.stamp + (READ_AGAIN if reading.passing else ""),
            "kind": reading.kind,
            "content": reading.hash or kept.get(reading.file.key),
            "reason": reading.reason,
            "vanished": False,
        }
        for reading in readings
    ]
    replace_rows(connection, files, rows)


def _record_contents(
    connection: Connection, batch: Batch, hashes: Sequence[str]
) -> tuple[dict[str, bytes], dict[str, int]]:
    """Returns the fingerprint of each hash, and the image of each that has one."""
    stored = _contents_of(connection, hashes)
    fingerprints = {row.hash: row.fingerprint for row in stored}
    new = {}
    for reading in batch.readings:
        if reading.hash and reading.facts and reading.thumbnail and reading.hash not in fingerprints:
            fingerprints[reading.hash] = reading.facts.fingerprint
            new[reading.hash] = reading.facts._asdict() | reading.thumbnail._asdict()
    if new and batch.pack:
        pack = commit_pack(connection, batch.pack)
        insert_rows(
            connection, contents, [{"hash": digest, "pack": pack, **row} for digest, row in new.items()]
        )
    return fingerprints, {row.hash: row.image for row in stored if row.image}
