"""What every encoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ostend.encoders.spec import EncoderSpec
from ostend.errors import OstendError
from ostend.images.picture import Picture

Vectors = NDArray[np.float32]


class Encoder(ABC):
    """Safe to share between threads. A vector never depends on what else is in its batch."""

    spec: EncoderSpec
    width: int

    @abstractmethod
    def encode(self, pictures: Sequence[Picture]) -> Vectors:
        """(pictures, width), neither normalised nor standardised."""

    def encode_text(self, texts: Sequence[str]) -> Vectors:
        """(texts, width), in the space of the pictures."""
        raise OstendError(
            f"the encoder {self.spec.name!r} cannot read text: "
            "search by text needs a collection encoded with siglip"
        )

    def _stacked(self, vectors: Iterable[Vectors]) -> Vectors:
        return np.array(list(vectors), np.float32).reshape(-1, self.width)
