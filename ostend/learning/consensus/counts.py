"""Bringing the fitted concepts into line with curators' rulings and with an asked number of concepts."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ostend.arrays import Floats, Ints
from ostend.learning.consensus.survey import cluster
from ostend.learning.consensus.teaching import Examples
from ostend.learning.consensus.votes import best_in_each, indicator

CLAIMED = 0.1  # of a ruling's images, or of a concept's own


def split_labels(examples: Examples, vectors: Floats, wanted: int, ruled: int) -> tuple[Examples, Ints]:
    """Halve the largest concepts that no ruling holds until there are enough. Also gives their parents."""
    concepts, parents = examples.concepts.copy(), list(range(examples.targets.shape[1]))
    whole = set(range(ruled))
    while len(parents) < wanted:
        sizes = np.bincount(concepts, minlength=len(parents))
        sizes[list(whole)] = 0
        largest = int(sizes.argmax())
        if sizes[largest] < 2:
            break
        members = np.flatnonzero(concepts == largest)
        points = vectors[members]
        farthest = np.square(points - points[0]).sum(axis=1).argsort()[len(points) * 9 // 10]
        moved = members[cluster(points, points[[0, farthest]])[0] == 1]
        if 0 < len(moved) < len(members):
            concepts[moved] = len(parents)
            parents.append(parents[largest])
        else:
            whole.add(largest)
    targets = indicator(concepts, len(parents)).astype(np.float32)
    return replace(examples, targets=targets, concepts=concepts), np.array(parents)


def join_to_rulings(evidence: sp.csr_array, ruled: sp.csr_array) -> Ints:
    """(k,) each concept's ruling where the votes put that ruling's images in it, else the concept itself.

    Searchers may go on telling apart what a curator has merged. Their concepts are fitted as they are, so
    that nobody's marks look careless, and are shown as one.
    """
    count, favour, members = evidence.shape[1], evidence.maximum(0).tocoo(), (ruled > 0).astype(float)
    best = best_in_each(favour.row, favour.data)
    best = best[favour.data[best] > 1]
    claims = (members[favour.row[best]].T @ indicator(favour.col[best], count)).tocoo()
    smaller = np.minimum(
        members.sum(axis=0)[claims.row], np.bincount(favour.col[best], minlength=count)[claims.col]
    )
    firm = (claims.data >= np.maximum(2, CLAIMED * smaller)) & (
        claims.data > 0.8 * claims.sum(axis=0)[claims.col]
    )
    firm &= claims.col >= ruled.shape[1]
    joined = np.arange(count)
    joined[claims.col[firm]] = claims.row[firm]
    return joined


def join_down_to(wanted: int, joined: Ints, sizes: Floats, centres: Floats, ruled: int) -> Ints:
    """Give the smallest concept that no ruling holds to the nearest other, until there are few enough."""
    gathered = indicator(joined, len(joined)).T
    sums, sizes, joined = gathered @ (centres * sizes[:, None]), gathered @ sizes, joined.copy()
    while len(left := np.unique(joined)) > max(wanted, ruled):
        smallest = left[ruled + sizes[left[ruled:]].argmin()]
        means = sums / np.maximum(sizes, 1e-9)[:, None]
        others = left[left != smallest]
        host = others[np.square(means[others] - means[smallest]).sum(axis=1).argmin()]
        joined[joined == smallest] = host
        sums[host] += sums[smallest]
        sizes[host] += sizes[smallest]
    return joined
