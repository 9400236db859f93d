"""From concept experiences to the components that they own (second paper, eq. 7 and 2.3.1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ostend.arrays import Floats, Ints
from ostend.learning.marks import Marks, Ruling
from ostend.learning.robust.merging import CERTAIN, Beliefs, ConceptExperience, evidence, merge
from ostend.learning.robust.settings import Settings
from ostend.learning.steered.counts import MOST_COMPONENTS
from ostend.learning.steered.steering import FIXED, REMOVED, Steering


@dataclass(frozen=True, eq=False)
class Seed:
    """A defuzzed concept experience."""

    inside: Ints
    strengths: Floats  # the log ratios of `inside`
    outside: Ints


def defuzz(concept: ConceptExperience, beliefs: Beliefs, doubt: float) -> Seed:
    images = np.fromiter(concept.log_ratios, np.int64)
    ratios = np.fromiter(concept.log_ratios.values(), np.float64)
    inside = ratios > beliefs.log_ratio_for(1 - doubt)
    return Seed(images[inside], ratios[inside], images[ratios < min(beliefs.log_ratio_for(doubt), 0)])


def seeds_from(marks: Marks, rulings: Sequence[Ruling], most_concepts: int, settings: Settings) -> list[Seed]:
    """One for each ruling, then the concept experiences with enough positives, largest first."""
    beliefs = Beliefs(
        settings.misses,
        settings.false_alarms,
        settings.local_concepts,
        most_concepts,
        settings.merge_threshold,
    )
    ruled = [_as_concept(ruling) for ruling in rulings]
    free = []
    for concept in merge(marks, beliefs).concepts:
        seed = defuzz(concept, beliefs, settings.doubt)
        if len(seed.inside) < settings.least_positives:
            continue
        agreement = [evidence(concept, other, beliefs.local_concepts) for other in ruled]
        if max(agreement, default=-np.inf) >= beliefs.evidence_to_merge:
            ruled[np.argmax(agreement)].absorb(concept)
        else:
            free.append(seed)
    free.sort(key=lambda seed: -len(seed.inside))
    return [defuzz(concept, beliefs, settings.doubt) for concept in ruled] + free[:MOST_COMPONENTS]


def steering_of(seeds: Sequence[Seed]) -> Steering:
    """A 1 fixes an image in the seed's component, a 0 removes it. Of two 1s the stronger stands."""
    if not seeds:
        return Steering()
    owners = np.arange(len(seeds))
    inside, outside = np.concatenate([s.inside for s in seeds]), np.concatenate([s.outside for s in seeds])
    order = np.argsort(-np.concatenate([seed.strengths for seed in seeds]), kind="stable")
    winners = order[np.unique(inside[order], return_index=True)[1]]
    return Steering.of(
        np.r_[inside[winners], outside],
        np.r_[
            owners.repeat([len(s.inside) for s in seeds])[winners],
            owners.repeat([len(s.outside) for s in seeds]),
        ],
        np.r_[np.full(len(winners), FIXED), np.full(len(outside), REMOVED)],
    )


def _as_concept(ruling: Ruling) -> ConceptExperience:
    sides = (ruling.examples, CERTAIN), (ruling.excluded, -CERTAIN), (ruling.members, CERTAIN)
    return ConceptExperience([], {int(image): ratio for images, ratio in sides for image in images})
