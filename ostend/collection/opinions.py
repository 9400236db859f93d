"""What the log's marks say about concepts: which one each experience sought, and where people disagree."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ostend.arrays import Floats, Ints, ranges
from ostend.learning.contract import NO_CONCEPT
from ostend.learning.marks import NO_IMAGE
from ostend.storage.feedback.tallies import Tally

UNKNOWN = NO_CONCEPT - 1


@dataclass(frozen=True)
class Support:
    """The images whose marks put them into their concept."""

    images: Ints  # ascending
    who: list[str]
    times: Floats  # of each one's latest such experience


class Opinions:
    """A tally read under one labelling. Each answer is worked out for the images that are asked about."""

    def __init__(self, tally: Tally, concepts: Ints) -> None:
        """`concepts` are by image id, with NO_CONCEPT at both ends for the ids beyond them."""
        self.tally, self.marks, self._concepts = tally, tally.marks, concepts
        self._sought = np.full(len(tally.marks), UNKNOWN)

    def marks_on(self, images: Ints) -> Ints:
        """Places in `marks.images`, oldest first."""
        wanted = np.zeros(images.max(initial=0) + 2, bool)
        wanted[images] = True
        return np.flatnonzero(wanted.take(self.marks.images, mode="clip"))

    def sought(self, experiences: Ints) -> Ints:
        """The commonest concept among each one's positives, and on a tie the query's."""
        lacking = np.flatnonzero(np.bincount(experiences[self._sought[experiences] == UNKNOWN]))
        if len(lacking):
            self._sought[lacking] = self._commonest(lacking)
        return self._sought[experiences]

    def subjects(self, experiences: Ints) -> Ints:
        """What each one is about: a concept; or, negative, its query or else itself."""
        sought, queries = self.sought(experiences), self.marks.queries[experiences]
        alone = np.where(queries == NO_IMAGE, -2 * experiences - 3, -2 * queries - 2)
        return np.where(sought == NO_CONCEPT, alone, sought)

    def support(self, images: Ints) -> Support:
        marks = self.marks
        places = self.marks_on(images)
        places = places[marks.right[places]]
        images, owners = marks.images[places], marks.owners[places]
        concepts = self._concepts_of(images)
        supports = (concepts != NO_CONCEPT) & (concepts == self.sought(owners))
        images, owners = images[supports], owners[supports]
        names, ranks = self._alphabetical
        keys = images * len(names) + ranks[marks.users[owners]]
        order = np.argsort(keys)
        images, starts = np.unique(images[order], return_index=True)
        times = np.maximum.reduceat(self.tally.times[owners[order]], starts)
        pairs = np.unique_counts(keys).values
        users = names[pairs % len(names)].tolist()
        ends = [0, *pairs.searchsorted((images + 1) * len(names)).tolist()]
        return Support(images, ["; ".join(users[start:end]) for start, end in pairwise(ends)], times)

    @cached_property
    def disputes(self) -> tuple[Ints, Ints]:
        """Each pair of image and subject that has marks of both kinds, the most disputed first."""
        marks = self.marks
        places = self.marks_on(marks.images[~marks.right])
        subjects, numbers = np.unique(self.subjects(np.arange(len(marks))), return_inverse=True)
        keys = (marks.images[places] * len(subjects) + numbers[marks.owners[places]]) * 2
        keys, counts = np.unique(keys + marks.right[places], return_counts=True)
        both = np.flatnonzero(keys[:-1] // 2 == keys[1:] // 2)
        wrong, right = counts[both], counts[both + 1]
        pairs = keys[both][np.lexsort((right + wrong, -np.minimum(right, wrong)))] // 2
        return pairs // len(subjects), subjects[pairs % len(subjects)]

    def _concepts_of(self, images: Ints) -> Ints:
        return self._concepts.take(images, mode="clip")

    def _commonest(self, experiences: Ints) -> Ints:
        marks = self.marks
        starts, ends = marks.starts[experiences], marks.starts[experiences + 1]
        owners = np.repeat(np.arange(len(experiences)), ends - starts)
        places = slice(None) if len(experiences) == len(marks) else ranges(starts, ends)
        concepts = self._concepts_of(marks.images[places])
        span = int(concepts.max(initial=0)) + 1
        counted = marks.right[places] & (concepts != NO_CONCEPT)
        pairs, counts = np.unique((owners * span + concepts)[counted], return_counts=True)
        owners, concepts = np.divmod(pairs, span)
        weights = 2 * counts + (concepts == self._concepts_of(marks.queries[experiences])[owners])
        ranked = np.lexsort((-weights, owners))
        found, first = np.unique(owners[ranked], return_index=True)
        sought = np.full(len(experiences), NO_CONCEPT)
        sought[found] = concepts[ranked[first]]
        return sought

    @cached_property
    def _alphabetical(self) -> tuple[np.ndarray, Ints]:
        """The users' names in order, and each user's place among them."""
        return np.unique(np.array(self.marks.user_names, object), return_inverse=True)
