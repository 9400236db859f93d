"""The second paper's settings."""

from dataclasses import dataclass

from ostend.learning.steered.settings import MixtureSettings, between


@dataclass(frozen=True)
class Settings(MixtureSettings):
    misses: float = between(0.05, 0, 0.49)  # alpha, as assumed of every user
    false_alarms: float = between(0.05, 0, 0.49)  # beta
    local_concepts: float = between(3.0, 2)  # c_local
    merge_threshold: float = between(0.95, 0.5, 1 - 1e-9)  # T_merge
    doubt: float = between(0.1, 1e-9, 0.5)  # epsilon of eq. 7
    least_positives: int = between(5, 1)  # for a concept experience to seed a component
    trimmed: float = between(0.1, 0, 0.5)  # rho: the share of each component that the M-step ignores
    annihilation: float = between(0.1, 1e-3, 0.99)  # delta: a component lighter than delta / c goes
    energy: float = between(0.95, 0.01, 1)  # the share of the discriminant eigenvalues that is kept
