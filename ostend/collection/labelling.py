"""Each image's concept as people see it: the model's word, with curators' decisions laid over it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from sqlalchemy import Connection

from ostend.arrays import Bools, Floats, Ints, find_sorted
from ostend.collection.base import Part
from ostend.collection.entries import as_datetime, whole_number
from ostend.collection.tallies import Tally
from ostend.errors import OstendError, some_of
from ostend.learning.contract import NO_CONCEPT, OUTLIER
from ostend.storage import decisions as kinds
from ostend.storage.decisions import Decisions, name_key, read_decisions
from ostend.storage.experiences import read_experiences
from ostend.storage.keys import image_ids, keys_of

if TYPE_CHECKING:
    from ostend.collection.view import View

RULED, ACCEPTED, IMPORTED, INFERRED, PREDICTED = "ruled", "accepted", "imported", "inferred", "predicted"
ORIGINS = {kinds.RULE: RULED, kinds.AUDIT: RULED, kinds.LABELS: IMPORTED}  # the other kinds accept in bulk
ConceptRef = int | str  # a stable id or a name


@dataclass(frozen=True, slots=True)
class Label:
    image: int
    key: str
    concept: int | None
    name: str | None
    probability: float | None  # 1 where a person decided; None where the model has none to give
    origin: str | None  # ruled, accepted, imported, inferred or predicted
    who: str | None
    when: datetime | None
    outlier: bool
    model: int | None


def decisions_of(view: "View", connection: Connection) -> Decisions:
    if "decisions" not in view.memo:
        view.memo["decisions"] = read_decisions(connection, view.decisions_until)
    found: Decisions = view.memo["decisions"]
    return found


class Labelling:
    """Holds for one generation. Its arrays have a row for each image, by ascending id."""

    def __init__(self, view: "View", decisions: Decisions, tally: Callable[[int], Tally]) -> None:
        self.view, self.decisions, self._tally = view, decisions, tally
        self.modelled = list(view.version.concepts) if view.version else []
        self.ids, self.outlierness = view.labels.ids, view.labels.outlierness
        self.predicted = decisions.follow_merges(view.labels.concepts)
        self.concepts = decisions.apply(self.ids, view.labels.concepts, self.modelled)
        self.entries = decisions.placed(self.ids)[1]
        self.decided: Bools = self.entries > 0

    @cached_property
    def known(self) -> set[int]:
        return self.decisions.concepts | set(map(self.decisions.current, self.modelled))

    def resolve(self, concept: ConceptRef) -> int:
        """Text is a name first, and else an id: '12' or 'id:12'."""
        if isinstance(concept, str):
            named = self.decisions.by_name.get(name_key(concept), [])
            if len(named) > 1:
                raise OstendError(f"The concepts {some_of(named)} are all named {concept!r}. Use an id.")
            if named:
                return named[0]
            digits = concept.removeprefix("id:")
            if not (digits.isdecimal() and len(digits) < 19):
                names = some_of(sorted(self.decisions.names.values()), 20) or "none yet"
                raise OstendError(f"No concept is named {concept[:200]!r}. The names are: {names}.")
            concept = int(digits)
        current = self.decisions.current(whole_number(concept, "A concept's id"))
        if current not in self.known:
            raise OstendError(f"There is no concept {concept}. `ostend concepts` lists them.")
        return current

    def rows_of(self, connection: Connection, keys: list[str]) -> Ints:
        found, rows = find_sorted(self.ids, np.array(image_ids(connection, keys), np.int64))
        if not found.all():
            gone = [key for key, present in zip(keys, found, strict=True) if not present]
            raise OstendError(f"The image {some_of(gone)} has been removed, or has no vector.")
        return rows

    def concepts_of(self, images: Ints) -> Ints:
        """NO_CONCEPT also for an image that is gone."""
        found, rows = find_sorted(self.ids, images)
        concepts = np.full(len(images), NO_CONCEPT)
        concepts[found] = self.concepts[rows]
        return concepts

    def ranked(self, concept: int) -> Ints:
        """The rows of its images, surest first."""
        order, concepts = self._ranking
        return order[concepts.searchsorted(concept) : concepts.searchsorted(concept, "right")]

    def labels(self, connection: Connection, rows: Ints) -> list[Label]:
        ids = self.ids[rows].tolist()
        keys, model = keys_of(connection, ids), self.view.version.id if self.view.version else None
        sure = np.where(self.decided[rows], 1, self._probabilities[rows].astype(float).round(6))
        vouched = self.decided[rows] | (self.concepts[rows] == self.predicted[rows])
        columns: Any = self.concepts[rows], self.entries[rows], sure, vouched, self._inferred[0][rows]
        columns += (self.outlierness[rows] >= OUTLIER,)
        labels = []
        for image, concept, entry, probability, has_one, inferred, outlier in zip(
            ids, *(column.tolist() for column in columns), strict=True
        ):
            origin = self._origin(image, concept, entry, inferred)
            if concept == NO_CONCEPT:
                concept, has_one = None, False
            name = self.decisions.names.get(concept)
            labels.append(
                Label(
                    image,
                    keys[image],
                    concept,
                    name,
                    probability if has_one else None,
                    *origin,
                    outlier,
                    model,
                )
            )
        return labels

    def _origin(
        self, image: int, concept: int, entry: int, inferred: bool
    ) -> tuple[str | None, str | None, datetime | None]:
        if concept == NO_CONCEPT and image in self.decisions.excluded:
            entry = max(self.decisions.excluded[image].values())
        if entry:
            decision = self.decisions.entries[entry]
            return ORIGINS.get(decision.kind, ACCEPTED), decision.user, as_datetime(decision.time)
        if inferred:
            _, tally, supports = self._inferred
            marks = tally.marks_on(image)
            experiences = tally.marks.owners[marks[supports[marks]]]
            users = "; ".join(sorted({tally.user(e) for e in experiences}))
            return INFERRED, users, as_datetime(tally.times[experiences].max())
        return PREDICTED if self.modelled or concept != NO_CONCEPT else None, None, None

    @cached_property
    def _inferred(self) -> tuple[Bools, Tally, Bools]:
        """The rows that marks put into their concept; the marks that the model saw; and those that did it."""
        tally = self._tally(self.view.version.basis.seen if self.view.version else 0)
        concepts = self.concepts_of(tally.marks.images)
        supports = tally.marks.right & (concepts != NO_CONCEPT) & (concepts == tally.sought(concepts))
        marked = np.isin(self.ids, tally.marks.images[supports])
        return marked & (self.concepts == self.predicted), tally, supports

    @cached_property
    def _probabilities(self) -> Floats:
        """The model's. Concepts merged since its fit add up."""
        probabilities = self.view.labels.probabilities.copy()
        grown = [self.decisions.current(c) for c in self.modelled if c in self.decisions.merged]
        block = self.view.describe_images(self.ids[np.isin(self.predicted, grown)]) if grown else None
        if block is not None:
            concepts = self.decisions.follow_merges(self.view.stable_ids(block.description.concepts).ravel())
            concepts = concepts.reshape(len(block.ids), -1)
            summed = (block.description.memberships * (concepts == concepts[:, :1])).sum(1)
            probabilities[self.ids.searchsorted(block.ids)] = np.minimum(summed, 1)
        return probabilities

    @cached_property
    def _ranking(self) -> tuple[Ints, Ints]:
        # Rounded, since among the many that are all but certain, the least strange are the typical ones.
        sure = np.where(self.decided, 1, self._probabilities.round(2))
        order = np.lexsort((self.outlierness, -sure, self.concepts))
        return order, self.concepts[order]


class Labelled(Part):
    """The base of the parts that read concepts."""

    def _labelling(self, version: int | str | None = None) -> Labelling:
        view = self.view(version)
        if "labelling" not in view.memo:
            with self.store.catalog.read() as connection:
                view.memo["labelling"] = Labelling(view, decisions_of(view, connection), self._tally)
        found: Labelling = view.memo["labelling"]
        return found

    def _labels(self, labelling: Labelling, rows: Ints) -> list[Label]:
        with self.store.catalog.read() as connection:
            return labelling.labels(connection, rows)

    @cached_property
    def _tally(self) -> Callable[[int], Tally]:
        """The log up to an entry never changes. Two are in use: the live model's, and today's."""

        @lru_cache(maxsize=2)
        def until(entry: int) -> Tally:
            with self.store.catalog.read() as connection:
                return Tally.of(read_experiences(connection, entry))

        return until


def page(rows: Ints, offset: int, limit: int | None) -> Ints:
    if whole_number(offset, "offset") < 0 or (limit is not None and whole_number(limit, "limit") < 0):
        raise OstendError("offset and limit cannot be negative.")
    return rows[offset:][:limit]
