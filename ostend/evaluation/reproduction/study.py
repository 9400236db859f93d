"""What every experiment is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from matplotlib.figure import Figure

from ostend.arrays import Floats
from ostend.evaluation.labelled import Labelled
from ostend.evaluation.simulation import Outcome, Scenario, simulate
from ostend.progress import Listener, ignore
from ostend.tasks.pools import Pool

K = TypeVar("K")


@dataclass(frozen=True)
class Study:
    pool: Pool
    repeats: int
    scale: float = 1.0  # of every run's length
    queries: int = 200
    seed: int = 0
    progress: Listener = ignore

    def caveats(self) -> list[str]:
        """What keeps this study's verdicts from being a test of the claims."""
        caveats = []
        if self.scale != 1:
            caveats.append(f"The runs are {self.scale:g} times as long as those that the claims speak of.")
        if self.repeats == 1:
            caveats.append("One repeat shows no sampling error, so any gain passes.")
        return caveats

    def pauses(self, *events: int) -> tuple[int, ...]:
        """Scaled, and still distinct."""
        places = np.arange(len(events))
        return tuple(
            (np.maximum.accumulate(np.round(np.multiply(events, self.scale)) - places) + places)
            .astype(int)
            .tolist()
        )

    def run(self, data: Labelled, scenarios: Mapping[K, Scenario], times: int = 1) -> dict[K, Outcome]:
        """`times` multiplies the repeats."""
        seeds = range(self.seed, self.seed + self.repeats * times)
        outcomes = simulate(data, list(scenarios.values()), seeds, self.pool, self.progress)
        return dict(zip(scenarios, outcomes, strict=True))


@dataclass(frozen=True)
class Claim:
    figure: str  # the paper, then its figure's number
    text: str
    measured: str
    holds: bool

    @property
    def verdict(self) -> str:
        return "yes" if self.holds else "no"


@dataclass(frozen=True)
class Finding:
    name: str
    figure: Figure
    claims: Sequence[Claim]


def exceeds(higher: Floats, lower: Floats) -> bool:
    """By more than twice the standard error of the difference, repeat by repeat."""
    gain = higher - lower
    error = gain.std(ddof=1) / np.sqrt(len(gain)) if len(gain) > 1 else 0
    return bool(gain.mean() > 2 * error)


def higher(figure: str, text: str, expected_higher: Floats, expected_lower: Floats) -> Claim:
    measured = f"{expected_higher.mean():.3f} against {expected_lower.mean():.3f}"
    return Claim(figure, text, measured, exceeds(expected_higher, expected_lower))


def rises(figure: str, text: str, series: Floats, digits: int = 3) -> Claim:
    """From the first to the last of `series` (repeats, pauses)."""
    start, end = series[:, 0], series[:, -1]
    return Claim(figure, text, f"{start.mean():.{digits}f} to {end.mean():.{digits}f}", exceeds(end, start))


def rises_at_every_round(figure: str, text: str, outcome: Outcome) -> Claim:
    start, end = outcome["by_round"][:, 0].T, outcome["by_round"][:, -1].T
    measured = " to ".join(", ".join(f"{value:.2f}" for value in side.mean(axis=1)) for side in (start, end))
    return Claim(figure, text, measured, all(map(exceeds, end, start)))


def by_noise(outcomes: Mapping[float, Outcome]) -> dict[str, Outcome]:
    return {f"noise {noise:g}": outcome for noise, outcome in outcomes.items()}
