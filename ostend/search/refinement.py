"""Ranks again after a searcher's own marks.

The crowd's concepts give a first guess of what the searcher wants. A Gaussian process then fits the
difference between that guess and the marks, so near a mark the mark wins.
"""

from dataclasses import dataclass, replace

import numpy as np

from ostend.arrays import Bools, Floats, Ints
from ostend.learning.contract import Description, Model, ranks_by_concepts
from ostend.search.index import Index
from ostend.search.ranking import Ranker, best, distances_from, ranker_for
from ostend.search.reading import Found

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
        wanted, seen = np.zeros((2, model.concept_count + 1), np.float32)
        np.add.at(wanted, marked.concepts[right], marked.memberships[right])
        np.add.at(seen, marked.concepts, marked.memberships)
        return cls(marked, right, wanted / (seen + 1))

    def guess(self, images: Description) -> Floats:
        """The chance that each image is wanted, going by its concepts alone."""
        guess: Floats = np.einsum("ij,ij->i", self.rates.take(images.concepts), images.memberships)
        return guess

    def centre(self) -> Floats:
        """The middle of the positives, pushed away from the negatives."""
        points, wrong = self.marked.points, ~self.right
        middle: Floats = points[self.right].mean(0)
        return middle + wrong.mean() / 2 * (middle - points[wrong].mean(0)) if wrong.any() else middle

    def rough_ranker(self, model: Model) -> Ranker:
        concepts = np.flatnonzero(self.rates)
        return ranker_for(
            model, Description(self.centre()[None], concepts[None], self.rates[concepts][None], np.zeros(1))
        )

    def scores(self, shortlist: Description, order: Ints) -> Floats:
        """`order` is that of the rough ranking."""
        # Far down the list the guess is taken to hold, or a page of positives would lift all alike.
        half = len(shortlist) // 2
        background = shortlist.points[
            order[half :: max(1, half // BACKGROUND)] if half >= BACKGROUND else order[:0]
        ]
        known = np.concatenate([self.marked.points, background])
        surprise = np.r_[self.right - self.guess(self.marked), np.zeros(len(background))]
        noise = np.r_[
            QUERY_NOISE, [MARK_NOISE] * (len(self.marked) - 1), [BACKGROUND_NOISE] * len(background)
        ]
        distances = _distances(known, shortlist.points)
        near = distances[len(known) + order[: SHORTLIST // 3], : self.right.sum()].ravel()
        near.partition(len(near) // 2)
        reach = near[len(near) // 2] or 1.0
        likeness = np.exp(distances / -reach)
        weights = np.linalg.solve(likeness[: len(known)] + np.diag(noise), surprise)
        return self.guess(shortlist) + likeness[len(known) :] @ weights.astype(np.float32)


def refine(index: Index, model: Model, wish: Wish, k: int, leave_out: Ints, exact: bool = False) -> Found:
    if not ranks_by_concepts(model):
        wish = replace(wish, rates=UNPROVEN * wish.rates)
    shortlist = index.shortlist(wish.rough_ranker(model), max(SHORTLIST, 2 * k), leave_out, exact)
    if shortlist is None:
        return Found.nothing()
    images, order = shortlist.images, shortlist.order
    scores = wish.scores(images.description, order)
    top = order[best(scores[order], np.arange(len(order), dtype=float), order, k)]
    return Found(images.ids[top], scores[top], images.description.concepts[top, 0], shortlist.rows_read)


def _distances(known: Floats, others: Floats) -> Floats:
    """From `known` and then `others`, to `known`."""
    # About one of them, so that the expanded square keeps its precision.
    centre, offsets = known[0], np.ascontiguousarray((known - known[0]).T)
    distances = np.concatenate([known @ offsets, others @ offsets])
    squares = distances_from(centre, [known, others])
    distances *= -2
    distances += squares[: len(known)] + 2 * (centre @ offsets)
    distances += squares[:, None]
    return np.sqrt(np.maximum(distances, 0, out=distances), out=distances)
