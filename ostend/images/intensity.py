"""From measured values, in any number of bands and at any depth, to an 8-bit image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ostend.images.picture import UnreadableImage
from ostend.images.settings import PictureSettings

# The brightest and darkest this share of values do not set the scale: one hot pixel would black out the rest.
_OUTLYING = 1e-4
_SAMPLED_VALUES = 250_000


def from_bands(
    values: NDArray[Any], settings: PictureSettings, has_alpha: bool, missing: float | None = None
) -> Image.Image:
    """`values` (height, width, bands), any alpha band last. NaN, and the value `missing`, are black."""
    count = values.shape[2]
    alpha = values[..., -1] if has_alpha and count - 1 not in (settings.bands or ()) else None
    values = values[..., _shown_bands(settings.bands, count if alpha is None else count - 1)]
    if values.dtype.kind == "c":
        values = np.abs(values)
    low, high = _fixed_range(values, settings) or _own_range(values, missing)
    planes = [_scaled(values[..., band], low, high, missing) for band in range(values.shape[2])]
    if len(planes) == 2:
        planes.append(Image.new("L", planes[0].size))
    image = planes[0] if len(planes) == 1 else Image.merge("RGB", planes)
    if alpha is not None:
        image.putalpha(_scaled(alpha, 0, _full_scale(alpha), None))
    return image


def _shown_bands(bands: tuple[int, ...] | None, count: int) -> list[int]:
    """Which of `count` bands make the picture. A grey image has only one to give."""
    if bands is None or count == 1:
        return list(range(min(count, 3)))
    if max(bands) >= count:
        raise UnreadableImage(f"has no band {max(bands)}: its {count} bands are counted from 0")
    return list(bands)


def _full_scale(values: NDArray[Any]) -> float:
    return float(np.iinfo(values.dtype).max) if values.dtype.kind in "iu" else 1.0


def _fixed_range(values: NDArray[Any], settings: PictureSettings) -> tuple[float, float] | None:
    limits = settings.intensity_range
    if values.dtype != np.uint8:
        return limits
    # A range meant for deep or float data would turn an 8-bit query picture all black or all white.
    return limits if limits and 1 < limits[1] <= 255 else (0, 255)


def _own_range(values: NDArray[Any], missing: float | None) -> tuple[float, float]:
    """The type's whole range where the data make use of it, as in photos; else the data's own."""
    step = max(1, int((values.size / _SAMPLED_VALUES) ** 0.5))
    sample = _measured(values[::step, ::step], missing)
    low = high = 0.0
    if sample.size:
        outlying = int(sample.size * _OUTLYING)
        low, high = map(float, np.sort(sample)[[outlying, -1 - outlying]])
    if low == high and (everything := _measured(values, missing)).size:
        low, high = float(everything.min()), float(everything.max())
    full = _full_scale(values)
    fits = low >= 0 and high <= full
    if low == high or (fits and high >= full / 4 and high - low >= full / 16):
        return (0, full) if fits else (low - abs(low), high + abs(high))
    return low, high


def _measured(values: NDArray[Any], missing: float | None) -> NDArray[Any]:
    return (
        values[np.isfinite(values) & (values != missing)]
        if missing is not None
        else values[np.isfinite(values)]
    )


def _scaled(plane: NDArray[Any], low: float, high: float, missing: float | None) -> Image.Image:
    with np.errstate(over="ignore"):  # Values far outside the range are about to be clipped anyway.
        levels = plane.astype(np.result_type(plane.dtype, np.float32))
        levels -= low
        levels *= 255 / (high - low)
    levels[np.isnan(levels)] = 0
    if missing is not None:
        levels[plane == missing] = 0
    return Image.fromarray(levels.clip(0, 255, out=levels).round(out=levels).astype(np.uint8))
