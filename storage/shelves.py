"""The two places where Zarr groups can lie: a folder, and an S3 prefix behind a local cache."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ostend.errors import OstendError

if TYPE_CHECKING:
    from obstore.store import S3Store

CACHE_BYTES = 20 << 30


class ArraysUnavailable(OstendError):
    """The disk or the object store refused. Nothing that was committed is affected."""


class Shelf(Protocol):
    """Paths are relative, as `kind/name/...`. What is not there raises FileNotFoundError."""

    def put(self, group: str, files: Mapping[str, bytes | memoryview], durable: bool = True) -> None:
        """Durable when it returns, unless that is not asked for."""

    def local(self, path: str, fresh: bool = False) -> Path:
        """A file with that content. `fresh` trusts no cache."""

    def read_range(self, path: str, start: int, length: int) -> bytes: ...

    def groups(self) -> Iterator[str]: ...

    def delete(self, group: str) -> None: ...


@dataclass(frozen=True)
class Folder:
    root: Path

    def __str__(self) -> str:
        return str(self.root)

    def put(self, group: str, files: Mapping[str, bytes | memoryview], durable: bool = True) -> None:
        folder = self.root / group
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                # Beside it first: a repair replaces files that a reader may have mapped.
                draft = folder / f"{name}.draft"
                draft.write_bytes(content)
                draft.replace(folder / name)
            if durable:
                for written in [*folder.rglob("*"), folder, folder.parent, self.root, self.root.parent]:
                    sync(written)
        except OSError as error:
            raise ArraysUnavailable(f"{self.root} cannot be written to: {error.strerror}.") from error

    def local(self, path: str, fresh: bool = False) -> Path:
        return self.root / path

    def read_range(self, path: str, start: int, length: int) -> bytes:
        with (self.root / path).open("rb") as file:
            file.seek(start)
            return file.read(length)

    def groups(self) -> Iterator[str]:
        return (folder.relative_to(self.root).as_posix() for folder in self.root.glob("*/*-*"))

    def delete(self, group: str) -> None:
        shutil.rmtree(self.root / group, ignore_errors=True)


@dataclass(frozen=True)
class S3Prefix:
    """Each process takes its credentials from its own environment, so none travel with a task."""

    url: str

    def __str__(self) -> str:
        return self.url

    def put(self, group: str, files: Mapping[str, bytes | memoryview], durable: bool = True) -> None:
        with self._store() as store:
            for name, content in files.items():
                store.put(f"{group}/{name}", content)

    def local(self, path: str, fresh: bool = False) -> Path:
        copy = _cache_folder() / hashlib.sha256(f"{self.url}/{path}".encode()).hexdigest()
        if fresh or not copy.exists():
            copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._store() as store:
                content = store.get(path).bytes()
            if len(content) > 1 << 20:
                _trim_cache(copy.parent)
            draft = copy.with_suffix(f".{uuid.uuid4().hex}")
            draft.write_bytes(content)
            draft.replace(copy)
        return copy

    def read_range(self, path: str, start: int, length: int) -> bytes:
        with self._store() as store:
            return bytes(store.get_range(path, start=start, length=length))

    def groups(self) -> Iterator[str]:
        with self._store() as store:
            for kind in store.list_with_delimiter()["common_prefixes"]:
                yield from store.list_with_delimiter(kind)["common_prefixes"]

    def delete(self, group: str) -> None:
        with self._store() as store:
            store.delete([entry["path"] for page in store.list(group) for entry in page])

    @contextmanager
    def _store(self) -> Iterator["S3Store"]:
        from obstore.exceptions import BaseError

        from ostend.images.buckets import open_bucket, summary

        try:
            yield open_bucket(self.url).store
        except BaseError as error:
            raise ArraysUnavailable(
                f"The arrays at {self.url} cannot be reached: {summary(error)}"
            ) from error


def shelf_at(url: str) -> Shelf:
    if url.startswith("s3://") and "@" not in url and "?" not in url:
        return S3Prefix(url.rstrip("/"))
    if Path(url).is_absolute():
        return Folder(Path(url))
    raise OstendError(
        "arrays_url must be s3://bucket/prefix or an absolute path. Credentials go in AWS_ variables."
    )


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _cache_folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("ostend") / "arrays"


def _trim_cache(folder: Path) -> None:
    """The longest unused go first. A process that has one mapped keeps it."""
    with suppress(FileNotFoundError):  # another process is trimming too
        kept = 0
        for stat, file in sorted(
            ((f.stat(), f) for f in folder.iterdir()), key=lambda found: -found[0].st_atime
        ):
            kept += stat.st_size
            if kept > CACHE_BYTES:
                file.unlink()
