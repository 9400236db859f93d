"""A candidate of the method `robust`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ostend.arrays import Bundle, Floats, Ints
from ostend.learning.contract import Description
from ostend.learning.robust.settings import Settings
from ostend.learning.steered.model import SteeredModel

SAME_CONCEPT = 0.25  # what two images share if each is in one concept as likely as not


@dataclass(frozen=True, eq=False)
class RobustModel(SteeredModel[Settings]):
    seed_count: int  # c_Phi

    searches_one_concept = True

    def points(self, vectors: Floats) -> Floats:
        return self.clustering.space.reduce(vectors)

    def describe(self, vectors: Floats, ids: Ints | None = None) -> Description:
        return self.clustering.describe(self.points(vectors), vectors, ids)

    def score(self, shared: Floats, squared_distance: Floats) -> Floats:
        """The query's concept first, then what was read to fill the page; within each, the nearest."""
        distance = np.sqrt(np.maximum(squared_distance, 0))
        return (shared >= SAME_CONCEPT) - distance / (1 + distance)

    def summary(self) -> dict[str, Any]:
        clutter = float(1 - self.clustering.mixture.weights.sum())
        return super().summary() | {"concept_experiences": self.seed_count, "clutter_share": clutter}


def unpack(bundle: Bundle) -> RobustModel:
    return RobustModel.unpack(bundle, Settings)
