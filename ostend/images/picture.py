"""What decoding gives, and what it refuses."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from ostend.errors import OstendError

if TYPE_CHECKING:
    from PIL.Image import Image

# Above the 200-megapixel photos of phones, and about 1 GB of memory once decoded.
PIXEL_LIMIT = 250_000_000


class UnreadableImage(OstendError):
    """A file that gives no picture. The message is the reason."""

    @property
    def reason(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Picture:
    """
    pixels: the whole picture as a viewer shows it (upright, 8-bit sRGB), shrunk if it was large.
    width, height: of the original, as viewed.
    taken: the camera's clock, with no time zone.
    fingerprint: 32 bytes that follow the file's pixels and ignore its tags.
    """

    pixels: "Image"
    width: int
    height: int
    taken: datetime | None
    fingerprint: bytes


@dataclass(frozen=True)
class Raster:
    """One frame as its reader found it: 8 bits deep, but in the file's own colours and orientation."""

    image: "Image"
    stored_size: tuple[int, int]
    fingerprint: bytes
    profile: bytes | None = None
    orientation: object = None
    taken: datetime | None = None


def check_size(width: int, height: int) -> None:
    if width * height > PIXEL_LIMIT:
        raise UnreadableImage(f"too large: {width:,} x {height:,} pixels, and the limit is {PIXEL_LIMIT:,}")


def chosen_frame(frame: int, frames: int) -> int:
    """A still image has only one picture to give, whichever frame is asked for."""
    if frames == 1:
        return 0
    if frame >= frames:
        raise UnreadableImage(f"has no frame {frame}: its {frames} frames are counted from 0")
    return frame
