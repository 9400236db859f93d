"""What the collection looks like before any mark is read. All candidates share it."""

from dataclasses import dataclass

import numpy as np

from ostend.arrays import Bools, Floats, Ints
from ostend.learning.neighbours import nearest
from ostend.learning.rows import Rows, sample_ids
from ostend.mixture.kernel import accumulate_top

MOST_SAMPLED = 16_384
NEIGHBOURS = 15
SMALLEST_REGION = 8


@dataclass(frozen=True)
class Survey:
    ids: Ints  # (s,) a uniform sample of the images
    neighbours: Ints  # (s, NEIGHBOURS + 1) rows of the sample, each image among its own
    regions: Ints  # (s,) clusters by looks alone
    centres: Floats  # (regions, d)

    def unexplored(self, labelled: Bools, reached: Bools) -> Ints:
        """(s,) the region of each sampled image that lies away from every labelled one, from 0; else -1."""
        away = ~labelled & ~reached & (labelled[self.neighbours].sum(axis=1) <= 1)
        sizes = np.bincount(self.regions[away], minlength=len(self.centres))
        kept = sizes >= (
            SMALLEST_REGION if labelled.any() else max(min(SMALLEST_REGION, sizes.max() // 4), 1)
        )
        kept &= sizes >= np.bincount(self.regions[reached], minlength=len(self.centres)) / 2
        return np.where(away & kept[self.regions], np.cumsum(kept)[self.regions] - 1, -1)

    def reached_by(self, rows: Rows, labelled: Ints) -> Bools:
        """(s,) the sampled images that lie as near one of these images as they do to each other.

        Curators' labels are scattered over a concept, so a few of them speak for a wide region.
        """
        if len(labelled) < 2:
            return np.zeros(len(self.ids), bool)
        vectors = rows.take(labelled[:: 1 + len(labelled) // MOST_SAMPLED])
        reach = np.quantile(nearest(vectors[:: 1 + len(vectors) // 1024], vectors, 2)[0][:, 1], 0.9)
        return nearest(rows.take(self.ids), vectors, 1)[0][:, 0] <= reach


def survey(rows: Rows, seed: int, earlier: Survey | None) -> Survey:
    """Regions start from the earlier ones, so that the concepts made of them stay what they were."""
    ids = sample_ids(rows, MOST_SAMPLED, seed)
    if earlier and np.array_equal(ids, earlier.ids):
        return earlier
    vectors, count = rows.take(ids), round(np.sqrt(len(ids) / 2))
    kept = earlier.centres[:count] if earlier else vectors[:0]
    new = np.random.default_rng(seed).choice(len(ids), count - len(kept), replace=False)
    regions, centres = cluster(vectors, np.r_[kept, vectors[new]])
    return Survey(ids, nearest(vectors, vectors, NEIGHBOURS + 1)[1].astype(np.int32), regions, centres)


def cluster(points: Floats, centres: Floats) -> tuple[Ints, Floats]:
    """A few steps of k-means from the given centres."""
    for _ in range(8):
        members = nearest(points, centres, 1)[1]
        statistics = accumulate_top(points, members, np.ones((len(points), 1)), len(centres), "spherical")
        centres = np.where(statistics.counts[:, None] > 0, statistics.means, centres).astype(np.float32)
    return members[:, 0], centres
