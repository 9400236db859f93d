"""Picks the images whose marks would teach most.

A ranking shows only what the model believes already. Two kinds of answer tell it more: whether an image
that it is unsure of belongs to a concept, and whether a concept nearby is the same one.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ostend.arrays import Bools, Floats, Ints
from ostend.learning.contract import NO_CONCEPT, Model
from ostend.learning.plain import PlainNeighbours
from ostend.search.index import Index
from ostend.search.ranking import Block, Ranker
from ostend.search.refinement import Wish

NEARBY = 400
UNCONFIRMED = 0.15  # the doubt that is added for an image that nobody has marked right
WORTH = 0.2  # of the drawn image's gain: below it, one of the concept's own is not asked about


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
    """A sure image of a concept that has much to gain, and the images to compare with it.

    Up to half are the concept's own that are most in doubt. The rest lie around it, as for a search:
    with fewer of those, simulated users' answers taught much less.
    """
    rng = np.random.default_rng(seed)
    columns = [(b.ids, b.description.concepts[:, 0], b.description.memberships[:, 0]) for b in index.blocks()]
    ids, concepts, sureness = map(np.concatenate, zip(*columns, strict=True))
    confirmed, resting = coverage.right[ids], coverage.resting[ids]
    gain = (1 - sureness + UNCONFIRMED / (1 + confirmed) ** 2) * ~resting
    if not gain.any():
        return None
    query = drawn = rng.choice(len(ids), p=gain**2 / (gain**2).sum())
    in_concept = (concepts == concepts[drawn]) & (concepts != NO_CONCEPT)
    if in_concept.any():
        standing = sureness * (1 + np.minimum(confirmed, 3))
        query = rng.choice(np.flatnonzero(in_concept & (standing >= 0.95 * standing[in_concept].max())))
    own = np.flatnonzero(in_concept & (gain >= WORTH * gain[drawn]) & (ids != ids[query]))
    own = own[np.argsort(-gain[own], kind="stable")[: k - k // 2]]

    parts = [Asked(members, sureness[own])] if (members := index.lookup(ids[own])) else []
    if len(own) < k and (anchor := index.lookup(ids[[query]])):
        wish = Wish.of(model, anchor.description, None, None)
        around = for_search(index.changed(ids[resting], []), wish, k - len(own), np.r_[ids[query], ids[own]])
        parts += [around] if around else []
    if not parts:
        return None
    return int(ids[query]), Asked(
        Block.join([p.images for p in parts]), np.concatenate([p.chances for p in parts])
    )


def for_search(index: Index, wish: Wish, k: int, leave_out: Ints) -> Asked | None:
    """In turn, the image nearby that is most in doubt and the surest one of the next nearest concept."""
    by_distance = Ranker(PlainNeighbours(), wish.centre)
    shortlist = index.shortlist(by_distance, max(NEARBY, 2 * k), leave_out)
    if shortlist is None:
        return None
    nearby = shortlist.images[shortlist.order]
    images = nearby.description
    chances = wish.guess(images) / max(wish.rates.max(), 1e-6)
    likeliest = images.concepts[:, 0]
    others = [
        c
        for c in dict.fromkeys(likeliest.tolist())
        if c != NO_CONCEPT and 2 * wish.rates[c] < wish.rates.max()
    ]
    envoys = [
        int(np.argmax((likeliest == concept) * images.memberships[:, 0].round(1))) for concept in others
    ]
    if not wish.rates.any():  # no concepts yet: the marks alone say where the border lies
        chances = np.clip(wish.scores(shortlist)[shortlist.order], 0, 1)
    doubtful = np.argsort(np.abs(chances - 0.5), kind="stable")
    chosen = _in_turn(envoys, doubtful[:k].tolist())[:k]
    return Asked(nearby[chosen], chances[chosen])


def _in_turn(*lists: Iterable[int]) -> Ints:
    ranked = sorted((rank, turn, row) for turn, rows in enumerate(lists) for rank, row in enumerate(rows))
    return np.array(list(dict.fromkeys(row for _, _, row in ranked)), int)
