"""Immutable Zarr groups: written once by one writer, synced, and read back through memory maps.

Each array is one uncompressed chunk, so that its file is its bytes. Callers bound an array's size by
splitting their rows over several groups.
"""

import json
import mmap
import os
import threading
import uuid
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32  # the same sums as zlib gives, several times as fast

from ostend.arrays import Bundle
from ostend.errors import OstendError
from ostend.storage.shelves import Shelf

MANIFEST = "zarr.json"
SCRATCH = "scratch"  # the kind of group that dies with its run, and so need not reach the disk


class Damaged(OstendError):
    """Stored arrays are missing, or are not what was written."""

    @classmethod
    def at(cls, shelf: Shelf, path: str, problem: str) -> "Damaged":
        return cls(f"{shelf}/{path} {problem}. Run `ostend check --repair` on the collection.")


class Ref(NamedTuple):
    """What the catalog keeps of a group. The checksum covers its manifest, which has one for each array."""

    path: str
    checksum: int


@dataclass(frozen=True)
class Arrays:
    """Where a collection's arrays lie. It is all that a worker needs, and holds no connection."""

    shelf: Shelf

    def write(self, kind: str, lease: str, bundle: Bundle) -> Ref:
        """Each call writes a path of its own, as Dask may run a task twice at once.

        The path starts with the run's lease token, which keeps clean-up away until the commit.
        """
        path, files = f"{kind}/{lease}-{uuid.uuid4().hex[:12]}", _as_zarr(bundle)
        self.shelf.put(path, files, durable=kind != SCRATCH)
        return Ref(path, crc32(files[MANIFEST]))

    def read(self, ref: Ref, *names: str, fresh: bool = False) -> Bundle:
        """The named arrays, or all, read-only and checked against their checksums."""
        attributes = json.loads(bytes(self._checked(f"{ref.path}/{MANIFEST}", ref.checksum, fresh)))[
            "attributes"
        ]
        described = attributes["arrays"]
        arrays = {name: self._array(ref, name, described[name], fresh) for name in names or described}
        return Bundle(arrays, attributes["facts"])

    def read_range(self, ref: Ref, name: str, start: int, length: int) -> bytes:
        """Part of a flat uint8 array, for a caller who keeps checksums of its own."""
        path = f"{ref.path}/{_chunk(name, 1)}"
        try:
            return self.shelf.read_range(path, start, length)
        except FileNotFoundError:
            raise Damaged.at(self.shelf, path, "is missing") from None

    def copy(self, ref: Ref, to: "Arrays") -> None:
        """Under the same path. Only a sound group is copied, and its manifest goes last."""
        files = _as_zarr(self.read(ref))
        del files[MANIFEST]
        to.shelf.put(ref.path, files)
        to.shelf.put(ref.path, {MANIFEST: self.shelf.local(f"{ref.path}/{MANIFEST}").read_bytes()})

    def groups(self) -> Iterator[tuple[str, str]]:
        """The path of every group, committed or not, and the token of the lease it was written under."""
        return ((path, path.partition("/")[2].partition("-")[0]) for path in self.shelf.groups())

    def delete(self, path: str) -> None:
        self.shelf.delete(path)

    def _array(self, ref: Ref, name: str, entry: dict[str, Any], fresh: bool) -> NDArray[Any]:
        shape = entry["shape"]
        if 0 in shape:
            return np.empty(shape, entry["dtype"])
        content = self._checked(f"{ref.path}/{_chunk(name, len(shape))}", entry["crc32"], fresh)
        return np.frombuffer(content, entry["dtype"]).reshape(shape)

    def _checked(self, path: str, checksum: int, fresh: bool) -> mmap.mmap | bytes:
        if not fresh:
            with suppress(FileNotFoundError):
                content, identity = _map(self.shelf.local(path))
                if (_known_checksum(identity, content) if identity else crc32(content)) == checksum:
                    return content
        try:
            content = _map(self.shelf.local(path, fresh=True))[0]  # the fault may have been the cache's
        except FileNotFoundError:
            raise Damaged.at(self.shelf, path, "is missing") from None
        if crc32(content) != checksum:
            raise Damaged.at(self.shelf, path, "does not match its checksum")
        return content


@cached(LRUCache(1 << 14), key=lambda identity, content: identity, lock=threading.Lock())
def _known_checksum(identity: Hashable, content: mmap.mmap | bytes) -> int:
    """A run maps a large file many times for a few rows each, and checks it the first time."""
    return crc32(content)


def _as_zarr(bundle: Bundle) -> dict[str, bytes | memoryview]:
    """The files of a Zarr 3 group. The library writes the metadata; a chunk is its array's own memory."""
    import zarr
    from zarr.storage import MemoryStore

    arrays = {name: np.asarray(array, order="C") for name, array in bundle.arrays.items()}
    described = {
        name: {"shape": array.shape, "dtype": array.dtype.str, "crc32": crc32(_bytes_of(array))}
        for name, array in arrays.items()
    }
    metadata: dict[str, Any] = {}
    group = zarr.create_group(
        MemoryStore(metadata), attributes={"arrays": described, "facts": bundle.facts}, zarr_format=3
    )
    for name, array in arrays.items():
        chunks = tuple(max(length, 1) for length in array.shape)
        fill = np.nan if array.dtype.kind == "f" else 0
        group.create_array(
            name, shape=array.shape, dtype=array.dtype, chunks=chunks, compressors=None, fill_value=fill
        )
    files: dict[str, bytes | memoryview] = {name: buffer.to_bytes() for name, buffer in metadata.items()}
    return files | {_chunk(name, a.ndim): _bytes_of(a) for name, a in arrays.items() if a.size}


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _chunk(name: str, dimensions: int) -> str:
    return "/".join([name, "c", *"0" * dimensions])


def _map(path: Path) -> tuple[mmap.mmap | bytes, Hashable]:
    """Small files are read: a map holds a file descriptor. A mapped one comes with what any write changes."""
    with path.open("rb") as file:
        stat = os.fstat(file.fileno())
        if stat.st_size < 4 << 20:
            return file.read(), None
        identity = path, stat.st_ino, stat.st_size, stat.st_ctime_ns
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), identity
