"""JPEGs for people to look at. They show the whole picture and carry no tags."""

from dataclasses import replace
from io import BytesIO

from PIL import Image

from ostend.images.decoding import decode
from ostend.images.picture import Picture
from ostend.images.settings import PictureSettings

THUMBNAIL_SIDE = 256
LARGE_SIDE = 1600


def thumbnail(picture: Picture) -> bytes:
    return _jpeg(picture.pixels, THUMBNAIL_SIDE, quality=80)


def large_view(data: bytes, settings: PictureSettings) -> bytes:
    """A file of any format, as a browser can show it."""
    return _jpeg(decode(data, replace(settings, detail=LARGE_SIDE * 3 // 4)).pixels, LARGE_SIDE, quality=88)


def fitted(image: Image.Image, side: int, resample: Image.Resampling) -> Image.Image:
    """With its proportions kept and its longer side `side` pixels long."""
    scale = side / max(image.size)
    return image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))), resample)


def _jpeg(image: Image.Image, side: int, quality: int) -> bytes:
    if max(image.size) > side:
        image = fitted(image, side, Image.Resampling.HAMMING)
    buffer = BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
