"""What a curator should look at: outliers, contested images, and random samples."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from ostend.arrays import Ints
from ostend.collection.base import key_list
from ostend.collection.concepts import Audit
from ostend.collection.deciding import Change, Deciding, anchored
from ostend.collection.entries import as_datetime, page, whole_number
from ostend.collection.labelling import ConceptRef, Label, Labelling
from ostend.collection.opinions import Opinions
from ostend.errors import OstendError
from ostend.learning.contract import OUTLIER
from ostend.storage.feedback.decisions import AUDIT


@dataclass(frozen=True)
class Vote:
    user: str
    experience: int
    time: datetime


@dataclass(frozen=True)
class Contested:
    label: Label
    concept: int | None  # that people disagree about; None if their query has no concept yet
    name: str | None
    right: list[Vote]
    wrong: list[Vote]


class Review(Deciding):
    def outliers(self, offset: int = 0, limit: int | None = None) -> list[Label]:
        """Images that fit no concept and that no person has placed, strangest first."""
        labelling = self._labelling()
        rows = np.flatnonzero((labelling.outlierness >= OUTLIER) & ~labelling.decided)
        rows = rows[np.argsort(-labelling.outlierness[rows], kind="stable")]
        return self._labels(labelling, page(rows, offset, limit))

    def contested(self, offset: int = 0, limit: int | None = None) -> list[Contested]:
        """Images marked both right and wrong for one concept, most disputed first. A ruling settles one."""
        labelling = self._labelling()
        with self.store.catalog.read() as connection:
            opinions = labelling.opinions(connection)
        images, subjects = opinions.disputes
        chosen = page(_unsettled(labelling, images, subjects), offset, limit)
        images, subjects = images[chosen], subjects[chosen]
        labels, votes = self._labels(labelling, labelling.ids.searchsorted(images)), _votes(opinions, images)
        return [
            Contested(
                label,
                subject if subject >= 0 else None,
                labelling.decisions.names.get(subject),
                votes[label.image, subject, True],
                votes[label.image, subject, False],
            )
            for label, subject in zip(labels, subjects.tolist(), strict=True)
        ]

    def audit(self, concept: ConceptRef, size: int = 50, seed: int | None = None) -> list[Label]:
        """A uniform random sample of a concept's images, to be judged for `record_audit`."""
        if whole_number(size, "size") < 1 or (seed is not None and whole_number(seed, "seed") < 0):
            raise OstendError("An audit needs a size of 1 or more, and a seed that is not negative.")
        labelling = self._labelling()
        rows = np.flatnonzero(labelling.concepts == labelling.resolve(concept))
        return self._labels(labelling, np.random.default_rng(seed).permutation(rows)[:size])

    def record_audit(
        self,
        concept: ConceptRef,
        right: str | Iterable[str] = (),
        wrong: str | Iterable[str] = (),
        *,
        by: str | None = None,
        token: str | None = None,
    ) -> Audit:
        """The precision that the concept had when its sample was drawn. The verdicts stand as rulings."""
        sides = key_list(right, "right"), key_list(wrong, "wrong")

        def changes(connection: Connection, labelling: Labelling) -> list[Change]:
            inside, outside = (np.unique(labelling.rows_of(connection, keys)) for keys in sides)
            if len(np.intersect1d(inside, outside)) or not len(inside) + len(outside):
                raise OstendError("An audit needs some verdicts, and each image is either right or wrong.")
            verdicts = {
                "members": labelling.ids[inside].tolist(),
                "excluded": labelling.ids[outside].tolist(),
            }
            return [anchored(labelling, labelling.resolve(concept), leaving=outside) | verdicts]

        return Audit.of(self._decide(AUDIT, by, token, changes))


def _unsettled(labelling: Labelling, images: Ints, subjects: Ints) -> Ints:
    """The disputes whose image is present and has no ruling."""
    decisions, undecided = labelling.decisions, np.zeros(images.max(initial=0) + 2, bool)
    undecided[labelling.ids[~labelling.decided & (labelling.ids < len(undecided))]] = True
    unsettled = undecided[images]
    for at in np.flatnonzero(decisions.last_exclusions(images)).tolist():
        unsettled[at] &= not decisions.is_excluded(images[at], subjects[at])
    return np.flatnonzero(unsettled)


def _votes(opinions: Opinions, images: Ints) -> dict[tuple[int, int, bool], list[Vote]]:
    """By image, subject and side, oldest first."""
    tally, marks, places = opinions.tally, opinions.marks, opinions.marks_on(images)
    owners = marks.owners[places]
    cast = {
        e: Vote(tally.user(e), int(marks.ids[e]), as_datetime(tally.times[e])) for e in set(owners.tolist())
    }
    votes = defaultdict(list)
    columns = marks.images[places], opinions.subjects(owners), marks.right[places], owners
    for image, subject, right, owner in zip(*(column.tolist() for column in columns), strict=True):
        votes[image, subject, right].append(cast[owner])
    return votes
