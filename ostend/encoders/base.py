"""What every encoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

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

    def encode(self, pictures: Sequence[Picture]) -> Vectors:
        """(pictures, width), neither normalised nor standardised."""
        vectors = np.empty((len(pictures), self.width), np.float32)
        for row, picture in enumerate(pictures):
            vectors[row] = self.encode_one(picture)
        return vectors

    @abstractmethod
    def encode_one(self, picture: Picture) -> Vectors: ...

    def encode_text(self, texts: Sequence[str]) -> Vectors:
        """(texts, width), in the space of the pictures."""
        raise OstendError(
            f"the encoder {self.spec.name!r} cannot read text: "
            "search by text needs a collection encoded with siglip"
        )
