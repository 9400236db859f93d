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
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy import Connection

from ostend.arrays import Bools, Ints
from ostend.learning.contract import NO_CONCEPT
from ostend.learning.marks import Ruling
from ostend.storage import log

KINDS = "name", "merge", "split", "accept", "create", "rule", "audit", "labels"
NAME, MERGE, SPLIT, ACCEPT, CREATE, RULE, AUDIT, LABELS = KINDS
IMAGE_LISTS = "members", "excluded", "examples", "moved"


def name_key(name: str) -> str:
    """Names that differ only in letter case or spacing are one name."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def locate(sorted_ids: Ints, wanted: Ints) -> tuple[Bools, Ints]:
    """Which of `wanted` are among `sorted_ids`, and where those are."""
    at = np.searchsorted(sorted_ids, wanted)
    found = at < len(sorted_ids)
    found[found] = sorted_ids[at[found]] == wanted[found]
    return found, at[found]


@dataclass
class Decisions:
    """All decisions that stand, the later over the earlier. Not changed once it is read."""

    entries: dict[int, log.Entry] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    merged: dict[int, int] = field(default_factory=dict)  # into the concept that holds it now
    members: dict[int, tuple[int, int]] = field(default_factory=dict)  # image: concept as given, entry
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
                result[(result == self.current(parent)) & locate(moved, images)[0]] = self.current(child)
        found, at = locate(self._examples[0], images)
        waiting = ~np.isin(self._examples[2][at], list(modelled))
        result[np.flatnonzero(found)[waiting]] = self._examples[1][at[waiting]]
        for row in np.flatnonzero(locate(self._excluded_images, images)[0]):
            if result[row] in map(self.current, self.excluded[int(images[row])]):
                result[row] = NO_CONCEPT
        found, at = locate(self._members[0], images)
        result[found] = self._members[1][at]
        return result

    def deciding_entries(self, images: Ints) -> Ints:
        """For each image the entry that put it into its concept, or 0."""
        found, at = locate(self._members[0], images)
        result = np.zeros(len(images), np.int64)
        result[found] = self._members[2][at]
        return result

    def rulings(self) -> tuple[Ruling, ...]:
        lists: dict[int, tuple[list[int], ...]] = defaultdict(lambda: ([], [], []))
        for image, (concept, _) in self.members.items():
            lists[self.current(concept)][0].append(image)
        for image, concepts in self.excluded.items():
            for concept in set(map(self.current, concepts)):
                if not self.is_member(image, concept):
                    lists[concept][1].append(image)
        for image, concept in self._examples[:2].T.tolist():
            if image not in self.members and concept not in map(self.current, self.excluded.get(image, ())):
                lists[concept][2].append(image)
        return tuple(
            Ruling(concept, *(np.array(sorted(images), np.int64) for images in lists[concept]))
            for concept in sorted(lists)
        )

    def is_member(self, image: int, concept: int) -> bool:
        return image in self.members and self.current(self.members[image][0]) == concept

    def follow_merges(self, concepts: Ints) -> Ints:
        result = concepts.copy()
        found, at = locate(self._merged[0], concepts)
        result[found] = self._merged[1][at]
        return result

    @cached_property
    def _merged(self) -> Ints:
        return _columns(list(self.merged.items()), 2)

    @cached_property
    def _members(self) -> Ints:
        return _columns([(image, self.current(c), entry) for image, (c, entry) in self.members.items()], 3)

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
        self.members |= dict.fromkeys(change.get("members", ()), (concept, entry))
        for image in change.get("excluded", ()):
            self.excluded.setdefault(image, {})[concept] = entry
            if self.is_member(image, self.current(concept)):
                del self.members[image]


def _columns(rows: list[Any], width: int) -> Ints:
    """(width, n), sorted by the first of them."""
    table = np.array(rows, np.int64).reshape(-1, width)
    return np.ascontiguousarray(table[np.argsort(table[:, 0])].T)


def read_decisions(connection: Connection, until: int | None = None) -> Decisions:
    return Decisions.of(log.standing(connection, KINDS, until))


def read_rulings(connection: Connection, until: int | None = None) -> tuple[Ruling, ...]:
    return read_decisions(connection, until).rulings()
