"""The E-step: each image's concept and each experience's sought concepts, inferred from one another."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from ostend.arrays import Floats, Ints, find_sorted, ranges
from ostend.learning.consensus.appearance import likeliest
from ostend.learning.consensus.teaching import Lesson
from ostend.learning.consensus.trust import estimate_rates, held, is_one_sided, weights_of
from ostend.learning.consensus.votes import RowsAndQueries, Votes, best_in_each, dense
from ostend.learning.rows import Partition
from ostend.mixture.parameters import softmax

SHORTLIST = 5
SWEEPS = 3
FAR = 1e6  # as a squared distance, and in log odds
ALSO_SOUGHT = 0.02  # the prior chance that an experience seeks a given concept besides its main one


@dataclass(frozen=True)
class Shortlist:
    """Each image's likeliest concepts. A last column, numbered past every concept, stands for the rest."""

    concepts: Ints  # (n, t + 1)
    logits: Floats  # (n, t + 1) by appearance and rulings


def shortlist(rows: RowsAndQueries, votes: Votes, lesson: Lesson, evidence: sp.csr_array) -> Shortlist:
    examples = np.full(len(votes.ids), -1)
    found, images = find_sorted(votes.ids, lesson.examples.ids)
    examples[images] = np.flatnonzero(found)
    tables = examples, evidence.astype(np.float32), votes.ruled.astype(np.float32)
    parts = rows.map_chosen(_shortlist_partition, votes.ids, tables, lesson)
    return Shortlist(*map(np.concatenate, zip(*parts, strict=True)))


def _shortlist_partition(
    partition: Partition, examples: Ints, evidence: sp.csr_array, ruled: sp.csr_array, lesson: Lesson
) -> tuple[Ints, Floats]:
    appearance, points = lesson.appearance, lesson.projection(partition.vectors)
    count = len(appearance.offsets)
    shortlists = np.full((len(points), min(SHORTLIST, count) + 1), count, np.int32)
    logits = np.empty(shortlists.shape, np.float32)
    for rows, contenders in appearance.contests(points):
        standing = np.zeros(count, np.int8)
        standing[_favoured(evidence, rows)] = standing[_favoured(ruled, rows)] = 1
        standing[contenders] = 2
        concepts = np.flatnonzero(standing)
        heard, settled, among = (
            dense(evidence, rows, concepts),
            dense(ruled, rows, concepts),
            appearance.among(concepts),
        )
        vote, distances = lesson.left_out(points[rows], examples[rows], concepts, among)
        # A concept from afar contends only for the images that speak for it, whatever shares their block.
        afar = np.flatnonzero(standing[concepts] == 1)
        idle = np.where((heard[:, afar] > 0) | (settled[:, afar] > 0), 0, np.float32(FAR))
        distances[:, :, afar] += idle[:, None]
        prior = among.logits(vote, distances) + settled
        prior[:, afar] -= idle
        posterior = prior + heard
        best = likeliest(posterior, SHORTLIST)[0]
        top = np.maximum(posterior.max(axis=1), 0)
        shortlists[rows, :-1], logits[rows, :-1] = concepts[best], np.take_along_axis(prior, best, 1)
        logits[rows, -1] = top + np.log(np.exp(posterior - top[:, None]).sum(axis=1) + np.exp(-top))
    return shortlists, logits


def _favoured(table: sp.csr_array, rows: Ints) -> Ints:
    entries = ranges(table.indptr[rows], table.indptr[rows + 1])
    return table.indices[entries[table.data[entries] > 0]]


@dataclass(frozen=True)
class Beliefs:
    """A "pair" is an experience and a concept on the shortlist of an image that it voted on."""

    memberships: Floats  # (n, t + 1) of the shortlist's concepts
    rates: Floats  # (users, 2, 3)
    main: Ints  # (e,) the concept that each experience sought above all, or -1 for none that is known
    inside: Floats  # (m,) the chance that each vote's image is in what was sought, that vote aside
    owners: Ints  # (pairs,)
    concepts: Ints  # (pairs,)
    sought: Floats  # (pairs,) the chance that the experience sought the concept
    besides: Floats  # (pairs,) the log likelihood ratio of its seeking the concept besides its main one
    one_sided: bool  # as `is_one_sided`

    def sought_table(self, count: int) -> sp.csr_array:
        kept = self.sought > 0.05
        return sp.csr_array(
            (self.sought[kept], (self.owners[kept], self.concepts[kept])), (len(self.main), count)
        )


def infer(
    votes: Votes, listed: Shortlist, sought_before: sp.csr_array, weights: Floats, settled: Floats | None
) -> Beliefs:
    """Belief propagation: an experience is judged against what its images would be without its own votes.

    Concepts numbered past those of `sought_before` (e, k) are not sought. `settled` is as for `held`.
    """
    experiences, count = sought_before.shape
    keys = votes.owners[:, None] * (count + 1) + np.minimum(listed.concepts[votes.images], count)
    keys, pairs = np.unique(keys.astype(np.min_scalar_type(experiences * (count + 1))), return_inverse=True)
    keys, pairs = keys.astype(np.int64), pairs.astype(np.int32)
    owners, concepts = np.divmod(keys, count + 1)
    before = sought_before.tocoo()
    before_keys = before.row.astype(np.int64) * (count + 1) + before.col
    _, now, then = np.intersect1d(keys, before_keys, assume_unique=True, return_indices=True)
    sought = np.zeros(len(keys), np.float32)
    sought[now] = before.data[then]
    to_images = sp.csr_array(
        (np.ones(len(votes.images), np.float32), (votes.images, np.arange(len(votes.images)))),
        (len(votes.ids), len(votes.images)),
    )

    def over_pairs(values: Floats) -> Floats:
        return np.bincount(pairs.ravel(), values.ravel(), len(keys)).astype(np.float32)

    known = concepts < count
    to_votes = sought[pairs]  # the same chances, as each vote's image hears them: that vote aside
    for _ in range(SWEEPS):
        gain = np.expm1(votes.weighed(weights).astype(np.float32))[:, None]
        messages = np.log1p(to_votes * gain)
        others = softmax((listed.logits + to_images @ messages)[votes.images] - messages)

        support = others * gain * known[pairs]
        alone = over_pairs(np.log1p(support))
        best = best_in_each(owners, alone)
        main, top = np.full(experiences, count), np.zeros(experiences)
        main[owners[best]], top[owners[best]] = concepts[best], alone[best]
        odds = np.exp(alone - top[owners])
        first = (odds / np.bincount(owners, odds)[owners]).astype(np.float32)

        is_main = ((concepts == main[owners]) & known)[pairs]
        in_main = np.einsum("ij,ij->i", others, is_main)[:, None]
        further = np.log1p(support * ~is_main / (1 + in_main * gain))
        del messages, to_votes, is_main  # each table is as large as the log
        besides = over_pairs(further)
        prior = np.float32(logit(ALSO_SOUGHT))
        sought = (first + (1 - first) * expit(besides + prior)) * known

        with_vote = (first * known)[pairs]
        without = with_vote / (1 + support)
        without /= (np.maximum(1 - with_vote.sum(axis=1), 0) + without.sum(axis=1))[:, None]
        to_votes = (without + (1 - without) * expit(besides[pairs] - further + prior)) * known[pairs]
        inside = np.einsum("ij,ij->i", others, to_votes)
        del others, support, further, with_vote, without
        rates = held(estimate_rates(votes, inside, weights), settled)
        weights = weights_of(rates)

    messages = np.log1p(to_votes * np.expm1(votes.weighed(weights).astype(np.float32))[:, None])
    memberships = softmax(listed.logits + to_images @ messages)
    main[main == count] = -1
    of_pairs = owners[known], concepts[known], sought[known], besides[known]
    return Beliefs(memberships, rates, main, inside, *of_pairs, is_one_sided(votes, inside))
