"""Reads photos, drawings and animations, through Pillow."""

import warnings
from collections.abc import Iterator
from io import BytesIO
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from ostend.images.fingerprints import file_fingerprint, jpeg_fingerprint, pixel_fingerprint
from ostend.images.intensity import from_bands
from ostend.images.jpeg_layout import Segments
from ostend.images.picture import PIXEL_LIMIT, Raster, check_size, chosen_frame
from ostend.images.settings import PictureSettings
from ostend.images.tags import as_stored, canonically_turned, orientation_and_date

# Pillow's own limit is one for the whole process, and lies below the photos of some phones.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, PIXEL_LIMIT)
# Its remarks on odd tags name no file, and `check_size` has the last word on size.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

# The further images in other formats are previews, depth maps and layers.
_FORMATS_WITH_FRAMES = ("GIF", "PNG", "WEBP", "AVIF", "TIFF")
_MOST_FINGERPRINTED_PIXELS = 100_000_000


def open_image(data: bytes, image_format: str) -> Image.Image:
    if image_format == "HEIF":
        # Not registered with Pillow, where it would displace a plugin of the user's that also writes.
        from pi_heif.as_plugin import HeifImageFile

        image: Image.Image = HeifImageFile(BytesIO(data))
    else:
        image = Image.open(BytesIO(data), formats=[image_format])
    check_size(*image.size)
    return image


def read_jpeg(data: bytes, segments: Segments, settings: PictureSettings) -> Raster:
    image = cast(JpegImageFile, open_image(data, "JPEG"))
    stored_size, pixels = image.size, None
    if min(stored_size) >= 8 * settings.detail:
        try:
            from ostend.images.jpeg_means import block_means  # Loads Numba, which small photos do without.
        except RuntimeError as error:  # No fault of the file's, so it must not pass for damage.
            raise ImportError("Numba has nowhere to keep compiled code: set NUMBA_CACHE_DIR") from error
        pixels = block_means(image, segments)
    if pixels is None:
        # The inverse DCT then runs at a half, a quarter or an eighth of the size.
        image.draft(None, (settings.detail, settings.detail))
        image.load()
        pixels = image
    tags = orientation_and_date(image) if "exif" in image.info or "xmp" in image.info else (None, None)
    return Raster(
        shown(pixels, settings), stored_size, jpeg_fingerprint(segments), image.info.get("icc_profile"), *tags
    )


def read_ordinary(data: bytes, image_format: str, settings: PictureSettings) -> Raster:
    image = open_image(data, image_format)
    frames = getattr(image, "n_frames", 1) if image_format in _FORMATS_WITH_FRAMES else 1
    if frames > 1:
        image.seek(chosen_frame(settings.frame, frames))
    if image_format != "TIFF":
        image.load()  # A PNG's tags may follow its pixels, whereas loading a TIFF uses up its orientation.
    orientation, taken = orientation_and_date(image)
    frame = _stored_frame(image)
    if image_format == "HEIF":
        fingerprint = pixel_fingerprint([pixel_values(canonically_turned(frame))])
    elif frames == 1:
        fingerprint = pixel_fingerprint([pixel_values(frame)])
    elif frames * frame.width * frame.height <= _MOST_FINGERPRINTED_PIXELS:
        fingerprint = pixel_fingerprint(_every_frame(open_image(data, image_format), frames))
    else:
        fingerprint = file_fingerprint(data)
    profile = image.info.get("icc_profile")
    return Raster(shown(frame, settings), frame.size, fingerprint, profile, orientation, taken)


def pixel_values(image: Image.Image) -> NDArray[Any]:
    """Colours, not palette indices, which say nothing alone."""
    return np.asarray(image.convert("RGBA") if image.mode in ("P", "PA") else image)


def shown(image: Image.Image, settings: PictureSettings) -> Image.Image:
    """With deep values scaled to 8 bits, and the settings for bands and intensity applied."""
    deep = image.mode[0] in "IF"
    if not deep and not (image.mode in ("L", "RGB", "RGBA") and (settings.bands or settings.intensity_range)):
        return image
    values = np.atleast_3d(np.asarray(image))
    if image.mode == "I" and values.min() >= 0 and values.max() < 2**16:
        values = values.astype(np.uint16)  # Pillow widens the 16 bits of some formats.
    return from_bands(values, settings, has_alpha=image.mode == "RGBA")


def _stored_frame(image: Image.Image) -> Image.Image:
    check_size(*image.size)
    # Pillow turns a TIFF upright as it loads, but the fingerprint must not depend on that tag.
    turned = orientation_and_date(image)[0] if image.format == "TIFF" else None
    image.load()
    return as_stored(image, turned)


def _every_frame(image: Image.Image, frames: int) -> Iterator[NDArray[Any]]:
    for frame in range(frames):
        image.seek(frame)
        yield pixel_values(_stored_frame(image))
