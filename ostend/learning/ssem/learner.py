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

MOST_UPDATES = 20  # in one run, so that a long backlog takes longer steps and not more of them
ITERATIONS = 8
RULED_SAMPLE = 1000


@dataclass(frozen=True, eq=False)
class Learner:
    mixture: Mixture
    data_fit: float  # eq. 20, for each image
    steering: Steering = field(default_factory=Steering)
    forecasts: Forecasts = field(default_factory=Forecasts)

    def memberships(self, rows: Rows) -> Memberships:
        def of(ids: Ints) -> Floats:
            memberships = posterior(rows.take(ids), self.mixture)[0]
            self.steering.within(ids).bend(memberships, slice(0, len(ids)))
            return memberships

        return of


def unsupervised(sample: ArrayRows, count: int, settings: Settings, seed: int) -> Learner:
    start = spread_start(sample.vectors, count, settings.regularisation, seed)
    return _fitted(sample, start, Steering(), Forecasts(), settings, 4 * ITERATIONS)


def update(
    learner: Learner, rows: Rows, marks: Marks, rulings: Sequence[Ruling], settings: Settings
) -> Learner:
    """Scores the new experiences, rebuilds P and Q from all of `marks`, and runs EM under them."""
    memberships = learner.memberships(rows)
    forecasts = learner.forecasts.extended(marks, memberships, settings.floor)
    sought, _ = explain(marks, memberships, settings.floor)
    steering = votes(marks, sought).overruled(rulings, _ruled_components(rulings, memberships))
    return _fitted(rows, learner.mixture, steering, forecasts, settings, ITERATIONS)


def replay(
    learner: Learner, rows: Rows, marks: Marks, rulings: Sequence[Ruling], settings: Settings
) -> Learner:
    """Takes in the experiences that are new to it step by step, as if they were arriving."""
    for count in update_points(marks, learner.forecasts.absorbed, settings.update_step):
        learner = update(learner, rows, first(marks, count), rulings, settings)
    return learner


def update_points(marks: Marks, absorbed: int, step: int) -> list[int]:
    """The lengths of the log at which updates are due. The last is the whole log, news or not."""
    done = int(np.searchsorted(marks.ids, absorbed, "right"))
    step = max(step, -(-(len(marks) - done) // MOST_UPDATES))
    return [*range(done + step, len(marks), step), len(marks)]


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
