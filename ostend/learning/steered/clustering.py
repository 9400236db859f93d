"""A fitted mixture with its steering: what both methods know of any image. NumPy only, for search."""

from dataclasses import dataclass

import numpy as np

from ostend.arrays import Bundle, Floats, Ints
from ostend.learning.contract import NO_CONCEPT, Description
from ostend.learning.rows import Rows
from ostend.learning.steered.consistency import Memberships
from ostend.learning.steered.steering import Steering
from ostend.learning.steered.subspace import Subspace
from ostend.mixture.parameters import Mixture, softmax

LIKELIEST = 4  # concepts that a description keeps for each image
BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Clustering:
    space: Subspace
    mixture: Mixture
    steering: Steering
    usual: float  # the median image's log density
    strange: float  # the log density at which an image becomes an outlier
    clutter: float | None = None  # the log of its weight times its density

    @classmethod
    def calibrated(
        cls,
        space: Subspace,
        mixture: Mixture,
        steering: Steering,
        sample: Floats,
        clutter: float | None = None,
    ) -> "Clustering":
        """An outlier lies beyond both Tukey's far fence on `sample` and a Gaussian's one in 10,000."""
        from scipy.stats import chi2

        joint = mixture.log_densities(space.reduce(sample)) + mixture.log_weights
        low, usual, high = np.quantile(joint.max(axis=1), [0.25, 0.5, 0.75])
        gaussian_tail = (chi2.isf(1e-4, mixture.width) - chi2.median(mixture.width)) / 2
        strange = min(low - 3 * (high - low), usual - gaussian_tail)
        return cls(space, mixture, steering, float(usual), float(strange), clutter)

    def memberships(self, rows: Rows) -> Memberships:
        """By eq. 6 alone."""
        return lambda ids: self._examine(rows.take(ids), None)[0]

    def describe(self, points: Floats, vectors: Floats, ids: Ints | None) -> Description:
        """Eq. 6 for any image, which is the first paper's transduction, then eq. 15 for the marked ones."""
        shape = len(vectors), min(LIKELIEST, len(self.mixture))
        concepts, shares = np.empty(shape, np.int32), np.empty(shape, np.float32)
        outlierness = np.empty(len(vectors), np.float32)
        for at in range(0, len(vectors), BLOCK):
            block = slice(at, at + BLOCK)
            memberships, outlierness[block] = self._examine(
                vectors[block], None if ids is None else ids[block]
            )
            concepts[block] = np.argsort(-memberships, axis=1, kind="stable")[:, : shape[1]]
            shares[block] = np.take_along_axis(memberships, concepts[block], axis=1)
        concepts[:, 1:][shares[:, 1:] == 0] = NO_CONCEPT
        return Description(points, concepts, shares, outlierness)

    def _examine(self, vectors: Floats, ids: Ints | None) -> tuple[Floats, Floats]:
        """Memberships (n, k) and outlierness (n,)."""
        joint = self.mixture.log_densities(self.space.reduce(vectors)) + self.mixture.log_weights
        outlierness = np.maximum(self.usual - joint.max(axis=1), 0) / (self.usual - self.strange)
        if self.clutter is not None:
            joint = np.column_stack([joint, np.full(len(joint), self.clutter)])
        memberships = softmax(joint)
        if ids is not None:
            steering = self.steering.within(ids)
            steering.bend(memberships, slice(0, len(ids)))
            # However it looks, an image that people placed in a concept belongs there.
            outlierness[steering.images[steering.pulls > 0]] = 0
        return memberships[:, : len(self.mixture)], np.minimum(outlierness, np.finfo(np.float32).max)

    def pack(self) -> Bundle:
        mixture = {name: getattr(self.mixture, name) for name in ("weights", "means", "covariances")}
        facts = {"usual": self.usual, "strange": self.strange, "clutter": self.clutter}
        return Bundle(vars(self.space) | mixture | vars(self.steering), facts)

    @classmethod
    def unpack(cls, bundle: Bundle) -> "Clustering":
        arrays, facts = bundle.arrays, bundle.facts
        return cls(
            Subspace(arrays["centre"], arrays["basis"], arrays["radius"]),
            Mixture(arrays["weights"], arrays["means"], arrays["covariances"]),
            Steering(arrays["images"], arrays["components"], arrays["pulls"]),
            facts["usual"],
            facts["strange"],
            facts["clutter"],
        )
