"""Concept experiences: the marks of searches for one concept, pooled (second paper, 2.2 and Algorithm 1)."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from ostend.learning.marks import Marks

LEAST_RATE = 0.01  # at a rate of 0 one mark would be certain, and no number of others could undo it
CERTAIN = 200.0  # a log ratio past which two still multiply without overflow
# Three bounds that keep the cost of an experience from growing with the log.
INDEXED = 12  # concept experiences that the index lists for an image
RIVALS = 4  # those, by shared positives, that an experience is compared with
REGROWTH = 1.25  # a concept experience looks for a partner again once it has grown by this factor


@dataclass(frozen=True)
class Beliefs:
    """What is assumed of users and concepts."""

    misses: float  # alpha
    false_alarms: float  # beta
    local_concepts: float  # c_local
    most_concepts: int  # c_max
    merge_threshold: float  # T_merge

    def log_ratio(self, right: bool) -> float:
        """Of one mark: its likelihood if the image is in the concept, against that if it is not."""
        alpha, beta = max(self.misses, LEAST_RATE), max(self.false_alarms, LEAST_RATE)
        return math.log((1 - alpha) / beta if right else alpha / (1 - beta))

    def log_ratio_for(self, probability: float) -> float:
        """The pooled log ratio at which an image is in the concept with this probability: eq. 2, inverted."""
        return math.log(probability / (1 - probability) * (self.local_concepts - 1))

    @property
    def evidence_to_merge(self) -> float:
        """The log evidence that lifts the prior 1 / c_max to T_merge."""
        odds = self.merge_threshold / (1 - self.merge_threshold)
        return math.log(odds * max(self.most_concepts - 1, 1))


@dataclass(eq=False)
class ConceptExperience:
    experiences: list[int]  # rows of the log
    log_ratios: dict[int, float]  # by image id, summed over the marks
    compared_at: int = 1  # how many experiences it held when it last looked for a partner

    def absorb(self, other: "ConceptExperience") -> None:
        """Log ratios add, in place of eq. 5 and 6."""
        self.experiences += other.experiences
        for image, ratio in other.log_ratios.items():
            self.log_ratios[image] = self.log_ratios.get(image, 0.0) + ratio


@lru_cache(maxsize=1 << 16)
def image_evidence(first: float, second: float, local_concepts: float) -> float:
    """Log evidence for "same concept" from one image's two log ratios. It replaces eq. 3 and 4."""
    if first <= 0 and second <= 0:
        return 0.0
    one, other, prior = math.exp(min(first, CERTAIN)), math.exp(min(second, CERTAIN)), 1 / local_concepts
    return math.log((prior * one * other + 1 - prior) / (prior * (one + other) + (1 - 2 * prior)))


def evidence(first: ConceptExperience, second: ConceptExperience, local_concepts: float) -> float:
    small, large = sorted((first.log_ratios, second.log_ratios), key=len)
    return sum(
        image_evidence(ratio, large[image], local_concepts)
        for image, ratio in small.items()
        if image in large
    )


@dataclass
class Pool:
    """The collection Phi of Algorithm 1."""

    beliefs: Beliefs
    concepts: dict[ConceptExperience, None] = field(default_factory=dict)  # a set that keeps its order
    # For each merge, the first experience of either side.
    merges: list[tuple[int, int]] = field(default_factory=list)
    # Only a shared positive speaks for a merge, so negatives are not indexed.
    _claims: dict[int, list[ConceptExperience]] = field(default_factory=lambda: defaultdict(list))

    def add(self, concept: ConceptExperience) -> None:
        self.concepts[concept] = None
        partner = self._partner(concept)
        if partner is None:
            self._claim(concept, concept.log_ratios)
        else:
            self._chain(self._merge(concept, partner))

    def settle(self) -> None:
        """Make the comparisons that were put off."""
        for concept in list(self.concepts):
            if concept in self.concepts:
                self._chain(concept, regrowth=1)

    def _chain(self, concept: ConceptExperience, regrowth: float = REGROWTH) -> None:
        if len(concept.experiences) <= regrowth * concept.compared_at:
            return
        while partner := self._partner(concept):
            concept = self._merge(concept, partner)
        concept.compared_at = len(concept.experiences)

    def _partner(self, concept: ConceptExperience) -> ConceptExperience | None:
        shared = Counter(
            other
            for image, ratio in concept.log_ratios.items()
            if ratio > 0
            for other in self._claims.get(image, ())
            if other is not concept and other in self.concepts
        )
        best, most = None, self.beliefs.evidence_to_merge
        for other, _ in shared.most_common(RIVALS * len(concept.experiences)):
            # Two that have grown side by side have had many chances to agree by luck, and a merge is final.
            chances = min(len(concept.experiences), len(other.experiences))
            found = evidence(concept, other, self.beliefs.local_concepts) - math.log(chances)
            if found >= most:
                best, most = other, found
        return best

    def _merge(self, first: ConceptExperience, second: ConceptExperience) -> ConceptExperience:
        """The smaller moves, so no mark moves often."""
        small, large = sorted((first, second), key=lambda concept: len(concept.experiences))
        self.merges.append((small.experiences[0], large.experiences[0]))
        del self.concepts[small]
        large.absorb(small)
        self._claim(large, small.log_ratios)
        return large

    def _claim(self, concept: ConceptExperience, changed: dict[int, float]) -> None:
        for image, ratio in changed.items():
            if ratio > 0 and concept.log_ratios[image] > 0 and concept not in self._claims[image]:
                # Among equals the newest stays, so a crowded image still lets a new concept form.
                claims = [concept, *(other for other in self._claims[image] if other in self.concepts)]
                claims.sort(key=lambda other: -other.log_ratios[image])
                self._claims[image] = claims[:INDEXED]


def experiences_of(marks: Marks, beliefs: Beliefs) -> Iterator[ConceptExperience]:
    ratios = beliefs.log_ratio(False), beliefs.log_ratio(True)
    for row in range(len(marks)):
        own = slice(marks.starts[row], marks.starts[row + 1])
        pairs = zip(marks.images[own].tolist(), marks.right[own].tolist(), strict=True)
        yield ConceptExperience([row], {image: ratios[right] for image, right in pairs})


def merge(marks: Marks, beliefs: Beliefs) -> Pool:
    pool = Pool(beliefs)
    for experience in experiences_of(marks, beliefs):
        pool.add(experience)
    pool.settle()
    return pool
