"""Sources: folders and bucket prefixes that files are listed in and read from, and never written to."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ostend.errors import OstendError

S3_SCHEME = "s3://"

# What desktops, archivers and file servers leave beside people's files, in lower case.
_SIDE_NAMES = frozenset(
    {
        "#recycle",
        "#snapshot",
        "$recycle.bin",
        "@eadir",
        "@recycle",
        "__macosx",
        "desktop.ini",
        "lost+found",
        "system volume information",
        "thumbs.db",
    }
)


class Offline(OstendError):
    """The source as a whole cannot be reached."""


@dataclass(frozen=True)
class Listing:
    """Both by key. A stamp starts with the file's size and a space, and changes when its bytes do."""

    stamps: dict[str, str] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)  # the reason; a key that ends in "/" is a folder


class Source(Protocol):
    def check(self) -> None:
        """Raises `Offline`."""

    def walk(self, name: str, leave_out: Collection[str] = ()) -> Listing:
        """Every file outside the locations in `leave_out`, with `name` to start its key. Raises `Offline`."""

    def read(self, relative: str, length: int | None = None) -> bytes:
        """The whole file, or its first `length` bytes. Raises `OSError`."""


def open_source(location: str) -> Source:
    if location.startswith(S3_SCHEME):
        from ostend.images.buckets import open_bucket

        return open_bucket(location)
    from ostend.images.folders import Folder

    return Folder(location)


def location_of(source: str | os.PathLike[str]) -> str:
    """The one spelling of a source, whichever way it was given."""
    given = os.fspath(source)
    if given.lower().startswith(S3_SCHEME):
        return S3_SCHEME + given[len(S3_SCHEME) :].rstrip("/")
    if not given or "://" in given:
        raise OstendError(f"A source is a folder or s3://bucket/prefix, and {given!r} is neither.")
    return as_text(os.path.realpath(Path(given).expanduser()))


def default_name(source: str | os.PathLike[str]) -> str:
    """The folder's own name; for a link, the link's."""
    return as_text(Path(os.path.normpath(Path(source).expanduser().absolute())).name)


def as_text(name: str) -> str:
    r"""A file name whose bytes are not UTF-8 keeps them as escapes, such as caf\xe9.jpg."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def is_passed_over(name: str) -> bool:
    return name[0] == "." or name.lower() in _SIDE_NAMES


def size_in(stamp: str) -> int:
    return int(stamp.partition(" ")[0])


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
