"""How many rows a search must read to agree with reading all of them, measured on each index."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse

from ostend.arrays import Floats, Ints, squared_distances
from ostend.learning.contract import Description, Model, ranks_by_concepts
from ostend.search.layout import PAGE, Layout
from ostend.search.ranking import Block, best, ranker_for

EXHAUSTIVE_ROWS = 8192  # reading this many costs about a search's fixed work, and is exact
FEWEST_ROWS = 2048
QUERIES = 256
# The shares of the best images to be found: always, and while that reads at most this share of the rows.
NEEDED, WANTED, CHEAP_SHARE = 0.987, 0.992, 0.018
ROWS_AT_ONCE = 4096

Leaders = tuple[Floats, Ints]  # (queries, PAGE) scores and ids, in no order


def leaders(block: Block, model: Model, queries: Description) -> Leaders:
    """The best of these images for each query."""
    centre, parts = queries.points.mean(axis=0), []
    sought = _memberships(queries, model).T.toarray() if ranks_by_concepts(model) else None
    for at in range(0, len(block), ROWS_AT_ONCE):
        some = block[at : at + ROWS_AT_ONCE]
        distances = squared_distances(queries.points - centre, some.description.points - centre)
        shared = (
            np.zeros(1, np.float32) if sought is None else (_memberships(some.description, model) @ sought).T
        )
        parts.append(_best_of([(model.score(shared, distances), np.broadcast_to(some.ids, distances.shape))]))
    return _best_of(parts)


def budget_for(layout: Layout, model: Model, queries: Description, parts: Sequence[Leaders]) -> int:
    """From the `leaders` of every shard."""
    sizes, depths = np.diff(layout.cell_starts), []
    for number, ids in enumerate(_best_of(parts)[1]):
        order = best(*layout.rank_cells(ranker_for(model, queries[[number]])), layout.cell_starts, len(sizes))
        before = np.empty_like(sizes)
        before[order] = np.cumsum(sizes[order]) - sizes[order]
        depths.append(before[layout.cell_starts.searchsorted(layout.rows_of(ids), "right") - 1] + 1)
    needed, wanted = np.quantile(depths, [NEEDED, WANTED])
    return int(max(FEWEST_ROWS, needed, min(wanted, CHEAP_SHARE * len(layout.ids))))


def _memberships(images: Description, model: Model) -> scipy.sparse.csr_array:
    """Padding has no membership, and so may stand in any column."""
    starts = np.arange(len(images) + 1) * images.concepts.shape[1]
    entries = images.memberships.ravel(), np.maximum(images.concepts, 0).ravel(), starts
    return scipy.sparse.csr_array(entries, (len(images), model.concept_count))


def _best_of(parts: Sequence[Leaders]) -> Leaders:
    scores, ids = parts[0] if len(parts) == 1 else map(np.hstack, zip(*parts, strict=True))
    top = np.argpartition(scores, -min(PAGE, scores.shape[1]), axis=1)[:, -PAGE:]
    return np.take_along_axis(scores, top, 1), np.take_along_axis(ids, top, 1)
