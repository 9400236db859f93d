"""Which of a new model's concepts are the ones that people already know."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from ostend.arrays import Ints, find_sorted
from ostend.learning.contract import NO_CONCEPT
from ostend.learning.marks import Ruling

Labels = tuple[Ints, Ints]  # image ids, ascending, and the concept of each


def inherit_ids(count: int, new: Labels, earlier: Labels | None, rulings: Sequence[Ruling]) -> Ints:
    """(count,) the stable id that each concept carries on, or NO_CONCEPT where it is a new one.

    `new` has the model's own numbers, `earlier` stable ids. A curated id goes where its images went. The
    others are matched one to one by shared images, so a split leaves the id with its larger part.
    """
    inherited = np.full(count, NO_CONCEPT)
    ruled = [ruling for ruling in rulings if len(ruling.members) + len(ruling.examples)]
    if ruled:
        holds = np.stack(
            [_spread(count, new, r.members) + _spread(count, new, r.examples) / 2 for r in ruled], 1
        )
        for concept, ruling in zip(*linear_sum_assignment(holds, maximize=True), strict=True):
            if holds[concept, ruling] > 0:
                inherited[concept] = ruled[ruling].concept
    if earlier is None:
        return inherited

    _, here, there = np.intersect1d(new[0], earlier[0], assume_unique=True, return_indices=True)
    placed = (new[1][here] != NO_CONCEPT) & (earlier[1][there] != NO_CONCEPT)
    known, before = np.unique(earlier[1][there][placed], return_inverse=True)
    shared = np.zeros((count, len(known)))
    np.add.at(shared, (new[1][here][placed], before), 1)
    smaller = np.minimum(shared.sum(1, keepdims=True), shared.sum(0, keepdims=True))
    shared[3 * shared < smaller] = 0
    shared[inherited != NO_CONCEPT] = 0
    shared[:, np.isin(known, [ruling.concept for ruling in ruled])] = 0
    for concept, old in zip(*linear_sum_assignment(shared, maximize=True), strict=True):
        if shared[concept, old]:
            inherited[concept] = known[old]
    return inherited


def _spread(count: int, labels: Labels, images: Ints) -> Ints:
    """(count,) how many of `images` each concept holds."""
    ids, concepts = labels
    held = concepts[find_sorted(ids, images)[1]]
    return np.bincount(held[held != NO_CONCEPT], minlength=count)
