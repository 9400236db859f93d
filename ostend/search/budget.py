"""How many rows a search must read to agree with reading all of them, measured on each index."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse

from ostend.arrays import Floats, Ints, squared_distances
from ostend.learning.contract import Description, Model, ranks_by_concepts
from ostend.search.layout import PAGE, Layout
from ostend.search.ranking import Block, best, ranker_for
from ostend.search.sieve import Sieve

EXHAUSTIVE_ROWS = 8192  # reading this many costs about a search's fixed work, and is exact
FEWEST_ROWS = 2048
QUERIES = 256
# The shares of the best images to be found: always, and while that reads at most this share of the rows.
NEEDED, WANTED, CHEAP_SHARE = 0.987, 0.992, 0.018
SIFTED = 0.999  # of the best images in the cells that are read, the share that a sieve must leave
WIDENED = 0.2  # the share of queries for which it leaves more rows than usual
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


def measured(layout: Layout, model: Model, queries: Description, parts: Sequence[Leaders]) -> Layout:
    """With the budget, and the sieve if any, that find the `leaders` of every shard."""
    sizes, rows = np.diff(layout.cell_starts), list(map(layout.rows_of, _best_of(parts)[1]))
    ranks = [ranker_for(model, queries[[number]]) for number in range(len(queries))]
    orders = [best(*layout.rank_cells(rank), layout.cell_starts, len(sizes)) for rank in ranks]
    befores = [np.cumsum(sizes[order]) - sizes[order] for order in orders]
    depths = [
        before[np.argsort(order)[layout.cell_starts.searchsorted(own, "right") - 1]] + 1
        for order, before, own in zip(orders, befores, rows, strict=True)
    ]
    needed, wanted = np.quantile(depths, [NEEDED, WANTED])
    layout = replace(layout, budget=int(max(FEWEST_ROWS, needed, min(wanted, CHEAP_SHARE * len(layout.ids)))))
    if not layout.sieve:
        return layout
    cells = [order[before < layout.budget] for order, before in zip(orders, befores, strict=True)]
    reached = [own[depth <= layout.budget] for own, depth in zip(rows, depths, strict=True)]
    return replace(layout, sieve=_meshed(layout.sieve, queries.points, cells, reached))


def _meshed(sieve: Sieve, points: Floats, cells: Sequence[Ints], wanted: Sequence[Ints]) -> Sieve | None:
    """The finest that leaves each query's `wanted` rows of its `cells`. None if it would leave too many."""
    found = [sieve.nearest(point, own, FEWEST_ROWS) for point, own in zip(points, cells, strict=True)]
    behind = np.array([estimates - estimates[PAGE - 1] for estimates, _ in found])
    margins, needs = np.quantile(behind, WIDENED, axis=0), []
    for gaps, (_, rows), own in zip(behind, found, wanted, strict=True):
        places = np.isin(rows, own).nonzero()[0]
        places = np.r_[places, np.full(len(own) - len(places), FEWEST_ROWS - 1)]
        needs.append(np.minimum(places, margins.searchsorted(gaps[places])))
    last = max(int(np.quantile(np.concatenate(needs), SIFTED)), PAGE)
    return replace(sieve, kept=last + 1, margin=float(margins[last])) if last < FEWEST_ROWS - 1 else None


def _memberships(images: Description, model: Model) -> scipy.sparse.csr_array:
    """Padding has no membership, and so may stand in any column."""
    starts = np.arange(len(images) + 1) * images.concepts.shape[1]
    entries = images.memberships.ravel(), np.maximum(images.concepts, 0).ravel(), starts
    return scipy.sparse.csr_array(entries, (len(images), model.concept_count))


def _best_of(parts: Sequence[Leaders]) -> Leaders:
    scores, ids = parts[0] if len(parts) == 1 else map(np.hstack, zip(*parts, strict=True))
    top = np.argpartition(scores, -min(PAGE, scores.shape[1]), axis=1)[:, -PAGE:]
    return np.take_along_axis(scores, top, 1), np.take_along_axis(ids, top, 1)
