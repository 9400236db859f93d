"""How files become pictures. The settings are stored with the encoder, since they shape its vectors."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from ostend.errors import OstendError


@dataclass(frozen=True)
class PictureSettings:
    """
    padding: keep proportions by padding to a square, where the default stretches to one.
    intensity_range: the values shown as black and as white, the same for every image.
    bands: one band shown as grey, or three as red, green and blue; counted from 0.
    frame: which frame of a stack or animation, counted from 0.
    detail: decoding may shrink a picture while both sides keep this many pixels. Set by the encoder.
    """

    padding: bool = False
    intensity_range: tuple[float, float] | None = None
    bands: tuple[int, ...] | None = None
    frame: int = 0
    detail: int = 224

    def __post_init__(self) -> None:
        if not isinstance(self.padding, bool):
            raise OstendError(f"padding must be True or False, not {self.padding!r}")
        if not _is_index(self.frame):
            raise OstendError(f"frame must be a whole number from 0 up, not {self.frame!r}")
        # JSON gives lists and NumPy its own numbers, which would spoil equality and hashing.
        object.__setattr__(self, "frame", int(self.frame))
        if self.intensity_range is not None:
            object.__setattr__(self, "intensity_range", _checked_range(self.intensity_range))
        if self.bands is not None:
            object.__setattr__(self, "bands", _checked_bands(self.bands))


def _is_index(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0


def _checked_range(limits: object) -> tuple[float, float]:
    match limits:
        case [Real() as low, Real() as high] if -math.inf < float(low) < float(high) < math.inf:
            return float(low), float(high)
    raise OstendError(f"intensity_range must be two rising numbers, such as (0, 4095), not {limits!r}")


def _checked_bands(bands: object) -> tuple[int, ...]:
    chosen = tuple(bands) if isinstance(bands, list | tuple) else (bands,)
    if len(chosen) not in (1, 3) or not all(map(_is_index, chosen)):
        raise OstendError(
            f"bands must be one or three band numbers from 0 up, such as (3, 2, 1), not {bands!r}"
        )
    return tuple(map(int, chosen))
