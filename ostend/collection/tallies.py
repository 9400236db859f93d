"""The log's marks as arrays, to tell who said what about an image."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.learning.contract import NO_CONCEPT
from ostend.learning.marks import NO_IMAGE, Marked, Marks
from ostend.storage.experiences import Recorded


@dataclass(frozen=True)
class Tally:
    marks: Marks
    times: Floats  # (e,)

    @classmethod
    def of(cls, experiences: list[Recorded]) -> "Tally":
        """A search in which nothing was marked says nothing, not even about its query."""
        marked = [e for e in experiences if e.marks]
        marks = Marks.of(
            Marked(e.user, NO_IMAGE if e.query is None else e.query, e.marked(True), e.marked(False), e.id)
            for e in marked
        )
        return cls(marks, np.array([e.time for e in marked]))

    def user(self, experience: int) -> str:
        return self.marks.user_names[self.marks.users[experience]]

    def marks_on(self, image: int) -> Ints:
        """Places in `marks.images`, oldest first."""
        order, images = self._by_image
        return order[images.searchsorted(image) : images.searchsorted(image, "right")]

    def sought(self, concepts: Ints) -> Ints:
        """(m,) the concept that each mark is about, given that of each marked image.

        It is the commonest among its experience's positives, and on a tie the query's.
        """
        marks, owners = self.marks, self.marks.owners
        counted = marks.right & (concepts != NO_CONCEPT)
        span = int(concepts.max(initial=0)) + 1
        pairs, which = np.unique(owners[counted] * span + concepts[counted], return_inverse=True)
        weights = np.bincount(which, 1 + 0.5 * (marks.images == marks.queries[owners])[counted], len(pairs))
        ranked = pairs[np.lexsort((-weights, pairs // span))]
        experiences, first = np.unique(ranked // span, return_index=True)
        sought = np.full(len(marks), NO_CONCEPT)
        sought[experiences] = ranked[first] % span
        return sought[owners]

    @cached_property
    def _by_image(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.marks.images, kind="stable")
        return order, self.marks.images[order]
