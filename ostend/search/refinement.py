"""Ranks again after a searcher's own marks.

The crowd's concepts give a first guess of what the searcher wants. A Gaussian process then fits the
difference between that guess and the marks, so near a mark the mark wins.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ostend.arrays import Bools, Floats, Ints
from ostend.learning.contract import Description, Model, ranks_by_concepts
from ostend.search.index import Index
from ostend.search.ranking import Ranker, best, distances_from, ranker_for
from ostend.search.reading import Found, Shortlist

SHORTLIST = 500
MOST_MARKS = 300  # the newest of each kind; the fit's cost is cubic in them
MARK_NOISE, QUERY_NOISE, BACKGROUND_NOISE = 0.3, 0.1, 1.0
BACKGROUND = 25
UNPROVEN = 0.3  # the weight of concepts that have not yet ranked better than plain neighbours


@dataclass(frozen=True)
class Wish:
    """What one search has shown of its searcher's mind."""

    marked: Description  # the query first
    right: Bools
    rates: Floats  # (concepts + 1,) the share of each concept that is wanted; the last is NO_CONCEPT's

    @classmethod
    def of(
        cls, model: Model, query: Description, positive: Description | None, negative: Description | None
    ) -> "Wish":
        marked = Description.join([side for side in (query, positive, negative) if side is not None])
        right = np.arange(len(marked)) <= (0 if positive is None else len(positive))
        count = model.concept_count + 1
        slots = marked.concepts.ravel() % count  # NO_CONCEPT comes last
        wanted, seen = (
            np.bincount(slots, shares.ravel(), count).astype(np.float32)
            for shares in (marked.memberships * right[:, None], marked.memberships)
        )
        return cls(marked, right, wanted / (seen + 1))

    def guess(self, images: Description) -> Floats:
        """The chance that each image is wanted, going by its concepts alone."""
        guess: Floats = np.einsum("ij,ij->i", self.rates.take(images.concepts), images.memberships)
        return guess

    @cached_property
    def centre(self) -> Floats:
        """The middle of the positives, pushed away from the negatives."""
        # As one weighted sum: the push is the gap between the two means, times half the negatives' share.
        right, count = int(self.right.sum()), len(self.right)
        weights = np.where(self.right, (3 * count - right) / right, -1) / (2 * count)
        first = self.marked.points[0]
        centre: Floats = first + weights.astype(np.float32) @ (self.marked.points - first)
        return centre

    def rough_ranker(self, model: Model) -> Ranker:
        concepts = np.flatnonzero(self.rates)
        return ranker_for(
            model, Description(self.centre[None], concepts[None], self.rates[concepts][None], np.zeros(1))
        )

    def scores(self, shortlist: Shortlist) -> Floats:
        """For each of its images, which were ranked from the `centre`."""
        images, order = shortlist.images.description, shortlist.order
        # Far down the list the guess is taken to hold, or a page of positives would lift all alike.
        half = len(order) // 2
        background = images.points[
            order[half :: max(1, half // BACKGROUND)] if half >= BACKGROUND else order[:0]
        ]
        known = np.concatenate([self.marked.points, background])
        surprise = np.concatenate([self.right - self.guess(self.marked), np.zeros(len(background))])
        noise = np.repeat(
            [QUERY_NOISE, MARK_NOISE, BACKGROUND_NOISE], [1, len(self.marked) - 1, len(background)]
        )
        distances = _distances(known, images.points, self.centre, shortlist.distances)
        near = distances[: self.right.sum()].take(len(known) + order[: SHORTLIST // 3], 1).ravel()
        near.partition(len(near) // 2)
        reach = near[len(near) // 2] or 1.0
        likeness = np.exp(np.multiply(distances, -1 / reach, out=distances), out=distances)
        weights = np.linalg.solve(likeness[:, : len(known)] + np.diag(noise), surprise)
        return self.guess(images) + weights.astype(np.float32) @ likeness[:, len(known) :]


def refine(index: Index, model: Model, wish: Wish, k: int, leave_out: Ints, exact: bool = False) -> Found:
    if not ranks_by_concepts(model):
        wish = replace(wish, rates=UNPROVEN * wish.rates)
    shortlist = index.shortlist(wish.rough_ranker(model), max(SHORTLIST, 2 * k), leave_out, exact)
    if shortlist is None:
        return Found.nothing()
    images, order = shortlist.images, shortlist.order
    scores = wish.scores(shortlist)
    top = order[best(scores[order], np.arange(len(order), dtype=float), order, k)]
    return Found(images.ids[top], scores[top], images.description.concepts[top, 0], shortlist.rows_read)


def _distances(known: Floats, others: Floats, centre: Floats, squares: Floats) -> Floats:
    """From `known`, to `known` and then `others`. The squared ones from `centre` to those are `squares`."""
    # About the centre, so that the expanded square keeps its precision.
    offsets, own = 2 * (centre - known), distances_from(centre, [known])
    distances = np.hstack([offsets @ known.T, offsets @ others.T])
    distances += (own - offsets @ centre)[:, None]
    distances += np.concatenate([own, squares])
    return np.sqrt(np.maximum(distances, 0, out=distances), out=distances)
