"""The first paper's settings."""

from dataclasses import dataclass

from ostend.learning.steered.settings import MixtureSettings, between


@dataclass(frozen=True)
class Settings(MixtureSettings):
    update_step: int = between(50, 1)  # s: experiences between two updates
    distance_decay: float = between(100.0, 0)  # beta of eq. 16
    least_weight: float = between(0.75, 0)  # of a distance as long as the collection's radius, in eq. 16
    updated: int = between(1, 1)  # K: candidates drawn for each update
    exploitation: float = between(0.5, 0)  # eta of eq. 24
    opening: int = between(200, 0)  # until so many experiences, every candidate has the same chance
    starts: int = between(3, 1, 100)  # unsupervised fits that compete for each count
