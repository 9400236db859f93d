"""Curators' decisions: log entries that name concepts and put images into them.

Every kind has the same body, `{"changes": [...]}`, so that one entry, and so one undo, can touch many
concepts. A change holds `concept`, its stable id, and any of:

    name      its new name, or null for none
    merged    concepts that become part of it
    members   images that are in it
    excluded  images that are not
    examples  its typical images, by which a later fit finds it again
    parent    the concept that it was split from, and `moved`, the images that went with it
"""

import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import Connection, Engine

from ostend.arrays import Ints, find_sorted
from ostend.learning.contract import NO_CONCEPT
from ostend.learning.marks import Ruling
from ostend.storage import log

KINDS = "name", "merge", "split", "accept", "create", "rule", "audit", "labels"
NAME, MERGE, SPLIT, ACCEPT, CREATE, RULE, AUDIT, LABELS = KINDS
IMAGE_LISTS = "members", "excluded", "examples", "moved"


def name_key(name: str) -> str:
    """Names that differ only in letter case or spacing are one name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass
class Decisions:
    """All decisions that stand, the later over the earlier. Not changed once it is read."""

    entries: dict[int, log.Entry] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    merged: dict[int, int] = field(default_factory=dict)  # into the concept that holds it now
    placements: list[Ints] = field(default_factory=list)  # (3, n) each: image, concept as given, entry
    removals: list[tuple[int, set[int], int]] = field(default_factory=list)  # image, from concepts, entry
    excluded: dict[int, dict[int, int]] = field(default_factory=dict)  # image: {concept as given: entry}
    examples: dict[int, int] = field(default_factory=dict)  # image: concept as given
    splits: list[tuple[int, int, Ints]] = field(default_factory=list)  # parent, child, moved images
    mentioned: set[int] = field(default_factory=set)

    @classmethod
    def of(cls, standing: Iterable[log.Entry]) -> "Decisions":
        decisions = cls()
        for entry in standing:
            decisions.entries[entry.id] = entry
            for change in entry.body["changes"]:
                decisions._take(change, entry.id)
        return decisions

    @cached_property
    def by_name(self) -> dict[str, list[int]]:
        """By `name_key`. Only an undo can leave two concepts with one name."""
        found: dict[str, list[int]] = {}
        for concept, name in self.names.items():
            found.setdefault(name_key(name), []).append(concept)
        return found

    def current(self, concept: int) -> int:
        return self.merged.get(concept, concept)

    @property
    def concepts(self) -> set[int]:
        return {self.current(concept) for concept in self.mentioned}

    def apply(self, images: Ints, concepts: Ints, modelled: Collection[int] = ()) -> Ints:
        """The concepts of `images` once people have had their say.

        `concepts` are the stable ids that a model gives them, and `modelled` all that it knows.
        """
        images, result = np.asarray(images, np.int64), self.follow_merges(np.asarray(concepts, np.int64))
        if not self.entries:
            return result
        # Until a fit has taken up a concept, the images that it was given stand in for the model.
        for parent, child, moved in self.splits:
            if child not in modelled:
                result[(result == self.current(parent)) & find_sorted(moved, images)[0]] = self.current(child)
        found, at = find_sorted(self._examples[0], images)
        waiting = ~np.isin(self._examples[2][at], list(modelled))
        result[np.flatnonzero(found)[waiting]] = self._examples[1][at[waiting]]
        for row in np.flatnonzero(find_sorted(self._excluded_images, images)[0]):
            if self.is_excluded(images[row], result[row]):
                result[row] = NO_CONCEPT
        placed, entries = self.placed(images)
        return np.where(entries > 0, placed, result)

    def placed(self, images: Ints) -> Ints:
        """(2, n) the concept that a person put each image into, and the entry that did; 0 where none."""
        found, at = find_sorted(self._members[0], images)
        result = np.zeros((2, len(images)), np.int64)
        result[:, found] = self._members[1:, at]
        return result

    def is_excluded(self, image: int, concept: int) -> bool:
        return concept in map(self.current, self.excluded.get(image, ()))

    def rulings(self) -> tuple[Ruling, ...]:
        ruled_out = {(image, self.current(c)) for image, concepts in self.excluded.items() for c in concepts}
        excluded = _columns(list(ruled_out), 2)
        excluded = excluded[:, self.placed(excluded[0])[0] != excluded[1]]
        examples = self._examples[:2, self.placed(self._examples[0])[1] == 0]
        examples = examples[:, np.array([tuple(pair) not in ruled_out for pair in examples.T.tolist()], bool)]
        sides = [_by_concept(*pairs) for pairs in (self._members[:2], excluded, examples)]
        concepts, nothing = sorted(set().union(*sides)), np.empty(0, np.int64)
        return tuple(Ruling(concept, *(side.get(concept, nothing) for side in sides)) for concept in concepts)

    def follow_merges(self, concepts: Ints) -> Ints:
        result = concepts.copy()
        found, at = find_sorted(self._merged[0], concepts)
        result[found] = self._merged[1][at]
        return result

    @cached_property
    def _merged(self) -> Ints:
        return _columns(list(self.merged.items()), 2)

    @cached_property
    def _members(self) -> Ints:
        """(3, n) image, concept and entry, by image."""
        newest_first = np.hstack([np.empty((3, 0), np.int64), *self.placements])[:, ::-1]
        members = newest_first.take(np.unique(newest_first[0], return_index=True)[1], axis=1)
        stands = np.ones(members.shape[1], bool)
        for image, concepts, entry in self.removals:
            at = members[0].searchsorted(image)
            if at < len(stands) and members[0, at] == image and members[1, at] in concepts:
                stands[at] &= members[2, at] > entry
        members[1] = self.follow_merges(members[1])
        return np.ascontiguousarray(members[:, stands])

    @cached_property
    def _examples(self) -> Ints:
        return _columns([(image, self.current(c), c) for image, c in self.examples.items()], 3)

    @cached_property
    def _excluded_images(self) -> Ints:
        return np.array(sorted(self.excluded), np.int64)

    def _take(self, change: dict[str, Any], entry: int) -> None:
        concept = change["concept"]
        self.mentioned.add(concept)
        for other in map(self.current, change.get("merged", ())):
            kept = self.current(concept)
            if other != kept:
                self.merged = {old: kept if new == other else new for old, new in self.merged.items()}
                self.merged[other] = kept
                if name := self.names.pop(other, None):
                    self.names.setdefault(kept, name)
        if change.get("name"):
            self.names[self.current(concept)] = change["name"]
        elif "name" in change:
            self.names.pop(self.current(concept), None)
        if "parent" in change:
            moved = change.get("moved", ())
            self.splits.append((change["parent"], concept, np.array(sorted(moved), np.int64)))
            for image in moved:
                self.examples.pop(image, None)
        self.examples |= dict.fromkeys(change.get("examples", ()), concept)
        if members := change.get("members"):
            self.placements.append(np.array(np.broadcast_arrays(members, concept, entry), np.int64))
        if excluded := change.get("excluded"):
            # As merged by now: a later merge must not take an image out of the concept that it was put in.
            whole = self.current(concept)
            parts = {whole, *(part for part, kept in self.merged.items() if kept == whole)}
            for image in excluded:
                self.excluded.setdefault(image, {})[concept] = entry
                self.removals.append((image, parts, entry))


def _by_concept(images: Ints, concepts: Ints) -> dict[int, Ints]:
    order = np.argsort(concepts, kind="stable")
    found, starts = np.unique(concepts[order], return_index=True)
    return dict(zip(found.tolist(), np.split(images[order], starts)[1:], strict=True))


def _columns(rows: list[Any], width: int) -> Ints:
    """(width, n), sorted by the first of them."""
    table = np.array(rows, np.int64).reshape(-1, width)
    return np.ascontiguousarray(table[np.argsort(table[:, 0])].T)


_last_read: WeakKeyDictionary[Engine, tuple[int, Decisions]] = WeakKeyDictionary()


def read_decisions(connection: Connection, until: int | None = None) -> Decisions:
    """Read anew only if the log has more to say. Call it before a transaction appends, never after."""
    newest = log.last_entry(connection, (*KINDS, log.WITHDRAW, log.UNDO), until)
    known = _last_read.get(connection.engine)
    if known is None or known[0] != newest:
        known = _last_read[connection.engine] = newest, Decisions.of(log.standing(connection, KINDS, newest))
    return known[1]


def read_rulings(connection: Connection, until: int | None = None) -> tuple[Ruling, ...]:
    return read_decisions(connection, until).rulings()
