"""Each image's concept as people see it: the model's word, with curators' decisions laid over it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from ostend.arrays import Bools, Floats, Ints, find_sorted
from ostend.collection.base import Part
from ostend.collection.entries import whole_number
from ostend.collection.opinions import Opinions
from ostend.errors import OstendError, some_of
from ostend.learning.contract import NO_CONCEPT, OUTLIER
from ostend.storage.feedback import decisions as kinds
from ostend.storage.feedback.decisions import Decisions, name_key, read_decisions
from ostend.storage.feedback.tallies import read_tally
from ostend.storage.library.images import keys_in_order
from ostend.storage.library.keys import image_ids

if TYPE_CHECKING:
    from ostend.collection.view import View

RULED, ACCEPTED, IMPORTED, INFERRED, PREDICTED = "ruled", "accepted", "imported", "inferred", "predicted"
ORIGINS = {kinds.RULE: RULED, kinds.AUDIT: RULED, kinds.LABELS: IMPORTED}  # the other kinds accept in bulk
DESCRIBED_AT_ONCE = 10_000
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


@dataclass(frozen=True)
class LabelColumns:
    """Many labels, with a list for each of `Label`'s fields."""

    image: list[int]
    key: list[str]
    concept: list[int | None]
    name: list[str | None]
    probability: list[float | None]
    origin: list[str | None]
    who: list[str | None]
    when: NDArray[np.datetime64]  # in UTC
    outlier: list[bool]
    model: list[int | None]

    def __iter__(self) -> Iterator[Label]:
        when = [naive and naive.replace(tzinfo=UTC) for naive in self.when.tolist()]
        return map(Label, *(vars(self) | {"when": when}).values())


def decisions_of(view: "View", connection: Connection) -> Decisions:
    if "decisions" not in view.memo:
        view.memo["decisions"] = read_decisions(connection, view.decisions_until)
    found: Decisions = view.memo["decisions"]
    return found


class Labelling:
    """Holds for one generation. Its arrays have a row for each image, by ascending id."""

    def __init__(self, view: "View", decisions: Decisions, earlier: "Labelling | None") -> None:
        self.view, self.decisions = view, decisions
        self.modelled = list(view.version.concepts) if view.version else []
        self.ids, self.outlierness = view.labels.ids, view.labels.outlierness
        self.concepts = decisions.apply(self.ids, view.labels.concepts, self.modelled)
        self.decided: Bools = decisions.is_placed(self.ids)
        self._ranked: dict[int, Ints] = {}
        self._typical: tuple[int, dict[int, Ints]] = 0, {}
        self._opinions: dict[bool, Opinions] = {}
        self._sums: dict[tuple[int, ...], tuple[Ints, Floats]] = {}
        if earlier and earlier.view.labels is view.labels:
            self._sums = {parts: known for parts in self._merges if (known := earlier._sums.get(parts))}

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

    def opinions(self, connection: Connection, until: int | None = None) -> Opinions:
        tally, kept = read_tally(connection, until), self._opinions.get(until is None)
        if kept is None or kept.tally is not tally:
            kept = self._opinions[until is None] = Opinions(tally, self._by_id)
        return kept

    @cached_property
    def sizes(self) -> tuple[Ints, Ints]:
        """By concept, its images and those of them that a person decided."""
        span = max(self.known, default=0) + 2
        counts = (
            np.bincount(own + 1, minlength=span)[1:] for own in (self.concepts, self.concepts[self.decided])
        )
        return next(counts), next(counts)

    def ranked(self, concept: int) -> Ints:
        """The rows of its images, surest first."""
        if concept not in self._ranked:
            rows = np.flatnonzero(self.concepts == concept)
            self._ranked[concept] = rows[np.argsort(self._doubts(rows), kind="stable")]
        return self._ranked[concept]

    def typical(self, count: int) -> dict[int, Ints]:
        """The first `count` of every concept's `ranked` rows."""
        kept = self._typical
        if kept[0] != count:
            rows, doubts = self._contenders(count)
            rows = rows[np.lexsort((doubts, self.concepts[rows]))]
            concepts, starts = np.unique(self.concepts[rows], return_index=True)
            firsts = (own[:count] for own in np.split(rows, starts)[1:])
            kept = self._typical = count, dict(zip(concepts.tolist(), firsts, strict=True))
        return kept[1]

    def _contenders(self, count: int) -> tuple[Ints, Ints]:
        """A few rows, with their doubts, among which are each concept's first `count`.

        Each concept is dealt into `count` lots. The worst of the lots' best has that many at or before it.
        """
        doubts, rows = self._doubts(slice(None)), np.arange(len(self.ids))
        filled = np.r_[False, self.sizes[0] > 0]
        if count * (filled.sum() + 1) < len(rows):
            numbers = (np.cumsum(filled) * filled)[self.concepts + 1]
            best = np.full((filled.sum() + 1, count), np.iinfo(np.int64).max)
            lots = np.random.default_rng(0).integers(count, size=len(rows), dtype=np.int32)
            np.minimum.at(best.ravel(), numbers * count + lots, doubts)
            rows = np.flatnonzero(doubts <= best.max(1)[numbers])
        return rows, doubts[rows]

    def labels(self, connection: Connection, rows: Ints) -> LabelColumns:
        ids, concepts, decided = self.ids[rows], self.concepts[rows], self.decided[rows]
        unchanged = concepts == self.decisions.follow_merges(self.view.labels.concepts[rows])
        has_one = concepts != NO_CONCEPT
        sure = np.where(decided, 1, self._probabilities(rows).astype(float).round(6))
        listed = np.where(has_one, concepts, None).tolist()  # type: ignore[call-overload]
        return LabelColumns(
            ids.tolist(),
            keys_in_order(connection, ids),
            listed,
            list(map(self.decisions.names.get, listed)),
            np.where(has_one & (decided | unchanged), sure, None).tolist(),  # type: ignore[call-overload]
            *self._origins(connection, ids, has_one, has_one & unchanged & ~decided),
            (self.outlierness[rows] >= OUTLIER).tolist(),
            [self.view.version.id if self.view.version else None] * len(ids),
        )

    def _origins(
        self, connection: Connection, ids: Ints, has_one: Bools, by_model: Bools
    ) -> tuple[list[str | None], list[str | None], NDArray[np.datetime64]]:
        origins, who = np.full((2, len(ids)), None)
        origins[has_one | bool(self.modelled)] = PREDICTED
        times = np.full(len(ids), np.nan)
        if self.view.version and by_model.any():
            support = self.opinions(connection, self.view.version.basis.seen).support(ids[by_model])
            found, at = find_sorted(support.images, ids)
            origins[found], times[found] = INFERRED, support.times[at]
            who[found] = np.array(support.who, object)[at]
        entries = np.where(has_one, self.decisions.placed(ids)[1], self.decisions.last_exclusions(ids))
        numbers, at = np.unique(entries[entries > 0], return_inverse=True)
        said = [self.decisions.entries[number] for number in numbers.tolist()]
        origins[entries > 0] = np.array([ORIGINS.get(entry.kind, ACCEPTED) for entry in said], object)[at]
        who[entries > 0] = np.array([entry.user for entry in said], object)[at]
        times[entries > 0] = np.array([entry.time for entry in said])[at]
        fraction, seconds = np.modf(times)  # rounded as `datetime` rounds
        return origins.tolist(), who.tolist(), (seconds * 1e6 + (fraction * 1e6).round()).astype("M8[us]")

    def _probabilities(self, rows: Ints | slice) -> Floats:
        """The model's. Concepts merged since its fit add up."""
        labels = self.view.labels
        probabilities, predicted = labels.probabilities[rows], labels.concepts[rows]
        if not self._merges:
            return probabilities
        probabilities, ids = probabilities.copy(), self.ids[rows]
        numbers = np.zeros(max(self.modelled) + 2, np.int32)  # NO_CONCEPT finds the last
        for number, parts in enumerate(self._merges, 1):
            numbers[list(parts)] = number
        chosen = np.flatnonzero(numbers[predicted])
        chosen = chosen[np.argsort(numbers[predicted[chosen]], kind="stable")]
        merges, starts = np.unique(numbers[predicted[chosen]], return_index=True)
        for number, own in zip(merges.tolist(), np.split(chosen, starts)[1:], strict=True):
            members, sums = self._summed(self._merges[number - 1])
            probabilities[own] = sums[members.searchsorted(ids[own])]
        return probabilities

    @cached_property
    def _merges(self) -> list[tuple[int, ...]]:
        """The model's concepts that curators have made one."""
        parts = defaultdict(list)
        for concept in self.modelled:
            parts[self.decisions.current(concept)].append(concept)
        return [tuple(own) for own in parts.values() if len(own) > 1]

    def _summed(self, parts: tuple[int, ...]) -> tuple[Ints, Floats]:
        """The images that the model puts into one of these concepts, with their probability of any."""
        if (known := self._sums.get(parts)) is None:
            ids, sums = self.ids[np.isin(self.view.labels.concepts, parts)], []
            for at in range(0, len(ids), DESCRIBED_AT_ONCE):
                if block := self.view.describe_images(ids[at : at + DESCRIBED_AT_ONCE]):
                    within = np.isin(self.view.stable_ids(block.description.concepts), parts)
                    sums.append((block.description.memberships * within).sum(1))
            known = self._sums[parts] = ids, np.minimum(np.concatenate(sums), 1)
        return known

    def _doubts(self, rows: Ints | slice) -> Ints:
        """One number to sort by: how sure, and then how strange."""
        # Rounded, since among the many that are all but certain, the least strange are the typical ones.
        sure = np.where(self.decided[rows], 100, np.rint(100 * self._probabilities(rows))).astype(np.int64)
        bits = self.outlierness[rows].astype(np.float32, copy=False).view(np.int32)
        return (bits ^ ((bits >> 31) & 0x7FFFFFFF)) - (sure << 32)  # such bits sort as their floats do

    @cached_property
    def _by_id(self) -> Ints:
        concepts = np.full(self.ids[-1:].sum() + 2, NO_CONCEPT, np.int32)
        concepts[self.ids] = self.concepts
        return concepts


class Labelled(Part):
    """The base of the parts that read concepts."""

    _latest: Labelling | None = None

    def _labelling(self, version: int | str | None = None) -> Labelling:
        view = self.view(version)
        if "labelling" not in view.memo:
            with self.store.catalog.read() as connection:
                decisions = decisions_of(view, connection)
            view.memo["labelling"] = self._latest = Labelling(view, decisions, self._latest)
        found: Labelling = view.memo["labelling"]
        return found

    def _labels(self, labelling: Labelling, rows: Ints) -> list[Label]:
        with self.store.catalog.read() as connection:
            return list(labelling.labels(connection, rows))
