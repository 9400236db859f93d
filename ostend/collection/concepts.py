"""Reading concepts: the list, their images, and counts by metadata."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from statistics import NormalDist

import numpy as np

from ostend.collection.base import key_list
from ostend.collection.entries import as_datetime
from ostend.collection.labelling import ConceptRef, Label, Labelled, Labelling, page
from ostend.errors import OstendError
from ostend.learning.contract import NO_CONCEPT
from ostend.storage import log
from ostend.storage.decisions import AUDIT
from ostend.storage.keys import keys_of
from ostend.storage.metadata import Value, find_field, values_of
from ostend.storage.versions import list_versions

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Audit:
    """A concept's precision, from a random sample of its images, with its 95% Wilson interval."""

    entry: int
    concept: int
    user: str
    time: datetime
    judged: int
    right: int
    precision: float
    low: float
    high: float

    @classmethod
    def of(cls, entry: log.Entry) -> "Audit":
        change = entry.body["changes"][0]
        right = len(change.get("members", ()))
        judged = right + len(change.get("excluded", ()))
        z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
        centre = (right + z * z / 2) / (judged + z * z)
        reach = z * math.sqrt(right * (judged - right) / judged + z * z / 4) / (judged + z * z)
        interval = max(centre - reach, 0), min(centre + reach, 1)
        when = as_datetime(entry.time)
        return cls(entry.id, change["concept"], entry.user, when, judged, right, right / judged, *interval)


@dataclass(frozen=True)
class Concept:
    id: int
    name: str | None
    size: int
    growth: int | None  # in images, since the model before the live one; None if there was none
    decided: int  # of its images, those that a person put there
    audit: Audit | None  # the latest
    typical: list[str]


@dataclass(frozen=True)
class Count:
    concept: int | None
    name: str | None
    value: Value | None
    images: int


class Concepts(Labelled):
    def concepts(self, typical: int = 0) -> list[Concept]:
        """Largest first, each with the keys of its `typical` most typical images."""
        labelling = self._labelling()
        listed = self._describe(labelling, labelling.known, typical)
        return sorted((c for c in listed if c.size or c.name), key=lambda c: (-c.size, c.id))

    def concept(self, concept: ConceptRef, typical: int = 0) -> Concept:
        labelling = self._labelling()
        return self._describe(labelling, [labelling.resolve(concept)], typical)[0]

    def concept_images(
        self, concept: ConceptRef, order: str = "typical", offset: int = 0, limit: int | None = None
    ) -> list[Label]:
        """Surest first; or for "borderline" the least sure first, and those that a person decided last."""
        if order not in ("typical", "borderline"):
            raise OstendError(f"order is 'typical' or 'borderline', not {order!r}.")
        labelling = self._labelling()
        rows = labelling.ranked(labelling.resolve(concept))
        if order == "borderline":
            rows = rows[::-1][np.argsort(labelling.decided[rows[::-1]], kind="stable")]
        return self._labels(labelling, page(rows, offset, limit))

    def labels(self, keys: str | Iterable[str]) -> list[Label]:
        labelling = self._labelling()
        with self.store.catalog.read() as connection:
            return labelling.labels(connection, labelling.rows_of(connection, key_list(keys)))

    def concept_counts(self, column: str, concept: ConceptRef | None = None) -> list[Count]:
        """Images by concept and by a metadata column, `folder` or `date`. Dates count by the day."""
        labelling = self._labelling()
        rows = slice(None) if concept is None else labelling.ranked(labelling.resolve(concept))
        ids, concepts = labelling.ids[rows].tolist(), labelling.concepts[rows].tolist()
        with self.store.catalog.read() as connection:
            values = values_of(connection, find_field(connection, column), None if concept is None else ids)
        counts = Counter(zip(concepts, (_group(values.get(image)) for image in ids), strict=True))
        ordered = sorted(counts, key=lambda pair: (pair[0] == NO_CONCEPT, pair[0], pair[1] is None, pair[1]))
        names = labelling.decisions.names
        return [
            Count(None if c == NO_CONCEPT else c, names.get(c), value, counts[c, value])
            for c, value in ordered
        ]

    def _describe(self, labelling: Labelling, concepts: Iterable[int], typical: int) -> list[Concept]:
        decisions = labelling.decisions
        rows = {concept: labelling.ranked(concept) for concept in concepts}
        first = {concept: labelling.ids[page(own, 0, typical)].tolist() for concept, own in rows.items()}
        audits = [Audit.of(e) for e in decisions.entries.values() if e.kind == AUDIT and _is_whole(e)]
        latest = {decisions.current(audit.concept): audit for audit in audits}
        before = self._earlier_sizes(labelling)
        with self.store.catalog.read() as connection:
            keys = keys_of(connection, [image for images in first.values() for image in images])
        return [
            Concept(
                concept,
                decisions.names.get(concept),
                len(own),
                None if before is None else len(own) - before[concept],
                int(labelling.decided[own].sum()),
                latest.get(concept),
                [keys[image] for image in first[concept]],
            )
            for concept, own in rows.items()
        ]

    def _earlier_sizes(self, labelling: Labelling) -> Counter[int] | None:
        live = labelling.view.version
        with self.store.catalog.read() as connection:
            recent = list_versions(connection, 20) if live else []
        earlier = next((version for version in recent if live and version.id < live.id), None)
        if earlier is None:
            return None
        sizes: Counter[int] = Counter()
        for concept, size in zip(earlier.concepts, earlier.sizes, strict=True):
            sizes[labelling.decisions.current(concept)] += size
        return sizes


def _is_whole(audit: log.Entry) -> bool:
    """An imported log may have had to leave out some of an audit's sample."""
    change = audit.body["changes"][0]
    return "lacking" not in audit.body and bool(change.get("members") or change.get("excluded"))


def _group(value: Value | None) -> Value | None:
    return value.date().isoformat() if isinstance(value, datetime) else value
