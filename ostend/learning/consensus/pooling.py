"""The first concepts: groups of experiences whose votes on the same images agree."""

import numpy as np
import scipy.sparse as sp

from ostend.arrays import Floats, Ints
from ostend.learning.consensus.votes import best_in_each, indicator

LOCAL_SHARE = 1 / 3  # the chance that an image shown in a search is in a given nearby concept
SUREST = 5.0  # pooled votes on one image are not independent, so they count for no more than this
PARTNERS = 16  # the groups that each is compared with on one image: popular images cost no more than others
ENOUGH = 3.5
LARGE_GROUP = 3  # experiences
AGREEMENT = 0.2


def pool(ratios: sp.csr_array) -> Ints:
    """A group for each row of log likelihood ratios over images."""
    groups = np.arange(ratios.shape[0])
    while len(groups):
        count = groups.max() + 1
        pooled = sp.csc_array(indicator(groups, count).T @ ratios)
        hosts = _hosts(*_agreement(pooled, np.bincount(groups)), count)
        if np.array_equal(hosts, np.arange(count)):
            break
        groups = np.unique(hosts, return_inverse=True)[1][groups]
    return groups


def _agreement(pooled: sp.csc_array, sizes: Ints) -> tuple[Ints, Ints, Floats]:
    """Pairs of groups that are probably after the same thing, both ways round, and how wholly they agree."""
    pooled.sort_indices()
    groups, shape = pooled.indices, (pooled.shape[0],) * 2
    likelihoods = np.exp(np.clip(pooled.data, -SUREST, SUREST)).astype(np.float32)
    following = np.repeat(pooled.indptr[1:], np.diff(pooled.indptr)) - np.arange(len(groups)) - 1
    # The real part sums the evidence and the imaginary part its size, so one table holds both.
    sums, r = sp.csr_array(shape, dtype=np.complex64), LOCAL_SHARE
    for step in range(1, min(PARTNERS, following.max(initial=0)) + 1):
        at = np.flatnonzero(following >= step)
        at = at[np.maximum(likelihoods[at], likelihoods[at + step]) > 1]
        first, second = likelihoods[at], likelihoods[at + step]
        same = np.log((r * first * second + 1 - r) / (r * first + r * second + 1 - 2 * r))
        sums += sp.csr_array((same + 1j * np.abs(same), (groups[at], groups[at + step])), shape)
    pairs = (sums + sums.T).tocoo()
    agreement = pairs.data.real / (pairs.data.imag + ENOUGH)
    # One stray experience must not join two large groups that have no image in common otherwise.
    needed = ENOUGH * np.maximum(np.minimum(sizes[pairs.row], sizes[pairs.col]) / LARGE_GROUP, 1)
    likely = (pairs.data.real > needed) & (agreement > AGREEMENT)
    return pairs.row[likely], pairs.col[likely], agreement[likely]


def _hosts(guests: Ints, partners: Ints, agreement: Floats, count: int) -> Ints:
    """The group that each joins. No chains: every link is weighed again once its ends have grown."""
    best = best_in_each(guests, agreement)
    best = best[np.argsort(-agreement[best], kind="stable")]
    hosts, hosting = np.arange(count), np.zeros(count, bool)
    for guest, partner in zip(guests[best].tolist(), partners[best].tolist(), strict=True):
        if not hosting[guest] and hosts[partner] == partner:
            hosts[guest], hosting[partner] = partner, True
    return hosts
