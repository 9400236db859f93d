"""Merging concepts that people seek together, and founding those that are missing."""

import numpy as np
import scipy.sparse as sp

from ostend.arrays import Floats, Ints
from ostend.learning.consensus.beliefs import ALSO_SOUGHT, Beliefs
from ostend.learning.consensus.pooling import pool
from ostend.learning.consensus.votes import Votes, indicator, widened

ALWAYS, OFTEN = 0.97, 0.7  # shares of the experiences after one concept that also want another
LEAST_SUPPORT = 8.0  # more than a query and one careful mark
FOUND_EVIDENCE = 3.0
MOST_CONCEPTS = 3000


def merges(beliefs: Beliefs, count: int, ruled: int, enough: float) -> Ints:
    """(count,) each concept's new number, or -1 for one that nobody seeks any more."""
    main = beliefs.main[beliefs.owners]
    telling = (main >= 0) & (main != beliefs.concepts)
    low, high = np.sort([main[telling], beliefs.concepts[telling]], axis=0)
    keys, pairs = np.unique(low * count + high, return_inverse=True)
    always, often, seldom = (
        np.bincount(
            pairs, np.logaddexp(np.log(share) + beliefs.besides[telling], np.log1p(-share)), len(keys)
        )
        for share in (ALWAYS, OFTEN, ALSO_SOUGHT)
    )
    links = np.column_stack([always - seldom, always - often])
    partners: list[dict[int, Floats]] = [{} for _ in range(count)]
    for key, link in zip(keys.tolist(), links, strict=True):
        a, b = divmod(key, count)
        partners[a][b] = partners[b][a] = link
    hosts = np.arange(count)
    # One that curators have divided is dissolved, or the first ruling would inherit all its images.
    rulings = np.bincount(
        keys[(keys // count < ruled) & (links > [enough, 0]).all(axis=1)] % count, minlength=count
    )
    hosts[(rulings > 1) & (hosts >= ruled)] = -1
    for pair in np.argsort(-links[:, 0], kind="stable")[: np.sum(links[:, 0] > enough)]:
        a, b = sorted(hosts[list(divmod(keys[pair], count))].tolist())
        if a in (b, -1) or b < ruled or partners[a][b][0] < enough or partners[a][b][1] < 0:
            continue
        hosts[hosts == b] = a
        for other, link in partners[b].items():
            del partners[other][b]
            if other != a:
                partners[a][other] = partners[other][a] = partners[a].get(other, 0) + link
    alive = np.union1d(np.arange(ruled), hosts[beliefs.main[beliefs.main >= 0]])
    alive = alive[alive >= 0]
    return np.where(np.isin(hosts, alive), np.searchsorted(alive, hosts), -1)


def misfits(votes: Votes, beliefs: Beliefs, weights: Floats) -> Ints:
    """The experiences whose votes a concept of their own would explain better than any known one."""
    gain = np.expm1(votes.weighed(weights))
    better = np.log1p(0.4 * gain) - np.log1p(beliefs.inside * gain)
    return np.flatnonzero(np.bincount(votes.owners, better, len(votes.users)) > FOUND_EVIDENCE)


def found(votes: Votes, weights: Floats, sought: sp.csr_array, experiences: Ints) -> sp.csr_array:
    """`sought` (e, k) with these experiences pooled into new concepts."""
    ratios, count = votes.table(votes.weighed(weights))[experiences], sought.shape[1]
    groups = pool(ratios)
    support = np.bincount(groups, ratios.maximum(0).sum(axis=1))
    room = min(np.sum(support > LEAST_SUPPORT), max(MOST_CONCEPTS - count, 0))
    new = np.sort(np.argsort(-support, kind="stable")[:room])
    moved = np.full(len(votes.users), -1)
    moved[experiences] = np.where(np.isin(groups, new), count + np.searchsorted(new, groups), -1)
    staying = widened(sp.csr_array(sought * (moved < 0)[:, None]), count + len(new))
    return staying + indicator(moved, count + len(new))
