"""EM under a steering, and the unsupervised fit that it starts from."""

from dataclasses import replace
from functools import partial

import numpy as np

from ostend.arrays import Floats
from ostend.learning.rows import Partition, Rows
from ostend.learning.steered.steering import Steering
from ostend.mixture.em import Fit, run_em
from ostend.mixture.hooks import Hooks
from ostend.mixture.kernel import NO_HOOKS, accumulate_top, expect
from ostend.mixture.parameters import Mixture
from ostend.mixture.statistics import Statistics, maximise


def e_step(partition: Partition, mixture: Mixture, steering: Steering, hooks: Hooks = NO_HOOKS) -> Statistics:
    local = steering.within(partition.ids)
    return expect(
        partition.vectors, mixture, replace(hooks, adjust=local.bend if len(local.images) else None)
    )


def steered_em(rows: Rows, start: Mixture, steering: Steering, regularisation: float, iterations: int) -> Fit:
    return run_em(
        lambda mixture: [rows.sum(e_step, mixture, steering)],
        start,
        partial(maximise, regularisation=regularisation),
        max_iterations=iterations,
        tolerance=5e-3,
    )


def spread_start(points: Floats, count: int, regularisation: float, seed: int) -> Mixture:
    """Components around the k-means++ seeds of `points`."""
    from sklearn.cluster import kmeans_plusplus

    seeds = kmeans_plusplus(points.astype(np.float64), count, random_state=seed)[0]
    nearest = (np.square(seeds).sum(axis=1) - 2 * points @ seeds.T).argmin(axis=1)
    ones = np.ones((len(points), 1), np.float32)
    return maximise(accumulate_top(points, nearest[:, None], ones, count, "full"), regularisation)
