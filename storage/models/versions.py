"""Model versions: which one is live, tags, rollback and retention."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from ostend.errors import OstendError
from ostend.storage.arrays import Ref
from ostend.storage.feedback.log import last_entry
from ostend.storage.models.rounds import Basis
from ostend.storage.schema.base import collection
from ostend.storage.schema.models import tags, versions
from ostend.storage.store import next_generation, read_state

KEPT_VERSIONS = 5  # the newest; the live one and those with a tag are kept too


@dataclass(frozen=True)
class VersionFiles:
    model: Ref
    directory: Ref
    shards: Sequence[Ref]
    patch: Ref | None = None


@dataclass(frozen=True)
class Version:
    basis: Basis
    candidate: str
    reason: str
    concepts: Sequence[int]  # the stable id of each of the model's concepts
    sizes: Sequence[int]
    summary: dict[str, Any]
    files: VersionFiles | None  # None once it is retired
    created: float = field(default_factory=time.time)
    id: int = 0


def add_version(connection: Connection, new: Version) -> int:
    """It goes live, unless a rollback holds."""
    assert new.files
    shards = {f"shard {number}": ref for number, ref in enumerate(new.files.shards)}
    stored = {"model": new.files.model, "directory": new.files.directory} | shards
    stored |= {"patch": new.files.patch} if new.files.patch else {}
    own = {
        name: getattr(new, name)
        for name in ("candidate", "reason", "concepts", "sizes", "summary", "created")
    }
    added = insert(versions).values(**asdict(new.basis), **own, stored=stored)
    number: int = connection.execute(added.returning(versions.c.id)).scalar_one()
    if not read_state(connection).held:
        _set_live(connection, number, held=False)
    _retire_old(connection)
    return number


def get_version(connection: Connection, which: int | str) -> tuple[Version, int]:
    """By number or tag, with the last log entry that counts for it: its own, or that of its tagging."""
    tagged = connection.execute(select(tags).where(tags.c.tag == str(which))).first()
    number = (
        tagged.version if tagged else int(which) if str(which).isdecimal() and int(which) < 2**62 else None
    )
    row = connection.execute(select(versions).where(versions.c.id == number)).first()
    if row is None:
        raise OstendError(f"There is no model version {which!r}. `ostend models list` shows them.")
    if row.stored is None:
        raise OstendError(
            f"Model version {row.id} is retired. The {KEPT_VERSIONS} newest and those with a tag are kept."
        )
    return _version(row), tagged.seen if tagged else row.seen


def list_versions(connection: Connection, most: int | None = None) -> list[Version]:
    """Newest first."""
    return [
        _version(row)
        for row in connection.execute(select(versions).order_by(versions.c.id.desc()).limit(most))
    ]


def tags_by_version(connection: Connection) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for row in connection.execute(select(tags).order_by(tags.c.tag)):
        found.setdefault(row.version, []).append(row.tag)
    return found


def add_tag(connection: Connection, tag: str, which: int | str | None) -> int:
    if not tag.strip() or tag.isdecimal() or len(tag) > 200 or not tag.isprintable():
        raise OstendError(
            f"{tag!r} cannot be a tag: it needs 1 to 200 printable characters, and not only digits."
        )
    which = which or read_state(connection).live_version
    if which is None:
        raise OstendError("There is no model to tag yet. `ostend learn` makes one.")
    version, _ = get_version(connection, which)
    taken = connection.scalar(select(tags.c.version).where(tags.c.tag == tag))
    if taken is None:
        connection.execute(insert(tags).values(tag=tag, version=version.id, seen=last_entry(connection)))
    elif taken != version.id:
        raise OstendError(f"The tag {tag!r} is on version {taken}. Choose another, or untag that one first.")
    return version.id


def remove_tag(connection: Connection, tag: str) -> None:
    if not connection.execute(delete(tags).where(tags.c.tag == tag)).rowcount:
        raise OstendError(f"No model version has the tag {tag!r}.")


def roll_back(connection: Connection, which: int | str) -> int:
    version, _ = get_version(connection, which)
    if version.basis.encoder != read_state(connection).encoder:
        raise OstendError(f"Model version {version.id} was made for the collection's earlier encoder.")
    _set_live(connection, version.id, held=True)
    return version.id


def release(connection: Connection) -> int | None:
    """Ends a rollback: the newest version goes live."""
    usable = versions.c.encoder == read_state(connection).encoder, versions.c.stored.is_not(None)
    newest = connection.scalar(select(versions.c.id).where(*usable).order_by(versions.c.id.desc()).limit(1))
    _set_live(connection, newest, held=False)
    return newest


def _set_live(connection: Connection, number: int | None, held: bool) -> None:
    connection.execute(update(collection).values(live_version=number, held=held))
    next_generation(connection)


def _retire_old(connection: Connection) -> None:
    newest = select(versions.c.id).order_by(versions.c.id.desc()).limit(KEPT_VERSIONS)
    live = select(collection.c.live_version).where(collection.c.live_version.is_not(None))
    unwanted = [versions.c.id.not_in(kept) for kept in (newest, live, select(tags.c.version))]
    connection.execute(update(versions).where(versions.c.stored.is_not(None), *unwanted).values(stored=None))


def _version(row: Row[Any]) -> Version:
    files = None
    if row.stored:
        refs = {name: Ref(*ref) for name, ref in row.stored.items()}
        model, directory, patch = refs.pop("model"), refs.pop("directory"), refs.pop("patch", None)
        files = VersionFiles(
            model, directory, [refs[f"shard {number}"] for number in range(len(refs))], patch
        )
    own = row.candidate, row.reason, row.concepts, row.sizes, row.summary
    return Version(Basis.of(row), *own, files, row.created, row.id)
