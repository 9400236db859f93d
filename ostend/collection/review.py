"""What a curator should look at: outliers, contested images, and random samples."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from ostend.arrays import Ints, find_sorted
from ostend.collection.base import key_list
from ostend.collection.concepts import Audit
from ostend.collection.deciding import Change, Deciding, anchored
from ostend.collection.entries import as_datetime, whole_number
from ostend.collection.labelling import ConceptRef, Label, Labelling, page
from ostend.collection.tallies import Tally
from ostend.errors import OstendError
from ostend.learning.contract import NO_CONCEPT, OUTLIER
from ostend.learning.marks import NO_IMAGE
from ostend.storage import log
from ostend.storage.decisions import AUDIT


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
            tally = self._tally(log.last_entry(connection))
        marks = tally.marks
        about = _subjects(labelling, tally)
        disputes = page(_disputes(labelling, tally, about), offset, limit)
        labels = self._labels(labelling, labelling.ids.searchsorted(marks.images[disputes]))

        def votes(mark: int, right: bool) -> list[Vote]:
            same = tally.marks_on(marks.images[mark])
            owners = marks.owners[same[(about[same] == about[mark]) & (marks.right[same] == right)]]
            return [Vote(tally.user(e), int(marks.ids[e]), as_datetime(tally.times[e])) for e in owners]

        concepts = [concept if concept >= 0 else None for concept in about[disputes].tolist()]
        return [
            Contested(
                label,
                concept,
                labelling.decisions.names.get(concept or 0),
                votes(mark, True),
                votes(mark, False),
            )
            for label, concept, mark in zip(labels, concepts, disputes, strict=True)
        ]

    def audit(self, concept: ConceptRef, size: int = 50, seed: int | None = None) -> list[Label]:
        """A uniform random sample of a concept's images, to be judged for `record_audit`."""
        if whole_number(size, "size") < 1 or (seed is not None and whole_number(seed, "seed") < 0):
            raise OstendError("An audit needs a size of 1 or more, and a seed that is not negative.")
        labelling = self._labelling()
        rows = np.sort(labelling.ranked(labelling.resolve(concept)))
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


def _subjects(labelling: Labelling, tally: Tally) -> Ints:
    """(m,) what each mark is about: a concept; or, negative, its query or else its own experience."""
    marks = tally.marks
    sought, queries = tally.sought(labelling.concepts_of(marks.images)), marks.queries[marks.owners]
    alone = np.where(queries == NO_IMAGE, -2 * marks.owners - 3, -2 * queries - 2)
    return np.where(sought == NO_CONCEPT, alone, sought)


def _disputes(labelling: Labelling, tally: Tally, about: Ints) -> Ints:
    """One mark of each pair of image and subject that has marks of both kinds and no ruling."""
    marks, decisions = tally.marks, labelling.decisions
    subjects, numbers = np.unique(about, return_inverse=True)
    _, first, pairs = np.unique(
        marks.images * len(subjects) + numbers, return_index=True, return_inverse=True
    )
    right, wrong = (np.bincount(pairs[side], minlength=len(first)) for side in (marks.right, ~marks.right))
    minority = np.minimum(right, wrong)
    disputes = first[np.lexsort((right + wrong, -minority))[: np.count_nonzero(minority)]]
    present, rows = find_sorted(labelling.ids, marks.images[disputes])
    disputes = disputes[present][~labelling.decided[rows]]
    ruled_out = [
        decisions.is_excluded(image, subject)
        for image, subject in zip(marks.images[disputes].tolist(), about[disputes].tolist(), strict=True)
    ]
    return disputes[~np.array(ruled_out, bool)]
