"""Picks the images whose marks would teach most.

A ranking shows only what the model believes already. Two kinds of answer tell it more: whether an image
that it is unsure of belongs to a concept, and whether a concept nearby is the same one.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ostend.arrays import Bools, Floats, Ints
from ostend.learning.contract import NO_CONCEPT, Description, Model
from ostend.search.index import Index
from ostend.search.ranking import Block, squared_distances
from ostend.search.refinement import Wish

NEARBY = 400
UNCONFIRMED = 0.3
ENVOY_SHARE = 4
WORTH = 0.2


@dataclass(frozen=True)
class Asked:
    images: Block
    chances: Floats  # that the answer is "right"


@dataclass(frozen=True)
class Coverage:
    """By image id."""

    right: Ints  # how often it was marked right
    resting: Bools  # not to be asked about now, as when its last answer has not been learned yet


def for_collection(
    index: Index, model: Model, coverage: Coverage, k: int, seed: int
) -> tuple[int, Asked] | None:
    """A sure image of the concept that has most to gain, and the images to compare with it."""
    rng = np.random.default_rng(seed)
    parts = [(b.ids, b.description.concepts[:, 0], b.description.memberships[:, 0]) for b in index.blocks()]
    ids, concepts, sureness = map(np.concatenate, zip(*parts, strict=True))
    confirmed = coverage.right[ids]
    gain = (1 - sureness + UNCONFIRMED / (1 + confirmed) ** 2) * ~coverage.resting[ids]
    if not gain.any():
        return None
    drawn = rng.choice(len(ids), p=gain**2 / (gain**2).sum())
    query = drawn
    if concepts[drawn] != NO_CONCEPT:
        standing = (concepts == concepts[drawn]) * sureness * (1 + np.minimum(confirmed, 3))
        query = rng.choice(np.flatnonzero(standing >= 0.95 * standing.max()))
    anchor = index.lookup(ids[[query]])
    assert anchor
    leave_out = np.r_[ids[query], ids[coverage.resting[ids]]]
    wish = Wish.of(model, anchor.description, None, None)
    own = np.flatnonzero(
        (concepts == concepts[drawn]) & (concepts != NO_CONCEPT) & (gain > 0) & (ids != ids[query])
    )
    own = own[np.argsort(-gain[own], kind="stable")[: k - k // ENVOY_SHARE]]
    own = own[gain[own] >= WORTH * gain[drawn]]
    parts = []
    if members := index.lookup(ids[own]):
        parts.append(Asked(members, members.description.memberships[:, 0]))
    if len(own) < k and (others := for_search(index, wish, k - len(own), np.r_[leave_out, ids[own]])):
        parts.append(others)
    if not parts:
        return None
    return int(ids[query]), Asked(
        Block.join([p.images for p in parts]), np.concatenate([p.chances for p in parts])
    )


def for_search(index: Index, wish: Wish, k: int, leave_out: Ints) -> Asked | None:
    """In turn, the image nearby that is most in doubt and the surest one of the next nearest concept."""
    centre = wish.centre()

    def by_distance(images: Description) -> tuple[Floats, Floats]:
        distances = squared_distances(centre, images.points)
        return -distances, distances

    nearby = index.lookup(index.search(by_distance, max(NEARBY, 2 * k), leave_out).ids)
    if nearby is None:
        return None
    images = nearby.description
    chances = wish.guess(images) / max(wish.rates.max(), 1e-6)
    likeliest = images.concepts[:, 0]
    others = [
        c
        for c in dict.fromkeys(likeliest.tolist())
        if c != NO_CONCEPT and 2 * wish.rates[c] < wish.rates.max()
    ]
    envoys = [np.argmax((likeliest == concept) * images.memberships[:, 0].round(1)) for concept in others]
    if not wish.rates.any():  # no concepts yet: the marks alone say where the border lies
        chances = np.clip(wish.scores(images), 0, 1)
    doubtful = np.argsort(np.abs(chances - 0.5), kind="stable")
    chosen = _in_turn(envoys, doubtful[:k].tolist())[:k]
    return Asked(nearby[chosen], chances[chosen])


def _in_turn(*lists: Iterable[int]) -> Ints:
    ranked = sorted(
        (rank, turn, int(row)) for turn, rows in enumerate(lists) for rank, row in enumerate(rows)
    )
    return np.array(list(dict.fromkeys(row for _, _, row in ranked)), int)
