"""Every encoder looks at a square, and none crops to get it."""

from math import isqrt

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ostend.images.thumbnails import fitted


def squared(image: Image.Image, side: int, padding: bool, resample: Image.Resampling) -> Image.Image:
    if not padding:
        return image.resize((side, side), resample)
    inner = fitted(image, side, resample)
    pixels = np.asarray(inner)
    # The colour of its own rim continues a specimen's background, where black would add two edges.
    rim = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    square = Image.new("RGB", (side, side), tuple(int(level) for level in np.median(rim, axis=0)))
    square.paste(inner, ((side - inner.width) // 2, (side - inner.height) // 2))
    return square


def patches_of(square: Image.Image, count: int) -> NDArray[np.uint8]:
    """(count, values): the patches row by row, each as its pixels row by row."""
    grid = isqrt(count)
    return np.asarray(square).reshape(grid, square.height // grid, grid, -1).swapaxes(1, 2).reshape(count, -1)
