"""Lets a text query gain from the learned concepts.

Words lie apart from pictures in an encoder's space, so a model that was fitted to pictures cannot place
them. The plain ranking comes first, and the concepts of its best results then lift their other images.
"""

from dataclasses import replace

import numpy as np

from ostend.learning.contract import Description, Model
from ostend.search.ranking import Block, best
from ostend.search.reading import Found

VOTERS = 10
LIFT = 1.0  # for being surely in the sought concept, in units of the plain scores' range over the shortlist


def lifted(
    plain: Found,
    images: Block,
    model: Model,
    positive: Description | None,
    negative: Description | None,
    k: int,
) -> Found:
    """`images` describes those of `plain`, in their order, as `model` sees them."""
    plain_scores = plain.scores[np.isin(plain.ids, images.ids)]
    described = images.description
    votes = np.zeros(model.concept_count + 1, np.float32)
    for side, weight in (described[:VOTERS], 1), (positive, 2), (negative, -1):
        if side is not None:
            np.add.at(votes, side.concepts, weight * side.memberships)
    votes = np.maximum(votes, 0)
    # Squared shares: words that single out no concept, as "red" does, get little help and so no harm.
    sought = np.square(votes / max(votes.sum(), VOTERS))
    shared = np.einsum("ij,ij->i", sought.take(described.concepts), described.memberships)
    scores = plain_scores + LIFT * np.ptp(plain_scores) * shared
    top = best(scores, -plain_scores, images.ids, k)
    return replace(plain, ids=images.ids[top], scores=scores[top], concepts=described.concepts[top, 0])
