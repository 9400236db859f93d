"""Plain neighbours: the model that has learned nothing, and that every other has to beat."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ostend.arrays import Bundle, Floats, Ints
from ostend.learning.contract import Description


@dataclass(frozen=True)
class PlainNeighbours:
    """Ranks by the distance between the vectors as they are."""

    concept_count: int = 0
    searches_one_concept: bool = False

    def points(self, vectors: Floats) -> Floats:
        return np.asarray(vectors, np.float32)

    def describe(self, vectors: Floats, ids: Ints | None = None) -> Description:
        return Description.of_points(self.points(vectors))

    def score(self, shared: Floats, squared_distance: Floats) -> Floats:
        return -squared_distance

    def summary(self) -> dict[str, Any]:
        return {"ranking": "distance", "users": {}}

    def pack(self) -> Bundle:
        return Bundle(facts={"kind": "plain"})
