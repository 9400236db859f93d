"""How well a model foresaw the experiences (first paper, eq. 14 and 19 to 25)."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ostend.arrays import Bools, Bundle, Floats, Ints
from ostend.learning.marks import Marks
from ostend.learning.steered.settings import MixtureSettings

RECENT = 2000  # only so many of the newest experiences are ever scored
MARKS_AT_ONCE = 1 << 16

Memberships = Callable[[Ints], Floats]  # of these images, (n, k)


def explain(marks: Marks, memberships: Memberships, floor: float) -> tuple[Ints, Floats]:
    """For each experience: the component that it sought (eq. 14), and its log probability (eq. 19)."""
    sought, logs = np.zeros(len(marks), np.int64), np.zeros(len(marks))
    filled = np.flatnonzero(np.diff(marks.starts))
    for rows in np.split(filled, np.flatnonzero(np.diff(marks.starts[filled] // MARKS_AT_ONCE)) + 1):
        if len(rows):
            span = slice(marks.starts[rows[0]], marks.starts[rows[-1] + 1])
            images, places = np.unique(marks.images[span], return_inverse=True)
            tau = memberships(images)
            tau = (tau + floor) / (1 + tau.shape[1] * floor)  # eq. 25
            # With one component eq. 25 leaves a membership at 1, and a negative mark impossible.
            either = np.log([np.maximum(1 - tau, floor / (1 + floor)), tau])
            by_mark = either[marks.right[span].astype(int), places]
            by_component = np.add.reduceat(by_mark, marks.starts[rows] - span.start)
            sought[rows], logs[rows] = by_component.argmax(axis=1), np.logaddexp.reduce(by_component, axis=1)
    return sought, logs


def recent(marks: Marks) -> Marks:
    return marks.select(np.arange(len(marks)) >= len(marks) - RECENT)


def first(marks: Marks, count: int) -> Marks:
    return marks.select(np.arange(len(marks)) < count)


def independent(marks: Marks, most_shared: float) -> Bools:
    """Experiences of which no two share more than so many images, the newest first.

    The filter soon admits nothing more. From the oldest on, it would only ever judge the earliest models.
    """
    chosen = np.zeros(len(marks), bool)
    seen_in: dict[int, list[int]] = defaultdict(list)
    for row in reversed(range(len(marks))):
        images = marks.images[marks.starts[row] : marks.starts[row + 1]].tolist()
        shared = Counter(other for image in images for other in seen_in[image])
        if images and max(shared.values(), default=0) <= most_shared:
            chosen[row] = True
            for image in images:
                seen_in[image].append(row)
    return chosen


@dataclass(frozen=True, eq=False)
class Forecasts:
    """The log probability that a model gave each recent experience before that experience could bend it."""

    experiences: Ints = field(default_factory=partial(np.empty, 0, np.int64))  # ids, ascending
    log_probabilities: Floats = field(default_factory=partial(np.empty, 0))
    sizes: Ints = field(default_factory=partial(np.empty, 0, np.int64))  # marks that each had then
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

    def consistency(self, marks: Marks, settings: MixtureSettings, log_prior: float = 0.0) -> float:
        """Eq. 22 over the independent experiences, divided by S + 1."""
        marks = recent(marks)
        counted = np.isin(self.experiences, marks.ids[independent(marks, settings.overlap * settings.page)])
        return float((self.log_probabilities[counted].sum() + log_prior) / (self.sizes[counted].sum() + 1))

    def pack(self) -> Bundle:
        arrays = {name: getattr(self, name) for name in ("experiences", "log_probabilities", "sizes")}
        return Bundle(arrays, {"absorbed": self.absorbed})

    @classmethod
    def unpack(cls, bundle: Bundle) -> "Forecasts":
        arrays = bundle.arrays
        return cls(
            arrays["experiences"], arrays["log_probabilities"], arrays["sizes"], bundle.facts["absorbed"]
        )
