"""What an E-step returns, which adds up across partitions, and the M-step that reads it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from ostend.arrays import Bools, Floats, Ints
from ostend.mixture.parameters import Form, Mixture

# Fixed bin edges of squared Mahalanobis distance, so that histograms add with no pass to find a range.
DISTANCE_EDGES = np.expm1(np.linspace(0, 16, 1025))


@dataclass(frozen=True, eq=False)
class Statistics:
    """Membership-weighted moments in float64, each about its own component's mean so that none cancels."""

    form: Form
    counts: Floats  # (k,) summed memberships
    means: Floats  # (k, d), arbitrary where the count is 0
    scatter: Floats  # sum of tau (x - mean)(x - mean)^T: full (k, d, d), tied (d, d), else diagonals (k, d)
    rows: int = 0  # trimmed ones too
    # These two sums over all rows describe the mixture and its clutter, before any other hook.
    log_likelihood: float = 0.0
    tau_log_tau: float = 0.0  # minus the entropy of the memberships
    clutter: float = 0.0  # summed memberships of the clutter
    histogram: Floats | None = None  # (k, bins) rows by likeliest component and distance, when trimming

    def __add__(self, other: "Statistics") -> "Statistics":
        """The pairwise update of Chan, Golub and LeVeque."""
        counts = self.counts + other.counts
        share = np.divide(other.counts, counts, out=np.zeros_like(counts), where=counts > 0)
        gaps = other.means - self.means
        return Statistics(
            self.form,
            counts,
            (1 - share)[:, None] * self.means + share[:, None] * other.means,
            self.scatter + other.scatter + spread(self.counts * share, gaps, self.form),
            self.rows + other.rows,
            self.log_likelihood + other.log_likelihood,
            self.tau_log_tau + other.tau_log_tau,
            self.clutter + other.clutter,
            None if self.histogram is None or other.histogram is None else self.histogram + other.histogram,
        )

    def select(self, keep: Bools | Ints) -> "Statistics":
        """Only these components. A tied scatter stays the same for each unit of membership."""
        counts = self.counts[keep]
        tied = self.form == "tied"
        return replace(
            self,
            counts=counts,
            means=self.means[keep],
            scatter=self.scatter * (counts.sum() / self.counts.sum()) if tied else self.scatter[keep],
            histogram=None if self.histogram is None else self.histogram[keep],
        )

    def project(self, projection: Floats) -> "Statistics":
        """The statistics of `rows @ projection`, for a (d, p) projection. Full and tied forms only."""
        if self.form not in ("full", "tied"):
            raise ValueError("Diagonal statistics cannot be projected: gather full or tied ones.")
        return replace(self, means=self.means @ projection, scatter=projection.T @ self.scatter @ projection)

    def reach(self, share: float) -> Floats:
        """(k,) the squared distance beyond which `share` of each component's rows lie, for `Hooks.reach`."""
        if self.histogram is None:
            raise ValueError("No histogram was gathered: set Hooks.reach, to infinity at first.")
        below = np.cumsum(self.histogram, axis=1)
        last_kept = np.sum(below < (1 - share) * below[:, -1:], axis=1)
        return np.where((below[:, -1] > 0) & (share > 0), DISTANCE_EDGES[last_kept + 1], np.inf)


def spread(counts: Floats, gaps: Floats, form: Form) -> Floats:
    """The scatter of `counts[c]` rows that lie `gaps[c]` from a centre, shaped like `Statistics.scatter`."""
    weighted = counts[:, None] * gaps
    if form == "full":
        return weighted[:, :, None] * gaps[:, None, :]
    return weighted.T @ gaps if form == "tied" else weighted * gaps


def total(parts: Iterable[Statistics]) -> Statistics:
    """The sum, in the order given."""
    return reduce(add, parts)


def maximise(statistics: Statistics, regularisation: float = 1e-6) -> Mixture:
    """The M-step. `regularisation` is added to every variance; clutter keeps its share of the weight."""
    # A component that lost every row keeps a finite log weight.
    counts = statistics.counts + 10 * np.finfo(np.float64).eps
    form, scatter = statistics.form, statistics.scatter
    if form in ("full", "tied"):
        covariances = scatter / (counts[:, None, None] if form == "full" else counts.sum())
        covariances = (covariances + covariances.mT) / 2
        diagonals = np.einsum("...ii->...i", covariances)
        # Beside a huge variance it would be lost in rounding, and a singular matrix would stay singular.
        diagonals += np.maximum(regularisation, 1e-11 * diagonals) if regularisation else 0
    else:
        variances = np.maximum(scatter, 0) / counts[:, None] + regularisation
        covariances = variances if form == "diag" else variances.mean(axis=1)
    return Mixture(counts / (counts.sum() + statistics.clutter), statistics.means, covariances, form)
