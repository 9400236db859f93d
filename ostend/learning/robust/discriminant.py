"""Probabilistic discriminant EM with trimming and annihilation (second paper, Algorithm 2)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from ostend.arrays import Floats, Ints
from ostend.learning.robust.seeds import Seed
from ostend.learning.robust.settings import Settings
from ostend.learning.rows import Rows, sample_ids
from ostend.learning.steered.fitting import e_step
from ostend.learning.steered.steering import Steering
from ostend.mixture.em import run_em
from ostend.mixture.hooks import Hooks
from ostend.mixture.parameters import Mixture
from ostend.mixture.statistics import Statistics, maximise

ITERATIONS = 25
CLUTTER_SPAN = 5.0  # the clutter is uniform over so many deviations along each axis
LEAST_CLUTTER = 1e-3


def over_split_start(rows: Rows, seeds: Sequence[Seed], most_concepts: int, seed: int) -> Mixture:
    """The seeds' centres, then random images up to c_max, all with unit covariances."""
    means = [rows.take(one.inside).mean(axis=0) for one in seeds]
    means.extend(rows.take(sample_ids(rows, max(most_concepts - len(seeds), 0), seed)))
    count = len(means)
    return Mixture(np.full(count, 1 / count), np.array(means), np.tile(np.eye(rows.width), (count, 1, 1)))


def discriminants(statistics: Statistics, energy: float, regularisation: float) -> tuple[Floats, Floats]:
    """The leading eigenvectors of Sw^-1 Sb (d, p), scaled to Sw = I, and the total variance along each."""
    shares = statistics.counts / statistics.counts.sum()
    gaps = statistics.means - shares @ statistics.means
    within = statistics.scatter.sum(axis=0) / statistics.counts.sum() + regularisation * np.eye(gaps.shape[1])
    values, axes = eigh(gaps.T * shares @ gaps, within)
    values, axes = np.maximum(values[::-1], 0), axes[:, ::-1]
    # One component has nothing to be told from, and so no reason to lose an axis.
    kept = np.searchsorted(values.cumsum(), energy * values.sum()) + 1 if len(shares) > 1 else len(values)
    return np.ascontiguousarray(axes[:, :kept]), 1 + values[:kept]


@dataclass
class DiscriminantEm:
    """The two steps, with what they pass to each other besides the mixture."""

    rows: Rows
    steering: Steering
    settings: Settings
    spared: int  # so many first components belong to rulings, and are never annihilated
    projection: Floats | None = None
    clutter: float | None = None
    reach: Floats | None = None

    def run(self, start: Mixture) -> Mixture:
        return run_em(self.e_step, start, self.m_step, max_iterations=ITERATIONS, tolerance=5e-3).mixture

    def e_step(self, mixture: Mixture) -> list[Statistics]:
        """The last pass's cuts serve, unless there are none or the mixture has moved away from them."""
        hooks = Hooks(self.projection, self.clutter, reach=self.reach)
        if self.reach is not None or not self.settings.trimmed:
            statistics = self.rows.sum(e_step, mixture, self.steering, hooks)
            if (
                statistics.counts.sum() + statistics.clutter
                > (1 - self.settings.trimmed) * statistics.rows / 2
            ):
                return [statistics]
        untrimmed = replace(hooks, reach=np.full(len(mixture), np.inf))
        reach = self.rows.sum(e_step, mixture, Steering(), untrimmed).reach(self.settings.trimmed)
        return [self.rows.sum(e_step, mixture, self.steering, replace(hooks, reach=reach))]

    def m_step(self, statistics: Statistics) -> Mixture:
        settings, width = (
            self.settings,
            self.rows.width if self.projection is None else self.projection.shape[1],
        )
        kept = self._survivors(statistics.counts)
        statistics, self.steering = statistics.select(kept), self.steering.renumbered(kept)
        self.projection, variances = discriminants(statistics, settings.energy, settings.regularisation)
        # Distances in another number of dimensions are no guide to the next cuts.
        comparable = settings.trimmed and len(variances) == width
        self.reach = statistics.reach(settings.trimmed) if comparable else None

        statistics = replace(statistics, clutter=max(statistics.clutter, LEAST_CLUTTER * statistics.rows))
        share = statistics.clutter / (statistics.clutter + statistics.counts.sum())
        self.clutter = float(np.log(share) - np.log(CLUTTER_SPAN * np.sqrt(variances)).sum())
        return maximise(statistics.project(self.projection), settings.regularisation)

    def _survivors(self, counts: Floats) -> Ints:
        heavy = counts >= self.settings.annihilation * counts.mean()
        heavy[: self.spared] = True
        return np.flatnonzero(heavy)
