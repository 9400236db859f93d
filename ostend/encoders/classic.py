"""The papers' 22 features: 16 Gabor responses, then the means and the deviations of H, S and V.

A Gabor filter passes only a small patch of the spectrum. The inverse FFT of that patch alone is the
filter's response on a coarser grid, and that is enough for its mean magnitude.
"""

from collections.abc import Sequence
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


@dataclass(frozen=True)
class _Scale:
    """One frequency's filters, both (angles, patch, patch). `bins` index the flattened spectrum."""

    bins: Ints
    gains: Vectors


def _scale(frequency: float, patch: int) -> _Scale:
    def along(centres: NDArray[np.float64]) -> tuple[Ints, NDArray[np.float64]]:
        bins = np.round(centres * SIDE - (patch - 1) / 2).astype(np.intp)[:, None] + np.arange(patch)
        offsets = bins / SIDE - centres[:, None]
        return bins % SIDE, np.exp(-2 * (np.pi * ENVELOPE / frequency * offsets) ** 2)

    rows, row_gains = along(frequency * np.sin(ANGLES))
    columns, column_gains = along(frequency * np.cos(ANGLES))
    gains = row_gains[:, :, None] * column_gains[:, None, :] / SIDE**2
    return _Scale(rows[:, :, None] * SIDE + columns[:, None, :], gains.astype(np.float32))


class ClassicEncoder(Encoder):
    width = 22

    def __init__(self, spec: EncoderSpec) -> None:
        self.spec = spec
        self._scales = [_scale(frequency, patch) for frequency, patch in PATCH_SIDES.items()]

    def encode(self, pictures: Sequence[Picture]) -> Vectors:
        return self._stacked(map(self._vector, pictures))

    def _vector(self, picture: Picture) -> Vectors:
        square = squared(picture.pixels, SIDE, self.spec.picture.padding, Image.Resampling.BILINEAR)
        planes = np.frombuffer(b"".join(band.tobytes() for band in square.split()), np.uint8).reshape(3, -1)
        colours = planes.astype(np.float32)
        return np.concatenate(
            [*self._texture(np.einsum("c,cp->p", LUMA / 255, colours)), *_hsv_moments(colours)]
        )

    def _texture(self, grey: Vectors) -> list[Vectors]:
        spectrum = fft.fft2(grey.reshape(SIDE, SIDE)).ravel()
        spectrum[0] = 0  # Brightness is not texture.
        responses = (
            fft.ifft2(spectrum.take(scale.bins) * scale.gains, norm="forward", overwrite_x=True)
            for scale in self._scales
        )
        return [np.abs(response).mean(axis=(1, 2)) for response in responses]


def _hsv_moments(colours: Vectors) -> tuple[Vectors, Vectors]:
    """From (3, pixels) in 0..255; H, S and V each run from 0 to 1."""
    red, green, blue = colours
    hsv = np.empty_like(colours)
    value = colours.max(axis=0)
    chroma = value - colours.min(axis=0)
    # Hue times chroma, in sixths of the circle.
    arc = np.where(green == value, blue - red + 2 * chroma, red - green + 4 * chroma)
    arc = np.where(red == value, green - blue + (green < blue) * (6 * chroma), arc)
    np.divide(arc, 6 * np.maximum(chroma, 1), out=hsv[0])
    np.divide(chroma, np.maximum(value, 1), out=hsv[1])
    np.divide(value, 255, out=hsv[2])
    means = hsv.mean(axis=1)
    hsv -= means[:, None]
    return means, np.sqrt(np.einsum("cp,cp->c", hsv, hsv) / hsv.shape[1])
