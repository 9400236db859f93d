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
from collections.abc import Callable, Collection, Iterable
from copy import copy
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import Connection, Engine

from ostend.arrays import Bools, Ints, find_sorted
from ostend.learning.contract import NO_CONCEPT
from ostend.learning.marks import Ruling
from ostend.storage.feedback import log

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
    excluded: dict[int, dict[int, int]] = field(default_factory=dict)  # image: {concept as given: entry}
    examples: dict[int, int] = field(default_factory=dict)  # image: concept as given
    splits: list[tuple[int, int, Ints]] = field(default_factory=list)  # parent, child, moved images
    mentioned: set[int] = field(default_factory=set)
    members: Ints = field(
        default_factory=lambda: np.empty((3, 0), np.int64)
    )  # image, concept as given, entry

    @classmethod
    def of(cls, standing: Iterable[log.Entry]) -> "Decisions":
        return cls().followed_by(standing)

    def followed_by(self, later: Iterable[log.Entry]) -> "Decisions":
        decisions = Decisions(*(copy(getattr(self, part.name)) for part in fields(self)[:-1]))
        placements: list[Ints] = []
        removals: list[tuple[int, set[int], int]] = []
        for entry in later:
            decisions.entries[entry.id] = entry
            for change in entry.body["changes"]:
                decisions._take(change)
                if members := change.get("members"):
                    placements.append(np.array(np.broadcast_arrays(members, change["concept"], entry.id)))
                if "excluded" in change:
                    removals += decisions._exclude(change["excluded"], change["concept"], entry.id)
        decisions.members = _without(_overlaid(self.members, placements), removals)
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
        result = self.follow_merges(np.asarray(concepts, np.int64))
        if not self.entries:
            return result
        find, known = _finder(np.asarray(images, np.int64)), set(modelled)
        # Until a fit has taken up a concept, the images that it was given stand in for the model.
        for parent, child, moved in self.splits:
            if child not in known:
                rows = find(moved)[0]
                result[rows[result[rows] == self.current(parent)]] = self.current(child)
        rows, at = find(self._examples[0])
        waiting = [concept not in known for concept in self._examples[2][at].tolist()]
        result[rows[waiting]] = self._examples[1][at[waiting]]
        rows, at = find(self._exclusions[0])
        for row, image in zip(rows.tolist(), self._exclusions[0][at].tolist(), strict=True):
            if self.is_excluded(image, int(result[row])):
                result[row] = NO_CONCEPT
        rows, at = find(self.members[0])
        result[rows] = self.follow_merges(self.members[1][at])
        return result

    def placed(self, images: Ints) -> Ints:
        """(2, n) the concept that a person put each image into, and the entry that did; 0 where none."""
        rows, at = _finder(images)(self.members[0])
        result = np.zeros((2, len(images)), np.int64)
        result[:, rows] = self.follow_merges(self.members[1][at]), self.members[2][at]
        return result

    def is_placed(self, images: Ints) -> Bools:
        result = np.zeros(len(images), bool)
        result[_finder(images)(self.members[0])[0]] = True
        return result

    def last_exclusions(self, images: Ints) -> Ints:
        """The last entry that took each image out of a concept; 0 where none did."""
        rows, at = _finder(images)(self._exclusions[0])
        result = np.zeros(len(images), np.int64)
        result[rows] = self._exclusions[1][at]
        return result

    def is_excluded(self, image: int, concept: int) -> bool:
        return concept in map(self.current, self.excluded.get(image, ()))

    def rulings(self) -> tuple[Ruling, ...]:
        ruled_out = {(image, self.current(c)) for image, concepts in self.excluded.items() for c in concepts}
        excluded = _columns(list(ruled_out), 2)
        excluded = excluded[:, self.placed(excluded[0])[0] != excluded[1]]
        examples = self._examples[:2, self.placed(self._examples[0])[1] == 0]
        examples = examples[:, np.array([tuple(pair) not in ruled_out for pair in examples.T.tolist()], bool)]
        members = self.members[0], self.follow_merges(self.members[1])
        sides = [_by_concept(*pairs) for pairs in (members, excluded, examples)]
        concepts, nothing = sorted(set().union(*sides)), np.empty(0, np.int64)
        return tuple(Ruling(concept, *(side.get(concept, nothing) for side in sides)) for concept in concepts)

    def follow_merges(self, concepts: Ints) -> Ints:
        """A new array."""
        if not self.merged:
            return concepts.copy()
        return concepts + self._steps.take(concepts, mode="clip")

    @cached_property
    def _steps(self) -> Ints:
        """From each concept's id to that of the one which holds it now. Neither end is a merged concept."""
        steps = np.zeros(max(self.merged) + 2, np.int64)
        steps[list(self.merged)] = [kept - concept for concept, kept in self.merged.items()]
        return steps

    @cached_property
    def _examples(self) -> Ints:
        """(3, n) image, concept, and concept as given, by image."""
        images, given = (np.fromiter(part, np.int64) for part in (self.examples, self.examples.values()))
        return np.array([images, self.follow_merges(given), given]).take(np.argsort(images), axis=1)

    @cached_property
    def _exclusions(self) -> Ints:
        return _columns([(image, max(entries.values())) for image, entries in self.excluded.items()], 2)

    def _take(self, change: dict[str, Any]) -> None:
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

    def _exclude(self, images: list[int], concept: int, entry: int) -> list[tuple[int, set[int], int]]:
        """Returns each image with the concepts that it leaves, and the entry."""
        # As merged by now: a later merge must not take an image out of the concept that it was put in.
        whole = self.current(concept)
        parts = {whole, *(part for part, kept in self.merged.items() if kept == whole)}
        for image in images:
            self.excluded[image] = self.excluded.get(image, {}) | {concept: entry}
        return [(image, parts, entry) for image in images]


def _overlaid(members: Ints, later: list[Ints]) -> Ints:
    """Each image's last placement, by image."""
    if not later:
        return members
    newest_first = np.hstack(later)[:, ::-1]
    new = newest_first.take(np.unique(newest_first[0], return_index=True)[1], axis=1)
    found, at = find_sorted(members[0], new[0])
    places = members[0].searchsorted(new[0][~found])
    members = np.array([np.insert(old, places, own[~found]) for old, own in zip(members, new, strict=True)])
    members[:, at + places.searchsorted(at, "right")] = new[:, found]
    return members


def _without(members: Ints, removals: list[tuple[int, set[int], int]]) -> Ints:
    gone = []
    for image, concepts, entry in removals:
        at = members[0].searchsorted(image)
        if at < members.shape[1] and members[0, at] == image and members[1, at] in concepts:
            gone += [at] * bool(members[2, at] <= entry)
    return np.ascontiguousarray(np.delete(members, gone, axis=1)) if gone else members


def _finder(images: Ints) -> Callable[[Ints], tuple[Ints, Ints]]:
    """For ascending ids: the rows of `images` that are among them, and where those are."""
    ascending = bool((images[:-1] < images[1:]).all())

    def find(known: Ints) -> tuple[Ints, Ints]:
        if ascending and len(known) < len(images):  # the shorter list is looked up in the longer
            found, rows = find_sorted(images, known)
            return rows, np.flatnonzero(found)
        found, at = find_sorted(known, images)
        return np.flatnonzero(found), at

    return find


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
    """Only what is new is read. Call it before a transaction appends, never after."""
    newest = log.last_entry(connection, (*KINDS, log.WITHDRAW, log.UNDO), until)
    read, decisions = _last_read.get(connection.engine) or (0, Decisions())
    if read != newest:
        standing = log.standing_ids(connection, KINDS, newest)
        if standing[: len(decisions.entries)] != list(decisions.entries):
            decisions = Decisions()
        if later := standing[len(decisions.entries) :]:
            decisions = decisions.followed_by(log.by_id(connection, later).values())
        _last_read[connection.engine] = newest, decisions
    return decisions


def read_rulings(connection: Connection, until: int | None = None) -> tuple[Ruling, ...]:
    return read_decisions(connection, until).rulings()
