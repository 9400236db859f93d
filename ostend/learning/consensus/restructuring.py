"""Merging concepts that people seek together, dividing those they tell apart, and founding missing ones."""

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, rel_entr

from ostend.arrays import Bools, Floats, Ints
from ostend.learning.consensus.beliefs import ALSO_SOUGHT, Beliefs
from ostend.learning.consensus.pooling import pool
from ostend.learning.consensus.votes import PASSED, RIGHT, WRONG, Votes, indicator, widened

ALWAYS, OFTEN = 0.97, 0.7  # shares of the experiences after one concept that also want another
LEAST_SUPPORT = 8.0  # more than a query and one careful mark
ESTABLISHED = 20  # experiences
ESTABLISHED_ONE_SIDED = 2  # where no mark ever speaks against a merge, look-alikes would all join
FOUND_EVIDENCE = 3.0
SURPRISE = 1.5  # low, since a needless division is merged again
AGREED_REFUSALS = 5  # pairs of "wrong" marks on the same image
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
    hosts, sizes = np.arange(count), np.bincount(beliefs.main[beliefs.main >= 0], minlength=count)
    # One that curators have divided is dissolved, or the first ruling would inherit all its images.
    rulings = np.bincount(
        keys[(keys // count < ruled) & (links > [enough, 0]).all(axis=1)] % count, minlength=count
    )
    hosts[(rulings > 1) & (hosts >= ruled)] = -1
    established = ESTABLISHED_ONE_SIDED if beliefs.one_sided else ESTABLISHED
    for pair in np.argsort(-links[:, 0], kind="stable")[: np.sum(links[:, 0] > enough)]:
        a, b = sorted(hosts[list(divmod(keys[pair], count))].tolist())
        if a in (b, -1) or b < ruled:
            continue
        # Many experiences give chance agreement more room, and have less to gain from a merge.
        needed = enough * (1 + min(sizes[a], sizes[b]) / established)
        if partners[a][b][0] < needed or partners[a][b][1] < 0:
            continue
        sizes[a] += sizes[b]
        hosts[hosts == b] = a
        for other, link in partners[b].items():
            del partners[other][b]
            if other != a:
                partners[a][other] = partners[other][a] = partners[a].get(other, 0) + link
    alive = np.union1d(np.arange(ruled), hosts[beliefs.main[beliefs.main >= 0]])
    alive = alive[alive >= 0]
    return np.where(np.isin(hosts, alive), np.searchsorted(alive, hosts), -1)


def misfits(votes: Votes, beliefs: Beliefs, weights: Floats) -> Bools:
    """(e,) the experiences whose votes a concept of their own would explain better than any known one."""
    gain = np.expm1(votes.weighed(weights))
    better = np.log1p(0.4 * gain) - np.log1p(beliefs.inside * gain)
    return np.bincount(votes.owners, better, len(votes.users)) > FOUND_EVIDENCE


def found(votes: Votes, weights: Floats, sought: sp.csr_array, experiences: Ints) -> sp.csr_array:
    """`sought` (e, k) with these experiences pooled into new concepts."""
    ratios, count = votes.table(votes.weighed(weights))[experiences], sought.shape[1]
    groups = pool(ratios)
    support = np.bincount(groups, ratios.maximum(0).sum(axis=1))
    room = min(np.sum(support > LEAST_SUPPORT), max(MOST_CONCEPTS - count, 0))
    new = np.sort(np.argsort(-support, kind="stable")[:room])
    return _moved(sought, experiences, groups, new, count)


def divide(votes: Votes, places: Ints, weights: Floats, sought: sp.csr_array) -> sp.csr_array:
    """`sought` with a concept for each part of one that several experiences agree in telling apart.

    Those who sought the whole now seek the parts too, so finer and broader searchers are both right.
    `places` (n,) is each image's likeliest concept, or -1.
    """
    experiences, count = sought.shape
    if not count or not experiences:
        return sought
    held = votes.table(1.0 * (votes.says == RIGHT)) @ indicator(places, count)
    homes = np.where(
        held.max(axis=1).toarray() >= np.maximum(held.sum(axis=1) / 2, 3), held.argmax(axis=1), count
    )
    within = (places[votes.images] == homes[votes.owners]) & (votes.says != PASSED)
    refused = np.bincount(votes.owners, within & (votes.says == WRONG), experiences)
    seen = np.maximum(np.bincount(votes.owners, within, experiences), 1)
    slips = expit(-np.abs(weights[votes.users, RIGHT]))  # misses, were they as rare as false alarms
    surprise = rel_entr(refused, seen * slips) + rel_entr(seen - refused, seen * (1 - slips))
    narrow = np.flatnonzero((refused > seen * slips) & (surprise > SURPRISE) & (refused < 0.8 * seen))
    groups = pool(votes.table(votes.weighed(weights))[narrow])
    members = indicator(groups, groups.max(initial=-1) + 1).T
    yes, no = (
        members @ votes.table(1.0 * (within & (votes.says == side)))[narrow] for side in (RIGHT, WRONG)
    )
    agreed = ((no * no).sum(axis=1) - no.sum(axis=1)) / 2
    parts = np.flatnonzero((agreed >= AGREED_REFUSALS) & (agreed > (yes * no).sum(axis=1) / 2))
    parts = parts[: max(MOST_CONCEPTS - count, 0)]
    if not len(parts):
        return sought
    wholes = sp.csr_array(members @ indicator(homes[narrow], count))[parts].argmax(axis=1)
    inherited = sp.hstack([sought, sought[:, wholes]], format="csr")
    return _moved(inherited, narrow, groups, parts, count)


def _moved(sought: sp.csr_array, experiences: Ints, groups: Ints, chosen: Ints, first: int) -> sp.csr_array:
    """The chosen groups' experiences seek only their group's concept. These are numbered from `first`."""
    moved = np.full(sought.shape[0], -1)
    moved[experiences] = np.where(np.isin(groups, chosen), first + np.searchsorted(chosen, groups), -1)
    staying = widened(sp.csr_array(sought * (moved < 0)[:, None]), first + len(chosen))
    return staying + indicator(moved, first + len(chosen))
