"""The papers' 22 features: 16 Gabor responses, then the means and the deviations of H, S and V.

A Gabor filter passes only a small patch of the spectrum. The inverse FFT of that patch alone is the
filter's response on a coarser grid, and that is enough for its mean magnitude.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import fft

from ostend.arrays import Ints
from ostend.encoders.base import Encoder, Vectors
from ostend.encoders.spec import EncoderSpec
from ostend.encoders.squares import squared
from ostend.images.picture import Picture

SIDE = 128
# In cycles a pixel, each with the side of the patch that holds its band.
PATCH_SIDES = {0.04: 12, 0.08: 20, 0.16: 32, 0.32: 60}
ANGLES = np.arange(4) * np.pi / 4
# The envelope's deviation in wavelengths, for a bandwidth of one octave.
ENVELOPE = 3 * np.sqrt(np.log(2) / 2) / np.pi
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# Pictures worked on at once: enough to spread the cost of each NumPy call, and few enough for the cache.
_STACK = 8


@dataclass(frozen=True)
class _Scale:
    """One frequency's filters, both (angles, patch, patch). `bins` index the flattened spectrum."""

    bins: Ints
    gains: NDArray[np.complex64]


def _scale(frequency: float, patch: int) -> _Scale:
    def along(centres: NDArray[np.float64]) -> tuple[Ints, NDArray[np.float64]]:
        bins = np.round(centres * SIDE - (patch - 1) / 2).astype(np.intp)[:, None] + np.arange(patch)
        offsets = bins / SIDE - centres[:, None]
        return bins % SIDE, np.exp(-2 * (np.pi * ENVELOPE / frequency * offsets) ** 2)

    rows, row_gains = along(frequency * np.sin(ANGLES))
    columns, column_gains = along(frequency * np.cos(ANGLES))
    gains = row_gains[:, :, None] * column_gains[:, None, :] / SIDE**2
    return _Scale(rows[:, :, None] * SIDE + columns[:, None, :], gains.astype(np.complex64))


class ClassicEncoder(Encoder):
    width = 22

    def __init__(self, spec: EncoderSpec) -> None:
        self.spec = spec
        self._scales = [_scale(frequency, patch) for frequency, patch in PATCH_SIDES.items()]
        # glibc keeps freed memory only up to twice the largest block freed so far. Without this one, it
        # returns each stack's arrays to the system, and page faults take a third of the time.
        np.empty(16 << 20, np.uint8)

    def encode(self, pictures: Sequence[Picture]) -> Vectors:
        stacks = (pictures[start : start + _STACK] for start in range(0, len(pictures), _STACK))
        return self._stacked(vector for stack in stacks for vector in self._features(stack))

    def _features(self, pictures: Sequence[Picture]) -> Vectors:
        padding = self.spec.picture.padding
        squares = [squared(picture.pixels, SIDE, padding, Image.Resampling.BILINEAR) for picture in pictures]
        packed = np.array([np.frombuffer(square.tobytes("raw", "RGBX"), "<u4") for square in squares])
        red, green, blue = ((packed >> shift).astype(np.uint8) for shift in (0, 8, 16))
        grey = np.einsum("c,cnp->np", LUMA / 255, np.array([red, green, blue], np.float32))
        return np.hstack([*self._texture(grey), *_hsv_moments(red, green, blue)])

    def _texture(self, grey: Vectors) -> Iterator[Vectors]:
        spectra = fft.fft2(grey.reshape(-1, SIDE, SIDE)).reshape(grey.shape)
        spectra[:, 0] = 0  # Brightness is not texture.
        for scale in self._scales:
            patches = spectra.take(scale.bins, axis=1, mode="clip")
            patches *= scale.gains
            magnitudes = np.abs(fft.ifft2(patches, norm="forward", overwrite_x=True))
            yield magnitudes.mean(axis=(2, 3))


def _hsv_moments(red: Ints, green: Ints, blue: Ints) -> tuple[Vectors, Vectors]:
    """From three of (pictures, pixels), two of (pictures, 3). H, S and V each run from 0 to 1."""
    red, green, blue = (band.astype(np.int16) for band in (red, green, blue))
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    # Hue times chroma, in sixths of the circle. Products with masks are several times faster than `where`.
    arc = red - green + 4 * chroma
    arc += (green == value) * (blue - red + 2 * chroma - arc)
    arc += (red == value) * (green - blue + (green < blue) * (6 * chroma) - arc)
    means, deviations = [], []
    for part, whole in [
        (arc, 6 * chroma + (chroma == 0)),
        (chroma, value + (value == 0)),
        (value, np.int16(255)),
    ]:
        channel = np.divide(part, whole, dtype=np.float32)
        means.append(channel.mean(axis=1))
        channel -= means[-1][:, None]
        deviations.append(np.sqrt(np.vecdot(channel, channel) / channel.shape[1]))
    return np.transpose(means), np.transpose(deviations)
