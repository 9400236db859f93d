"""Reading concepts: the list, their images, and counts by metadata."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from statistics import NormalDist

import numpy as np
from sqlalchemy import select

from ostend.collection.base import key_list
from ostend.collection.entries import as_datetime, page, whole_number
from ostend.collection.labelling import ConceptRef, Label, Labelled, Labelling
from ostend.errors import OstendError
from ostend.learning.contract import NO_CONCEPT
from ostend.readers.metadata import DATE
from ostend.storage.feedback import log
from ostend.storage.feedback.decisions import AUDIT
from ostend.storage.library.images import keys_in_order
from ostend.storage.schema.models import versions
from ostend.storage.tables.metadata import Value, coded, find_field

CONFIDENCE = 0.95
DAY = 86_400  # seconds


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
            return list(labelling.labels(connection, labelling.rows_of(connection, key_list(keys))))

    def concept_counts(self, column: str, concept: ConceptRef | None = None) -> list[Count]:
        """Images by concept and by a metadata column, `folder` or `date`. Dates count by the day."""
        labelling = self._labelling()
        rows = slice(None) if concept is None else labelling.ranked(labelling.resolve(concept))
        with self.store.catalog.read() as connection:
            field = find_field(connection, column)
            stored, codes = coded(connection, field, labelling.ids[rows])
        own = np.array(stored) // DAY * DAY if field.kind == DATE else np.array(stored, object)
        distinct, places = np.unique(own, return_inverse=True)
        values = [_group(field.value(one)) for one in distinct.tolist()]
        order = sorted(range(len(values)), key=values.__getitem__)
        groups = [*map(values.__getitem__, order), None]
        codes = np.append(np.argsort(order)[places], len(values))[codes]
        pairs, counts = np.unique(labelling.concepts[rows] * len(groups) + codes, return_counts=True)
        last = np.argsort(pairs < 0, kind="stable")  # are the images without a concept
        concepts, codes = np.divmod(pairs[last], len(groups))
        names = labelling.decisions.names
        return [
            Count(None if c == NO_CONCEPT else c, names.get(c), groups[code], count)
            for c, code, count in zip(concepts.tolist(), codes.tolist(), counts[last].tolist(), strict=True)
        ]

    def _describe(self, labelling: Labelling, concepts: Collection[int], typical: int) -> list[Concept]:
        decisions, (sizes, decided), nothing = labelling.decisions, labelling.sizes, np.empty(0, int)
        if whole_number(typical, "typical") < 0:
            raise OstendError("typical cannot be negative.")
        if not typical:
            first = {}
        elif len(concepts) == 1:
            first = {concept: labelling.ranked(concept)[:typical] for concept in concepts}
        else:
            first = labelling.typical(typical)
        rows = [first.get(concept, nothing) for concept in concepts]
        audits = [Audit.of(e) for e in decisions.entries.values() if e.kind == AUDIT and _is_whole(e)]
        latest = {decisions.current(audit.concept): audit for audit in audits}
        before = self._earlier_sizes(labelling)
        with self.store.catalog.read() as connection:
            keys = iter(keys_in_order(connection, labelling.ids[np.concatenate([nothing, *rows])]))
        return [
            Concept(
                concept,
                decisions.names.get(concept),
                int(sizes[concept]),
                None if before is None else int(sizes[concept]) - before[concept],
                int(decided[concept]),
                latest.get(concept),
                list(islice(keys, len(own))),
            )
            for concept, own in zip(concepts, rows, strict=True)
        ]

    def _earlier_sizes(self, labelling: Labelling) -> Counter[int] | None:
        live = labelling.view.version
        older = select(versions.c.concepts, versions.c.sizes).where(versions.c.id < (live.id if live else 0))
        with self.store.catalog.read() as connection:
            earlier = connection.execute(older.order_by(versions.c.id.desc()).limit(1)).first()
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


def _group(value: Value) -> Value:
    return value.date().isoformat() if isinstance(value, datetime) else value
