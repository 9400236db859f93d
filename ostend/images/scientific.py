"""Reads what Pillow would cut down or refuse: TIFFs of any depth, bands and axes, and deep PNGs and JPEGs."""

import logging
import math
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ostend.images.fingerprints import jpeg_fingerprint, pixel_fingerprint
from ostend.images.intensity import from_bands
from ostend.images.jpeg_layout import frame_header, is_whole, segments_of
from ostend.images.ordinary import open_image, read_ordinary
from ostend.images.picture import PIXEL_LIMIT, Raster, UnreadableImage, check_size, chosen_frame
from ostend.images.settings import PictureSettings
from ostend.images.tags import first_date, orientation_and_date

_GREY_OR_RGB = (tifffile.PHOTOMETRIC.MINISWHITE, tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
_ALPHA = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
# Over all bands and frames, once decompressed.
VALUE_LIMIT = 8 * PIXEL_LIMIT

# Their remarks name no file. With no handler at all, Python would print them amid the progress display.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def read_deep_png(data: bytes, settings: PictureSettings) -> Raster:
    header = open_image(data, "PNG")
    if getattr(header, "is_animated", False):
        return read_ordinary(data, "PNG", settings)
    values = np.atleast_3d(imagecodecs.png_decode(data))
    image = from_bands(values, settings, has_alpha=values.shape[2] in (2, 4))
    profile = header.info.get("icc_profile")
    return Raster(image, image.size, pixel_fingerprint([values]), profile, *orientation_and_date(header))


def read_deep_jpeg(data: bytes, settings: PictureSettings) -> Raster:
    segments = segments_of(data)
    header = frame_header(segments)
    check_size(header.width, header.height)
    if not is_whole(segments):
        raise UnreadableImage("cut off or damaged JPEG file: it has no end")
    image = from_bands(np.atleast_3d(imagecodecs.jpeg8_decode(data)), settings, has_alpha=False)
    return Raster(image, image.size, jpeg_fingerprint(segments))


def read_tiff(data: bytes, settings: PictureSettings) -> Raster:
    with tifffile.TiffFile(BytesIO(data), _multifile=False) as tiff:
        page = tiff.pages.first
        check_size(page.imagewidth, page.imagelength)
        if not _holds_measurements(page, tiff):
            return read_ordinary(data, "TIFF", settings)
        stacks = list(_stacks(tiff))
        frames = [frame for stack in stacks for frame in stack]
        values = frames[chosen_frame(settings.frame, len(frames))]
        has_alpha = bool(page.extrasamples) and page.extrasamples[-1] in _ALPHA and values.shape[2] in (2, 4)
        image = from_bands(values, settings, has_alpha, page.nodata if "GDAL_NODATA" in page.tags else None)
        if image.mode in ("LA", "RGBA") and page.extrasamples[-1] == tifffile.EXTRASAMPLE.ASSOCALPHA:
            image = Image.frombytes(
                image.mode.replace("A", "a"), image.size, image.tobytes()
            )  # Premultiplied.
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and image.mode == "L":
            image = ImageOps.invert(image)
        camera = page.tags.valueof("ExifTag", {})
        return Raster(
            image,
            image.size,
            pixel_fingerprint(stacks),
            page.iccprofile,
            page.tags.valueof("Orientation"),
            first_date(camera.get("DateTimeOriginal"), page.tags.valueof("DateTime")),
        )


def _holds_measurements(page: tifffile.TiffPage, tiff: tifffile.TiffFile) -> bool:
    """Palettes, CMYK, Lab, faxes and 8-bit photos are Pillow's."""
    if page.photometric not in _GREY_OR_RGB or page.bitspersample < 8:
        return False
    plain_bands = 3 if page.photometric == tifffile.PHOTOMETRIC.RGB else 1
    extra_bands = page.samplesperpixel - plain_bands - any(extra in _ALPHA for extra in page.extrasamples)
    return page.dtype != np.uint8 or extra_bands > 0 or tiff.is_imagej or tiff.is_ome or tiff.is_shaped


def _stacks(tiff: tifffile.TiffFile) -> Iterator[NDArray[Any]]:
    """Each series as (frames, height, width, bands): channels are bands, and all other axes frames."""
    if (count := sum(series.size for series in tiff.series)) > VALUE_LIMIT:
        raise UnreadableImage(
            f"too large: {count:,} values in its bands and frames, and the limit is {VALUE_LIMIT:,}"
        )
    for series in tiff.series:
        axes, shape = series.get_axes(squeeze=False), series.get_shape(squeeze=False)
        rows, columns = axes.rindex("Y"), axes.rindex("X")
        check_size(shape[columns], shape[rows])
        bands = [axis for axis, name in enumerate(axes) if name in "CS"]
        values = series.asarray(maxworkers=1).reshape(shape)
        values = np.moveaxis(values, [rows, columns, *bands], range(-2 - len(bands), 0))
        yield values.reshape(-1, shape[rows], shape[columns], math.prod(shape[axis] for axis in bands))


READERS = {"JPEG": read_deep_jpeg, "PNG": read_deep_png, "TIFF": read_tiff}
