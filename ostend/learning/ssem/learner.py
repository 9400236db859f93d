"""Long-term SS-EM for one candidate (first paper, Algorithm 1).

With one experience it is the short-term SS-EM.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array

from ostend.arrays import Floats, Ints
from ostend.learning.marks import Marks, Ruling
from ostend.learning.rows import ArrayRows, Rows
from ostend.learning.ssem.settings import Settings
from ostend.learning.steered.consistency import Forecasts, Memberships, explain, first
from ostend.learning.steered.fitting import spread_start, steered_em
from ostend.learning.steered.steering import Steering
from ostend.mixture.kernel import posterior
from ostend.mixture.parameters import Mixture

GROWTH = 1.3
ITERATIONS = 8
RULED_SAMPLE = 1000


@dataclass(frozen=True, eq=False)
class Learner:
    mixture: Mixture
    data_fit: float  # eq. 20, for each image
    steering: Steering = field(default_factory=Steering)
    forecasts: Forecasts = field(default_factory=Forecasts)


def unsupervised(sample: ArrayRows, count: int, settings: Settings, seed: int) -> Learner:
    start = spread_start(sample.vectors, count, settings.regularisation, seed)
    return _fitted(sample, start, Steering(), Forecasts(), settings, 4 * ITERATIONS)


def update(
    learner: Learner, rows: Rows, marks: Marks, rulings: Sequence[Ruling], settings: Settings
) -> Learner:
    """Scores the new experiences, rebuilds P and Q from all of `marks`, and runs EM under them."""

    def unbent(ids: Ints) -> Floats:
        return posterior(rows.take(ids), learner.mixture)[0]

    def memberships(ids: Ints) -> Floats:
        bent = unbent(ids)
        learner.steering.within(ids).bend(bent, slice(0, len(ids)))
        return bent

    forecasts = learner.forecasts.extended(marks, unbent, settings.floor)
    sought, _ = explain(marks, memberships, settings.floor)
    steering = votes(marks, sought).overruled(rulings, _ruled_components(rulings, memberships))
    return _fitted(rows, learner.mixture, steering, forecasts, settings, ITERATIONS)


def replay(
    learner: Learner, rows: Rows, marks: Marks, rulings: Sequence[Ruling], settings: Settings
) -> Learner:
    """Takes in the experiences that are new to it as if they were arriving, in steps that grow with the log.

    The first few must tilt the components before many are tied to them, or two concepts end up sharing one.
    """
    count = int(np.sum(marks.ids <= learner.forecasts.absorbed))
    while count < len(marks):
        count = int(count * GROWTH) + 2
        learner = update(learner, rows, first(marks, count), rulings, settings)
    return learner


def votes(marks: Marks, sought: Ints) -> Steering:
    """Eq. 15's (p - q) / sum(p + q), where experience e sought component `sought[e]`."""
    images, places, totals = np.unique(marks.images, return_inverse=True, return_counts=True)
    shape = len(images), sought.max(initial=0) + 1
    balance = coo_array((np.where(marks.right, 1.0, -1.0), (places, sought[marks.owners])), shape).tocsr()
    balance.eliminate_zeros()
    cells = balance.tocoo()
    return Steering(images[cells.row], cells.col, cells.data / totals[cells.row])


def ruled_sample(ruling: Ruling) -> Ints:
    """Enough of a ruling's images to tell which component they are in."""
    inside = np.union1d(ruling.members, ruling.examples).astype(np.int64)
    return inside[:: len(inside) // RULED_SAMPLE + 1]


def _ruled_components(rulings: Sequence[Ruling], memberships: Memberships) -> list[int]:
    """A component for each ruling, and a different one as far as they last."""
    if not rulings:
        return []
    inside = [ruled_sample(ruling) for ruling in rulings]
    affinity = np.array([memberships(ids).sum(axis=0) for ids in inside])
    components = affinity.argmax(axis=1)
    matched, own = linear_sum_assignment(affinity, maximize=True)
    components[matched] = own
    return components.tolist()


def _fitted(
    rows: Rows, start: Mixture, steering: Steering, forecasts: Forecasts, settings: Settings, iterations: int
) -> Learner:
    fit = steered_em(rows, start, steering, settings.regularisation, iterations)
    data_fit = (fit.statistics.log_likelihood + fit.statistics.tau_log_tau) / fit.statistics.rows
    return Learner(fit.mixture, data_fit, steering, forecasts)
