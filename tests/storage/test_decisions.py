"""Decisions that are read a few at a time, against a naive replay of all of them."""

import random

import numpy as np
import pytest

from ostend.storage.feedback import log
from ostend.storage.feedback.decisions import RULE, Decisions

IMAGES = np.arange(1, 31)


def replayed(changes):
    """The concept and entry of each image that a person has placed."""
    placed = {}
    for entry, change in enumerate(changes, 1):
        placed |= dict.fromkeys(change["members"], (change["concept"], entry))
        for image in change["excluded"]:
            if placed.get(image, (0,))[0] == change["concept"]:
                del placed[image]
    return [placed.get(image, (0, 0)) for image in IMAGES]


@pytest.mark.parametrize("seed", range(5))
def test_later_decisions_overlay_earlier_ones_and_leave_those_unchanged(seed):
    rng, changes, states = random.Random(seed), [], [(0, Decisions())]
    for _ in range(20):
        for _ in range(rng.randint(1, 3)):
            sides = {side: rng.sample(range(1, 31), rng.randrange(5)) for side in ("members", "excluded")}
            changes.append({"concept": rng.randint(1, 3)} | sides)
        read, decisions = states[-1]
        later = [log.Entry(RULE, "u", {"changes": [c]}, id=n) for n, c in enumerate(changes[read:], read + 1)]
        states.append((len(changes), decisions.followed_by(later)))
    for read, decisions in states:
        expected = np.array(replayed(changes[:read])).T
        assert decisions.placed(IMAGES).tolist() == expected.tolist()
        assert decisions.placed(IMAGES[::-1]).tolist() == expected[:, ::-1].tolist()
        out = [any(c["concept"] == 1 and image in c["excluded"] for c in changes[:read]) for image in IMAGES]
        concepts = np.where(expected[1], expected[0], np.where(out, -1, 1))
        assert decisions.apply(IMAGES, np.ones(30, int), [1]).tolist() == concepts.tolist()
