"""What the catalog asks workers to read, and what they bring back."""

from dataclasses import dataclass
from typing import NamedTuple

from ostend.images.kinds import IMAGE
from ostend.storage.arrays import Ref
from ostend.storage.library.segments import Segment


class File(NamedTuple):
    key: str
    location: str  # of its source
    stamp: str

    @property
    def relative(self) -> str:
        return self.key.partition("/")[2]


class Known(NamedTuple):
    """The image that a key stands for now, and the picture that it was last seen with."""

    image: int
    hash: str | None
    fingerprint: bytes | None
    look: int | None


class Thumbnail(NamedTuple):
    """Its place in a pack, and its CRC-32."""

    start: int
    length: int
    look: int


class Facts(NamedTuple):
    size: int
    fingerprint: bytes
    width: int
    height: int
    taken: float | None


class Reading(NamedTuple):
    file: File
    kind: str = IMAGE
    hash: str | None = None  # None unless it holds a picture, or may
    facts: Facts | None = None  # None where it was only hashed
    thumbnail: Thumbnail | None = None
    row: int | None = None  # of its vector in the batch's segment
    reason: str | None = None
    passing: bool = False  # the fault lay in reaching the file, and says nothing of its bytes


@dataclass(frozen=True)
class Skipped:
    key: str
    reason: str


@dataclass(frozen=True)
class Batch:
    readings: list[Reading]
    segment: Segment | None = None
    pack: Ref | None = None

    @property
    def failures(self) -> list[Skipped]:
        return [Skipped(r.file.key, r.reason or "no longer an image") for r in self.readings if not r.hash]
