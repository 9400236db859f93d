"""The E-step: each image's concept and each experience's sought concepts, inferred from one another."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from ostend.arrays import Floats, Ints
from ostend.learning.consensus.appearance import blocks, likeliest
from ostend.learning.consensus.teaching import Lesson
from ostend.learning.consensus.trust import estimate_rates, weights_of
from ostend.learning.consensus.votes import RowsAndQueries, Votes, best_in_each, widened
from ostend.learning.rows import Partition
from ostend.mixture.parameters import softmax

SHORTLIST = 5
SWEEPS = 3
ALSO_SOUGHT = 0.02  # the prior chance that an experience seeks a given concept besides its main one


@dataclass(frozen=True)
class Shortlist:
    """Each image's likeliest concepts. A last column, numbered past every concept, stands for the rest."""

    concepts: Ints  # (n, t + 1)
    logits: Floats  # (n, t + 1) by appearance and rulings


def shortlist(rows: RowsAndQueries, votes: Votes, lesson: Lesson, evidence: sp.csr_array) -> Shortlist:
    examples = np.full(len(votes.ids), -1)
    _, images, taught = np.intersect1d(
        votes.ids, lesson.examples.ids, assume_unique=True, return_indices=True
    )
    examples[images] = taught
    count = len(lesson.appearance.offsets)
    tables = widened(evidence, count), votes.ruled_among(count)
    parts = rows.map(_shortlist_partition, votes.ids, examples, lesson, *tables)
    return Shortlist(
        *(np.concatenate(side) for side in zip(*(one for part in parts for one in part), strict=True))
    )


def _shortlist_partition(
    partition: Partition,
    ids: Ints,
    examples: Ints,
    lesson: Lesson,
    evidence: sp.csr_array,
    ruled: sp.csr_array,
) -> list[tuple[Ints, Floats]]:
    _, here, images = np.intersect1d(partition.ids, ids, assume_unique=True, return_indices=True)
    appearance, found = lesson.appearance, []
    count = len(appearance.offsets)
    for block in blocks(len(here), len(appearance.anchors) + count):
        some = images[block]
        prior = appearance.logits(
            *lesson.left_out(lesson.projection(partition.vectors[here[block]]), examples[some])
        )
        prior += ruled[some].astype(np.float32).toarray()
        posterior = prior + evidence[some].astype(np.float32).toarray()
        concepts = likeliest(posterior, SHORTLIST)[0]
        top = np.maximum(posterior.max(axis=1, keepdims=True), 0)
        rest = top + np.log(np.exp(posterior - top).sum(axis=1, keepdims=True) + np.exp(-top))
        logits = np.hstack([np.take_along_axis(prior, concepts, 1), rest])
        found.append((np.column_stack([concepts, np.full(len(some), count, np.int32)]), logits))
    return found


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

    def sought_table(self, count: int) -> sp.csr_array:
        kept = self.sought > 0.05
        return sp.csr_array(
            (self.sought[kept], (self.owners[kept], self.concepts[kept])), (len(self.main), count)
        )


def infer(votes: Votes, listed: Shortlist, sought_before: sp.csr_array, weights: Floats) -> Beliefs:
    """Belief propagation: an experience is judged against what its images would be without its own votes.

    Concepts numbered past those of `sought_before` (e, k) are not sought.
    """
    experiences, count = sought_before.shape
    keys = votes.owners[:, None] * (count + 1) + np.minimum(listed.concepts[votes.images], count)
    keys, pairs = np.unique(keys, return_inverse=True)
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
        besides = over_pairs(further)
        prior = np.float32(logit(ALSO_SOUGHT))
        sought = (first + (1 - first) * expit(besides + prior)) * known

        with_vote = first[pairs] * known[pairs]
        without = with_vote / (1 + support)
        without /= (np.maximum(1 - with_vote.sum(axis=1), 0) + without.sum(axis=1))[:, None]
        to_votes = (without + (1 - without) * expit(besides[pairs] - further + prior)) * known[pairs]
        inside = np.einsum("ij,ij->i", others, to_votes)
        rates = estimate_rates(votes, inside, weights)
        weights = weights_of(rates)

    messages = np.log1p(to_votes * np.expm1(votes.weighed(weights).astype(np.float32))[:, None])
    memberships = softmax(listed.logits + to_images @ messages)
    main[main == count] = -1
    return Beliefs(
        memberships, rates, main, inside, owners[known], concepts[known], sought[known], besides[known]
    )
