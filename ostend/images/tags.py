"""The two EXIF facts that Ostend uses: which way is up, and when the picture was taken."""

import re
from datetime import datetime

import numpy as np
from PIL import ExifTags, Image

_TO_UPRIGHT: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_OPPOSITE: dict[object, int] = {6: 8, 8: 6}
SIDEWAYS = (5, 6, 7, 8)


def upright(image: Image.Image, orientation: object) -> Image.Image:
    return image.transpose(_TO_UPRIGHT[orientation]) if orientation in _TO_UPRIGHT else image


def as_stored(image: Image.Image, orientation: object) -> Image.Image:
    """Undoes `upright`."""
    return upright(image, _OPPOSITE.get(orientation, orientation))


def canonically_turned(image: Image.Image) -> Image.Image:
    """The same for all eight orientations of an image: libheif applies a file's rotation without telling."""
    grid = np.asarray(image)
    across = grid.swapaxes(0, 1)
    views = [grid, grid[:, ::-1], grid[::-1, ::-1], grid[::-1]]
    views += [across, across[:, ::-1], across[::-1, ::-1], across[::-1]]
    # A few rows are enough to choose among them.
    samples = [(view.shape, view[:: len(view) // 8 + 1].tobytes()) for view in views]
    return upright(image, 1 + samples.index(min(samples)))


def orientation_and_date(image: Image.Image) -> tuple[object, datetime | None]:
    """Damaged tags are common, and no reason to refuse sound pixels."""
    orientation = None
    try:
        exif = image.getexif()
        orientation = exif.get(ExifTags.Base.Orientation)
        camera = exif.get_ifd(ExifTags.IFD.Exif)
        return orientation, first_date(
            camera.get(ExifTags.Base.DateTimeOriginal),
            camera.get(ExifTags.Base.DateTimeDigitized),
            exif.get(ExifTags.Base.DateTime),
        )
    except Exception:  # Pillow's tag parser raises whatever the bytes lead it to.
        return orientation, None


def first_date(*texts: object) -> datetime | None:
    """The first that is a real date: cameras with no clock write zeros or blanks."""
    for text in texts:
        try:
            year, month, day, hour, minute, second = map(int, re.findall(r"\d+", str(text))[:6])
            return datetime(year, month, day, hour, minute, second)
        except (ValueError, OverflowError):
            continue
    return None
