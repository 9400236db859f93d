"""How well a model foresaw the experiences (first paper, eq. 14 and 19 to 25)."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ostend.arrays import Bools, Bundle, Floats, Ints
from ostend.learning.marks import Marks
from ostend.learning.steered.settings import MixtureSettings

RECENT = 2000  # experiences that stand in for a longer log, in scoring and while a fit finds its start
MARKS_AT_ONCE = 1 << 16

Memberships = Callable[[Ints], Floats]  # of these images, (n, k)


def explain(marks: Marks, memberships: Memberships, floor: float) -> tuple[Ints, Floats]:
    """For each experience: the component that it sought (eq. 14), and its log probability (eq. 19).

    Eq. 25 floors the two outcomes that a mark tells apart. Over c outcomes it would allow for more careless
    users the larger c is, and noise would pass for more concepts. Each component is sought with chance 1 / c.
    """
    sought, logs = np.zeros(len(marks), np.int64), np.zeros(len(marks))
    filled = np.flatnonzero(np.diff(marks.starts))
    for rows in np.split(filled, np.flatnonzero(np.diff(marks.starts[filled] // MARKS_AT_ONCE)) + 1):
        if len(rows):
            span = slice(marks.starts[rows[0]], marks.starts[rows[-1] + 1])
            images, places = np.unique(marks.images[span], return_inverse=True)
            tau = np.minimum(memberships(images), 1)
            either = np.log((np.array([1 - tau, tau]) + floor) / (1 + 2 * floor))
            by_mark = either[marks.right[span].astype(int), places]
            by_component = np.add.reduceat(by_mark, marks.starts[rows] - span.start)
            sought[rows] = by_component.argmax(axis=1)
            logs[rows] = np.logaddexp.reduce(by_component, axis=1) - np.log(tau.shape[1])
    return sought, logs


def recent(marks: Marks, count: int = RECENT) -> Marks:
    return marks.select(np.arange(len(marks)) >= len(marks) - count)


def first(marks: Marks, count: int) -> Marks:
    return marks.select(np.arange(len(marks)) < count)


def independent(marks: Marks, most_shared: float, sets: int) -> Bools:
    """Those that fit, newest first, into one of a few sets where no two share more than so many images.

    One set is soon full, and its few experiences rank close candidates by luck.
    """
    from scipy.sparse import csr_array

    images, places = np.unique(marks.images, return_inverse=True)
    marked = csr_array((np.ones(len(places), np.float32), places, marks.starts), (len(marks), len(images)))
    dependent = (marked @ marked.T).toarray() > most_shared
    chosen, barred = np.zeros(len(marks), bool), np.zeros((sets, len(marks)), bool)
    for row in reversed(range(len(marks))):
        place = barred[:, row].argmin()
        if not barred[place, row]:
            chosen[row] = True
            barred[place] |= dependent[row]
    return chosen


@dataclass(frozen=True, eq=False)
class Forecasts:
    """The log probability that a model gave each recent experience before that experience could bend it.

    Forecasts use the plain memberships of eq. 6. Those that other experiences bent fit under any count.
    """

    experiences: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # ids, ascending
    log_probabilities: Floats = field(default_factory=lambda: np.empty(0))
    sizes: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # marks that each had then
    absorbed: int = 0  # the id of the last experience that the model has taken in

    def extended(self, marks: Marks, memberships: Memberships, floor: float) -> "Forecasts":
        """With the experiences that are new to the model, which may then take in all of `marks`."""
        marks = recent(marks)
        new = marks.select(marks.ids > self.absorbed)
        return Forecasts(
            np.r_[self.experiences, new.ids][-RECENT:],
            np.r_[self.log_probabilities, explain(new, memberships, floor)[1]][-RECENT:],
            np.r_[self.sizes, np.diff(new.starts)][-RECENT:],
            int(marks.ids.max(initial=self.absorbed)),
        )

    def consistency(
        self, marks: Marks, settings: MixtureSettings, log_prior: float = 0.0, log_query: float = 0.0
    ) -> float:
        """Eq. 22 over the independent experiences, divided by S + 1. Each adds `log_query`.

        The older half of the log is left out: its forecasts judge models that are long gone.
        """
        marks = recent(marks, min(len(marks) // 2 + 1, RECENT // 2))
        chosen = independent(marks, settings.overlap * settings.page, settings.independent_sets)
        counted = np.isin(self.experiences, marks.ids[chosen])
        return float(
            ((self.log_probabilities[counted] + log_query).sum() + log_prior)
            / (self.sizes[counted].sum() + 1)
        )

    def pack(self) -> Bundle:
        arrays = {name: getattr(self, name) for name in ("experiences", "log_probabilities", "sizes")}
        return Bundle(arrays, {"absorbed": self.absorbed})

    @classmethod
    def unpack(cls, bundle: Bundle) -> "Forecasts":
        arrays = bundle.arrays
        return cls(
            arrays["experiences"], arrays["log_probabilities"], arrays["sizes"], bundle.facts["absorbed"]
        )
