"""How far each user's votes are to be believed (Dawid and Skene)."""

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from ostend.arrays import Floats, Ints
from ostend.learning.consensus.votes import PASSED, QUERY, RIGHT, WRONG, Votes

QUERY_WEIGHT = 7.0  # whoever marks badly still knows what they asked with
HEAVIEST_PASS = -0.7  # that an image was passed over is only a guess
WITNESSES = 4
NEWCOMER_ERRORS = 0.1
PRIOR_VOTES = 8  # a user's rates start as the crowd's, with the weight of this many votes
CHOOSY_PRIOR = 100  # witnessed marks
CLEAR_GAP = 0.02  # below it, even the best users' right marks are contested like any image
LENIENT = 0.65  # the share of votes that say right
FEWEST_ONE_SIDED = 2000  # right marks
MOST_TELLING = 0.005  # the share of a one-sided log's votes that refuse an image outside, beyond slips
HEAVIEST = np.log(60)


def first_weights(votes: Votes, rng: np.random.Generator) -> Floats:
    """(users, 4) log likelihood ratios before there are concepts.

    Each experience is checked against a few others that called its query right, and so should be after
    the same thing. Without this anchor a contrary user passes for a careful one with other interests.
    """
    signs = votes.table(np.array([-1.0, 1, 0, 0])[votes.says])
    by_image, queries = signs.maximum(0).tocsc(), np.repeat(np.flatnonzero(votes.says == QUERY), WITNESSES)
    starts, ends = by_image.indptr[votes.images[queries]], by_image.indptr[votes.images[queries] + 1]
    heard = ends > starts
    mine, theirs = votes.owners[queries[heard]], by_image.indices[rng.integers(starts[heard], ends[heard])]
    own, witnessed = signs[mine], signs[theirs]
    both = own * witnessed
    agreed, shared = both.sum(axis=1), abs(both).sum(axis=1)
    margin, heard_of = (
        np.bincount(votes.users[mine], total / np.maximum(shared, 5), votes.user_count)
        for total in (agreed, shared)
    )
    prior = 1 - 2 * NEWCOMER_ERRORS
    crowd = max((margin.sum() + 2 * prior) / (heard_of.sum() + 2), 0.2)
    agreement = (margin + 3 * crowd) / (heard_of + 3)
    # Those who agree best set the scale: the witnesses err too.
    reliability = prior * np.clip(agreement / np.quantile(np.r_[agreement, crowd], 0.75).clip(crowd), -1, 1)
    weight = logit((1 + reliability) / 2)
    voters = votes.users[votes.owners]
    right, passed = (np.bincount(voters, votes.says == side, votes.user_count) for side in (RIGHT, PASSED))
    sparing = (passed + 1) / (passed + right + 1)
    # Someone who marks little marks what they are sure of, and means little by passing an image over.
    sure = weight * (1 + 0.7 * sparing * (passed > right))
    sure *= np.where(weight > 0, _choosiness(votes, mine, own, witnessed), 1)
    passing = np.maximum(np.log(sparing), HEAVIEST_PASS)
    return np.column_stack([-weight, sure, passing, np.full_like(weight, QUERY_WEIGHT)])


def _choosiness(votes: Votes, experiences: Ints, own: sp.csr_array, witnessed: sp.csr_array) -> Floats:
    """(users,) from 0 for one whose accepted images are refused by witnesses as often as any shown, to 1.

    Where most images are right, someone who accepts them all agrees with others nearly as well as anyone.
    """
    heard = own.maximum(0) * witnessed
    accepted, contested = (
        np.bincount(votes.users[experiences], table.sum(axis=1), votes.user_count)
        for table in (abs(heard), -heard.minimum(0))
    )
    shared = abs(own) * witnessed
    usual = -shared.minimum(0).sum() / max(abs(shared).sum(), 1)
    crowd = contested.sum() / max(accepted.sum(), 1)
    gaps = usual - (contested + CHOOSY_PRIOR * crowd) / (accepted + CHOOSY_PRIOR)
    best = np.quantile(np.r_[gaps, usual - crowd], 0.75)
    return np.clip(1.5 * gaps / best, 0, 1) if best > CLEAR_GAP else np.ones(len(gaps))


def estimate_rates(votes: Votes, inside: Floats, weights: Floats) -> Floats:
    """(users, 2, 3) the chance of WRONG, RIGHT and PASSED for an image outside and inside what is sought.

    `inside` (m,) is the chance that each vote's image is in what its experience sought, that vote aside.
    """
    cells, odds = votes.users[votes.owners] * 4 + votes.says, logit(np.clip(inside, 1e-4, 1 - 1e-4))
    newcomer = np.array(
        [[1 - NEWCOMER_ERRORS, NEWCOMER_ERRORS, 0.01], [NEWCOMER_ERRORS, 1 - NEWCOMER_ERRORS, 0.01]]
    )
    for _ in range(3):
        within = expit(odds + weights.ravel()[cells])
        sides = [
            np.bincount(cells, side, votes.user_count * 4).reshape(-1, 4) for side in (1 - within, within)
        ]
        counts = np.stack(sides, axis=1)[..., :QUERY]
        crowd = _shares(counts.sum(axis=0) + 4 * PRIOR_VOTES * newcomer)
        rates = _shares(counts + PRIOR_VOTES * crowd)
        weights = weights_of(rates)
    return _believed(rates, _accepted_inside(votes, inside)) if is_one_sided(votes, inside) else rates


def is_one_sided(votes: Votes, inside: Floats) -> bool:
    """Whether pages held next to nothing wrong, so that the few refusals are slips and show no border."""
    if np.sum(votes.says == RIGHT) < max(LENIENT * len(inside), FEWEST_ONE_SIDED):
        return False
    # Against the same user's accepted images, so that someone who marks at random tells nothing.
    refused = (votes.says == WRONG) | (votes.says == PASSED)
    voters = votes.users[votes.owners[refused]]
    telling = np.bincount(voters, _accepted_inside(votes, inside)[voters] - inside[refused])
    return bool(np.abs(telling).sum() < MOST_TELLING * len(inside))


def _accepted_inside(votes: Votes, inside: Floats) -> Floats:
    """(users,) the mean of `inside` over each one's right marks."""
    right = votes.says == RIGHT
    voters = votes.users[votes.owners[right]]
    counts, sums = (np.bincount(voters, values, votes.user_count) for values in (None, inside[right]))
    return sums / np.maximum(counts, 1)


def _believed(rates: Floats, accepted_inside: Floats) -> Floats:
    """Those who accept most images, and no stranger ones than others do, err as seldom as they miss.

    A one-sided log cannot tell broad concepts from narrow ones and careless users. Left to the second
    reading, no mark would count, and no fragments would ever be merged.
    """
    lenient = (rates[:, 1, RIGHT] > LENIENT) & (
        accepted_inside > np.median(accepted_inside) - NEWCOMER_ERRORS
    )
    slips = np.maximum(1 - rates[:, 1, RIGHT], NEWCOMER_ERRORS)
    excess = lenient * np.maximum(rates[:, 0, RIGHT] - slips, 0)
    rates[:, 0, RIGHT] -= excess
    rates[:, 0, WRONG] += excess
    return rates


def held(estimates: Floats, settled: Floats | None) -> Floats:
    """`settled` takes the place of the estimates, except for the users for whom it holds NaN."""
    return estimates if settled is None else np.where(np.isnan(settled), estimates, settled)


def weights_of(rates: Floats) -> Floats:
    """(users, 4) the log likelihood ratio of each thing that a user may say of an image."""
    weights = np.clip(np.log(rates[:, 1] / rates[:, 0]), -HEAVIEST, HEAVIEST)
    weights[:, PASSED] = np.clip(weights[:, PASSED], HEAVIEST_PASS, 0)
    return np.column_stack([weights, np.full(len(weights), QUERY_WEIGHT)])


def _shares(counts: Floats) -> Floats:
    return counts / counts.sum(axis=-1, keepdims=True)
