"""A source on disk."""

import errno
import os
import re
import stat
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from ostend.images.sources import Listing, Offline, as_text, is_passed_over

_COLLECTION_SIGNS = frozenset({"catalog.sqlite", "settings.toml"})
_ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")


@dataclass(frozen=True)
class Folder:
    location: str

    def check(self) -> None:
        try:
            os.scandir(_on_disk(self.location)).close()
        except OSError as error:
            raise Offline(f"{self.location} cannot be read: {error.strerror}.") from error

    def walk(self, name: str, leave_out: Collection[str] = ()) -> Listing:
        self.check()
        walk = _Walk(deque([(_on_disk(self.location), f"{name}/")]), set(map(os.path.realpath, leave_out)))
        while walk.queue:
            path, prefix = walk.queue.popleft()
            try:
                walk.enter(path, prefix)
            except OSError as error:
                walk.listing.unreadable[prefix] = error.strerror or str(error)
        return walk.listing

    def read(self, relative: str, length: int | None = None) -> bytes:
        with open(_on_disk(f"{self.location}/{relative}"), "rb", buffering=0) as file:  # noqa: PTH123
            return file.read(length or -1)


def is_in_collection(location: str) -> bool:
    return any(_is_collection(folder) for folder in (Path(location), *Path(location).parents))


def _is_collection(folder: Path) -> bool:
    """It takes two signs, as another program may call its database the same."""
    return all(os.access(folder / sign, os.F_OK) for sign in _COLLECTION_SIGNS)


@dataclass
class _Walk:
    """Each folder is entered once. Links wait at the back of the queue, so a folder goes by its real name."""

    queue: deque[tuple[str, str]]
    entered: set[str]  # real paths
    listing: Listing = field(default_factory=Listing)

    def enter(self, path: str, prefix: str) -> None:
        if path in self.entered:
            return
        self.entered.add(path)
        # Through the folder's descriptor, each stat looks up one name and not a whole path.
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            names = os.listdir(descriptor)  # noqa: PTH208
            if not _COLLECTION_SIGNS.issubset(names):
                self._look_at(names, descriptor, path, prefix)
        finally:
            os.close(descriptor)

    def _look_at(self, names: list[str], descriptor: int, path: str, prefix: str) -> None:
        stamps = self.listing.stamps
        for name in sorted(names):
            if is_passed_over(name):
                continue
            key = prefix + (name if name.isascii() else as_text(name))
            try:
                found = os.stat(name, dir_fd=descriptor)
            except OSError as error:
                self._note_failure(key, Path(path, name), error)
                continue
            if stat.S_ISREG(found.st_mode):
                # With the change time, as files of one size can swap names and keep their other time.
                stamps[key] = f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
            elif stat.S_ISDIR(found.st_mode):
                self._queue_folder(Path(path, name), f"{key}/")

    def _queue_folder(self, folder: Path, prefix: str) -> None:
        if not folder.is_symlink():
            self.queue.appendleft((str(folder), prefix))
        elif not folder.is_relative_to(target := folder.resolve()):  # a link to a folder above it is a loop
            self.queue.append((str(target), prefix))

    def _note_failure(self, key: str, path: Path, error: OSError) -> None:
        if error.errno == errno.ENOENT:
            if path.is_symlink():  # It may have led to a folder on a disk that is unplugged.
                self.listing.unreadable[f"{key}/"] = "it is a link that leads nowhere"
        elif error.errno != errno.ELOOP:
            self.listing.unreadable[key] = error.strerror or str(error)


def _on_disk(path: str) -> str:
    """Undoes `as_text`."""
    if "\\x" not in path or os.path.lexists(path):
        return path
    return _ESCAPED_BYTE.sub(lambda escape: os.fsdecode(bytes.fromhex(escape[1])), path)
