"""Immutable Zarr groups: written once by one writer, synced, and read back through memory maps.

Each array is one uncompressed chunk, so that its file is its bytes. Callers bound an array's size by
splitting their rows over several groups.
"""

import json
import mmap
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ostend.arrays import Bundle
from ostend.errors import OstendError

REMEDY = "Run `ostend check` on the collection."


class Damaged(OstendError):
    """Stored arrays are missing, or are not what was written."""


class Ref(NamedTuple):
    """What the catalog keeps of a group. The checksum covers its manifest, which has one for each array."""

    path: str
    checksum: int


@dataclass(frozen=True)
class Arrays:
    """Where a collection's arrays lie. It is all that a worker needs, and holds no connection."""

    root: Path

    def write(self, kind: str, lease: str, bundle: Bundle) -> Ref:
        """Each call writes a path of its own, as Dask may run a task twice at once.

        The path starts with the run's lease token, which keeps clean-up away until the commit.
        """
        import zarr

        path = f"{kind}/{lease}-{uuid.uuid4().hex[:12]}"
        folder = self.root / path
        arrays = {name: np.asarray(array, order="C") for name, array in bundle.arrays.items()}
        manifest = {
            name: {"shape": array.shape, "dtype": array.dtype.str, "crc32": zlib.crc32(array)}
            for name, array in arrays.items()
        }
        group = zarr.create_group(
            folder, zarr_format=3, attributes={"arrays": manifest, "facts": bundle.facts}
        )
        for name, array in arrays.items():
            group.create_array(
                name,
                shape=array.shape,
                dtype=array.dtype,
                chunks=tuple(max(length, 1) for length in array.shape),
                compressors=None,
                fill_value=np.nan if array.dtype.kind == "f" else 0,
                config={"write_empty_chunks": True},
            )[...] = array
        for written in [*folder.rglob("*"), folder, folder.parent, self.root]:
            sync(written)
        return Ref(path, zlib.crc32((folder / "zarr.json").read_bytes()))

    def read(self, ref: Ref, *names: str) -> Bundle:
        """The named arrays, or all, read-only and checked against their checksums."""
        attributes = json.loads(bytes(self._checked(f"{ref.path}/zarr.json", ref.checksum)))["attributes"]
        arrays = {
            name: self._array(ref, name, attributes["arrays"][name]) for name in names or attributes["arrays"]
        }
        return Bundle(arrays, attributes["facts"])

    def read_range(self, ref: Ref, name: str, start: int, length: int) -> bytes:
        """Part of a flat uint8 array, for a caller who keeps checksums of its own."""
        path = self.root / ref.path / name / "c" / "0"
        try:
            with path.open("rb") as file:
                file.seek(start)
                return file.read(length)
        except FileNotFoundError:
            raise Damaged(f"{path} is missing. {REMEDY}") from None

    def groups(self) -> Iterator[tuple[str, str]]:
        """The path of every group, committed or not, and the token of the lease that it was written under."""
        for folder in self.root.glob("*/*-*"):
            yield folder.relative_to(self.root).as_posix(), folder.name.partition("-")[0]

    def delete(self, path: str) -> None:
        shutil.rmtree(self.root / path, ignore_errors=True)

    def _array(self, ref: Ref, name: str, entry: dict[str, Any]) -> NDArray[Any]:
        shape = entry["shape"]
        if 0 in shape:
            return np.empty(shape, entry["dtype"])
        chunk = "/".join([ref.path, name, "c", *"0" * len(shape)])
        return np.frombuffer(self._checked(chunk, entry["crc32"]), entry["dtype"]).reshape(shape)

    def _checked(self, path: str, checksum: int) -> mmap.mmap | bytes:
        try:
            content = map_file(self.root / path)
        except FileNotFoundError:
            raise Damaged(f"{self.root / path} is missing. {REMEDY}") from None
        if zlib.crc32(content) != checksum:
            raise Damaged(f"{self.root / path} does not match its checksum. {REMEDY}")
        return content


def map_file(path: Path) -> mmap.mmap | bytes:
    """Small files are read: a map holds a file descriptor, and macOS allows a process 256."""
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size < 4 << 20:
            return file.read()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
