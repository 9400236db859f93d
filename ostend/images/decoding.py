"""The one path from a file's bytes to the picture that a viewer shows, for features and thumbnails alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ostend.images.colour import in_srgb, opaque
from ostend.images.fingerprints import pixel_fingerprint
from ostend.images.intensity import from_bands
from ostend.images.jpeg_layout import frame_header, segments_of
from ostend.images.kinds import image_format
from ostend.images.ordinary import pixel_values, read_jpeg, read_ordinary, shown
from ostend.images.picture import PIXEL_LIMIT, Picture, Raster, UnreadableImage, check_size
from ostend.images.settings import PictureSettings
from ostend.images.tags import SIDEWAYS, orientation_and_date, upright

__all__ = ["PIXEL_LIMIT", "Picture", "PictureSettings", "UnreadableImage", "decode", "picture_from"]

_DEFAULTS = PictureSettings()
_PNG_DEPTH_BYTE = slice(24, 25)


def decode(data: bytes, settings: PictureSettings = _DEFAULTS) -> Picture:
    """Raises `UnreadableImage` for a file that is empty, cut off, oversized, damaged or no image."""
    if not data:
        raise UnreadableImage("empty file")
    found = image_format(data)
    if found is None:
        raise UnreadableImage("not an image in any format that Ostend reads")
    with _giving_reasons(f"{found} file"):
        return _viewed(_read(data, found, settings), settings)


def picture_from(image: Image.Image | NDArray[Any], settings: PictureSettings = _DEFAULTS) -> Picture:
    """From a Pillow image, or an array (height, width) or (height, width, bands). It is left unchanged."""
    if not isinstance(image, Image.Image):
        return _viewed(_array_raster(np.asarray(image), settings), settings)
    with _giving_reasons("image"):
        check_size(*image.size)
        frame = image.copy()
        fingerprint, profile = pixel_fingerprint([pixel_values(frame)]), image.info.get("icc_profile")
        tags = orientation_and_date(image)
        return _viewed(Raster(shown(frame, settings), frame.size, fingerprint, profile, *tags), settings)


@contextmanager
def _giving_reasons(subject: str) -> Iterator[None]:
    try:
        yield
    except (UnreadableImage, MemoryError, ImportError):
        raise  # The last two are the machine's fault, and must not be held against the file.
    except Image.DecompressionBombError as error:
        raise UnreadableImage(f"too large: the limit is {PIXEL_LIMIT:,} pixels") from error
    except Image.UnidentifiedImageError as error:
        raise UnreadableImage(f"cut off or damaged {subject}: its header cannot be read") from error
    except Exception as error:  # Given bad bytes, the decoders raise nearly every type there is.
        raise UnreadableImage(f"cut off or damaged {subject}: {error}".strip()) from error


def _array_raster(values: NDArray[Any], settings: PictureSettings) -> Raster:
    if values.ndim not in (2, 3) or values.dtype.kind not in "biuf" or not values.size:
        raise UnreadableImage(
            "an image array holds numbers as (height, width) or (height, width, bands), "
            f"not {values.dtype} as {values.shape}"
        )
    values = np.atleast_3d(values)
    if len(values) <= 4 < values.shape[2]:
        values = np.moveaxis(values, 0, -1)  # Bands first, as PyTorch and rasterio have them.
    size = values.shape[1], values.shape[0]
    check_size(*size)
    has_alpha = values.shape[2] == 4 and values.dtype == np.uint8
    return Raster(from_bands(values, settings, has_alpha), size, pixel_fingerprint([values]))


def _read(data: bytes, found: str, settings: PictureSettings) -> Raster:
    if found == "JPEG":
        segments = segments_of(data)
        if frame_header(segments).depth == 8:
            return read_jpeg(data, segments, settings)
    elif found != "TIFF" and not (found == "PNG" and data[_PNG_DEPTH_BYTE] == b"\x10"):
        return read_ordinary(data, found, settings)
    from ostend.images.scientific import READERS  # Its libraries are slow to load, and photos need none.

    return READERS[found](data, settings)


def _viewed(raster: Raster, settings: PictureSettings) -> Picture:
    image = opaque(raster.image)
    # Shrinking comes first, so that colour and rotation are paid for on few pixels.
    if (factor := min(image.size) // settings.detail) > 1:
        image = image.reduce(factor)
    image = upright(in_srgb(image, raster.profile), raster.orientation)
    image.info = {}  # No tag, such as a position, may travel on into a thumbnail.
    width, height = raster.stored_size[:: -1 if raster.orientation in SIDEWAYS else 1]
    return Picture(image, width, height, raster.taken, raster.fingerprint)
