"""What the models of both methods have in common."""

from dataclasses import asdict, dataclass, fields
from typing import Any, Generic, Self, TypeVar

from ostend.arrays import Bundle
from ostend.learning.contract import Problem
from ostend.learning.steered.clustering import Clustering
from ostend.learning.steered.consistency import Forecasts
from ostend.learning.steered.settings import MixtureSettings

S = TypeVar("S", bound=MixtureSettings)
PARTS = 3  # the fields after these are JSON


@dataclass(frozen=True, eq=False)
class SteeredModel(Generic[S]):
    clustering: Clustering
    forecasts: Forecasts
    settings: S
    experience_count: int

    @property
    def concept_count(self) -> int:
        return len(self.clustering.mixture)

    def forecast(self, problem: Problem) -> Forecasts:
        """Its forecasts, with those for the experiences that it has not seen."""
        memberships = self.clustering.memberships(problem.rows)
        return self.forecasts.extended(problem.marks, memberships, self.settings.floor)

    def summary(self) -> dict[str, Any]:
        return {
            "components": self.concept_count,
            "dimension": self.clustering.mixture.width,
            "experiences": self.experience_count,
            "settings": asdict(self.settings),
        }

    def pack(self) -> Bundle:
        clustering, forecasts = self.clustering.pack(), self.forecasts.pack()
        facts = {fact.name: getattr(self, fact.name) for fact in fields(self)[PARTS:]}
        facts["settings"] = asdict(self.settings)
        return Bundle(clustering.arrays | forecasts.arrays, clustering.facts | forecasts.facts | facts)

    @classmethod
    def unpack(cls, bundle: Bundle, settings: type[S]) -> Self:
        parts = Clustering.unpack(bundle), Forecasts.unpack(bundle), settings(**bundle.facts["settings"])
        return cls(*parts, *(bundle.facts[fact.name] for fact in fields(cls)[PARTS:]))
