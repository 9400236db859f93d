"""Photos that scikit-learn ships, and ways to save and compare them."""

from functools import cache
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path

import numpy as np
import tifffile
from PIL import ExifTags, Image


@cache
def _photo(name):
    with Image.open(
        Path(find_spec("sklearn").origin).parent / "datasets" / "images" / f"{name}.jpg"
    ) as image:
        return Image.fromarray(np.asarray(image))


def photo(size=(120, 80), name="china"):
    return _photo(name).resize(size)


def saved(image, image_format, **options):
    buffer = BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def tiff(values, **options):
    buffer = BytesIO()
    tifffile.imwrite(buffer, values, **options)
    return buffer.getvalue()


def exif(orientation=1, taken=None):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    if taken:
        tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    return tags


def difference(one, other):
    """The mean, in levels out of 255."""
    one, other = np.asarray(one, float), np.asarray(other, float)
    assert one.shape == other.shape
    return np.abs(one - other).mean()
