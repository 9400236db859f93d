"""A candidate of the method `ssem`."""

from dataclasses import dataclass

import numpy as np

from ostend.arrays import Bundle, Floats, Ints
from ostend.learning.contract import Description
from ostend.learning.ssem.settings import Settings
from ostend.learning.steered.model import SteeredModel


@dataclass(frozen=True, eq=False)
class SsemModel(SteeredModel[Settings]):
    data_fit: float  # eq. 20, for each image
    distance_weight: float

    searches_one_concept = False

    def points(self, vectors: Floats) -> Floats:
        return np.asarray(vectors, np.float32)

    def describe(self, vectors: Floats, ids: Ints | None = None) -> Description:
        return self.clustering.describe(self.points(vectors), vectors, ids)

    def score(self, shared: Floats, squared_distance: Floats) -> Floats:
        """Eq. 16, negated."""
        return shared - self.distance_weight * np.sqrt(np.maximum(squared_distance, 0))


def unpack(bundle: Bundle) -> SsemModel:
    return SsemModel.unpack(bundle, Settings)


def distance_weight(experiences: int, images: int, width: int, radius: float, settings: Settings) -> float:
    """Eq. 16's exp(-beta n / N), which expects features of variance 1, kept from vanishing."""
    decayed = np.exp(-settings.distance_decay * experiences / images) * np.sqrt(width)
    return float(max(decayed, settings.least_weight) / (radius or 1))
