"""The ways in which a learning method bends the E-step. Row numbers count within one partition."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.mixture.parameters import Form, Mixture, softmax
from ostend.mixture.statistics import DISTANCE_EDGES


@dataclass(frozen=True, eq=False)
class Bias:
    """Log weights that are added for some rows. It costs nothing for the others.

    Minus infinity forbids a component. A row with everything forbidden keeps its memberships.
    """

    rows: Ints  # (m,) ascending
    log_weights: Floats  # (m, k), or (m, k + 1) with clutter

    def within(self, ids: Ints) -> "Bias":
        """From a bias whose `rows` are ids, the bias of the partition that holds these ascending `ids`."""
        places = np.searchsorted(ids, self.rows)
        found = places < len(ids)
        found[found] = ids[places[found]] == self.rows[found]
        return Bias(places[found], self.log_weights[found])

    def memberships(self, log_joint: Floats, span: slice) -> tuple[Ints, Floats]:
        """The rows of a span that this bends, counted from its start, and their new memberships."""
        first, last = np.searchsorted(self.rows, [span.start, span.stop])
        rows = self.rows[first:last] - span.start
        logs = log_joint[rows] + self.log_weights[first:last].astype(np.float64)
        possible = logs.max(axis=1) > -np.inf
        return rows[possible], softmax(logs[possible])


@dataclass(frozen=True, eq=False)
class Hooks:
    """In the order in which they act."""

    # (d, p): the mixture describes `rows @ projection`; the statistics stay in the d original features.
    projection: Floats | None = None
    # The log of weight times density of a last, extra column: one number, or (n,).
    clutter: float | Floats | None = None
    bias: Bias | None = None
    # (k,) A row further than this squared Mahalanobis distance from its likeliest component is trimmed: its
    # memberships become 0. Rows that `bias` bends are spared. `Statistics.reach` gives the next value.
    reach: Floats | None = None
    # `adjust(memberships, span)` edits in place the memberships of `rows[span]`, perhaps on several threads.
    adjust: Callable[[Floats, slice], None] | None = None
    form: Form | None = None  # of the statistics, if not the mixture's


def trim(log_joint: Floats, memberships: Floats, mixture: Mixture, reach: Floats, spared: Ints) -> Floats:
    """Zeroes the memberships of rows out of reach. Returns the histogram of distances before trimming."""
    k, bins = len(mixture), len(DISTANCE_EDGES) - 1
    likeliest = memberships[:, :k].argmax(axis=1)
    peaks = mixture.log_peaks + mixture.log_weights
    distances = 2 * (peaks[likeliest] - log_joint[np.arange(len(likeliest)), likeliest])
    strays = distances > reach[likeliest]
    strays[spared] = False
    memberships[strays] = 0
    cells = likeliest * bins + np.searchsorted(DISTANCE_EDGES[1:-1], distances)
    return np.bincount(cells, minlength=k * bins).reshape(k, bins).astype(np.float64)
