"""Which concepts can matter where, so that an image's cost does not grow with their number."""

import numpy as np

from ostend.arrays import Floats, Ints, squared_distances
from ostend.learning.consensus.appearance import Appearance, blocks, likeliest
from ostend.learning.consensus.survey import cluster

CONTENDERS = 128
FEWEST_CONCEPTS = 256  # up to here, sorting images into districts costs what it saves
CONCEPTS_A_DISTRICT = 16
MOST_DISTRICTS = 96
MOST_POLLED = 16_384
RIVALS = 6


def draw_districts(appearance: Appearance, points: Floats, concepts: Ints) -> tuple[Floats, Ints]:
    """`Appearance.districts` and `contenders`, from examples and their concepts.

    The concepts of a district's examples and those nearest to them contend for it, then the nearest others.
    """
    count = len(appearance.offsets)
    points, concepts = points[:MOST_POLLED], concepts[:MOST_POLLED]
    wanted = min(count // CONCEPTS_A_DISTRICT, MOST_DISTRICTS, len(points))
    centres = cluster(points, points[np.linspace(0, len(points) - 1, wanted).astype(int)])[1]
    homes = squared_distances(points, centres).argmin(axis=1)
    claims = 1e-3 / (1 + appearance.component_distances(centres).min(axis=1))
    np.add.at(claims, (homes, concepts), RIVALS)
    for block in blocks(len(points), count):
        rivals = likeliest(-appearance.component_distances(points[block]).min(axis=1), RIVALS)[0]
        np.add.at(claims, (homes[block, None], rivals), 1 / np.arange(1, RIVALS + 1, dtype=np.float32))
    return centres, np.sort(np.argsort(-claims, axis=1, kind="stable")[:, :CONTENDERS]).astype(np.int32)
