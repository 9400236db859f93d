"""How marks and rulings bend memberships."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.learning.marks import Ruling

REMOVED = -1.0
FIXED = 1e8  # beside this pull, float32 keeps nothing of a membership
# A ruling outweighs any marks, and an image that a curator checked outweighs one that was only typical.
EXAMPLE, MEMBER = FIXED**2, FIXED**3


@dataclass(frozen=True, eq=False)
class Steering:
    """Images by components, sparse. A positive pull adds to a membership, a negative one zeroes it."""

    images: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # (m,) ascending, with repeats
    components: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    pulls: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, images: Ints, components: Ints, pulls: Floats) -> "Steering":
        """Entries in any order. Of two for the same image and component, the earlier stands."""
        cells = images.astype(np.int64) * (components.max(initial=0) + 1) + components
        first = np.unique(cells, return_index=True)[1]
        return cls(images[first], components[first], pulls[first])

    def overruled(self, rulings: Sequence[Ruling], components: Sequence[int]) -> "Steering":
        """With each ruling applied to its component."""
        entries: list[tuple[Ints, Ints, Floats]] = [
            (images, np.full(len(images), component), np.full(len(images), pull))
            for kind, pull in (("members", MEMBER), ("excluded", REMOVED), ("examples", EXAMPLE))
            for ruling, component in zip(rulings, components, strict=True)
            for images in [np.asarray(getattr(ruling, kind), np.int64)]
        ]
        entries.append((self.images, self.components, self.pulls))
        return Steering.of(*map(np.concatenate, zip(*entries, strict=True)))

    def renumbered(self, kept: Ints) -> "Steering":
        """For a mixture that has only the components `kept` (ascending) left."""
        stays = np.isin(self.components, kept)
        return Steering(self.images[stays], np.searchsorted(kept, self.components[stays]), self.pulls[stays])

    def within(self, ids: Ints) -> "Steering":
        """With places in `ids`, which may come in any order, for images."""
        first, last = np.searchsorted(self.images, ids), np.searchsorted(self.images, ids, "right")
        counts = last - first
        entries = np.repeat(last - counts.cumsum(), counts) + np.arange(counts.sum())
        return Steering(np.repeat(np.arange(len(ids)), counts), self.components[entries], self.pulls[entries])

    def bend(self, memberships: Floats, span: slice) -> None:
        """Eq. 15, in place, on the memberships of the images numbered `span`.

        A trimmed image stays out unless it is fixed. A row with every entry zeroed is left alone.
        """
        entries = slice(*np.searchsorted(self.images, [span.start, span.stop]))
        rows, places = np.unique(self.images[entries] - span.start, return_inverse=True)
        cells, pulls = (places, self.components[entries]), self.pulls[entries]
        before = memberships[rows]
        # Memberships that underflowed must still be able to take over from one that is zeroed.
        bent = before.astype(np.float64) + 1e-300
        bent[cells] = np.where(pulls > 0, bent[cells] + pulls, 0)
        sums, weights = bent.sum(axis=1), before.sum(axis=1)
        weights[places[pulls >= FIXED]] = 1
        possible = sums > 0
        memberships[rows[possible]] = bent[possible] * (weights[possible] / sums[possible])[:, None]
