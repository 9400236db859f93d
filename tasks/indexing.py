"""Builds a model's concept index, or patches that of the version before it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ostend.arrays import Bundle, Ints
from ostend.learning.contract import Description, Model, describe_to_rank
from ostend.learning.rows import Partition, Rows, sample_ids
from ostend.search import budget
from ostend.search.cells import CellPlan, Cells, describe_cells, plan_cells, sample_size, sort_into_cells
from ostend.search.codes import Coder
from ostend.search.ranking import Block
from ostend.storage.arrays import SCRATCH, Arrays, Ref
from ostend.storage.models.indexes import (
    layout_over,
    open_index,
    read_block,
    write_block,
    write_directory,
    write_patch,
)
from ostend.storage.models.versions import VersionFiles
from ostend.tasks.pools import Pool

SHARD_ROWS = 1 << 16
SHARD_VALUES = 1 << 23  # a process checks a whole shard before it reads from it
PATCH_SHARE = 0.1  # of the rows, and never more than a shard


class Piece(NamedTuple):
    """One partition's images, sorted by cell."""

    ref: Ref
    cells: Ints
    sizes: Ints


class Gauge(NamedTuple):
    """For an index that is too large to be read whole."""

    queries: Description  # by which to measure how much a search must read
    coder: Coder | None


class Shard(NamedTuple):
    ref: Ref
    cells: Cells
    ids: Ints
    concepts: Ints
    leaders: budget.Leaders | None


def build_index(arrays: Arrays, lease: str, model: Model, rows: Rows, pool: Pool) -> tuple[Ref, list[Ref]]:
    """The directory and the shards. Each partition is sorted by cell; then each cell's runs are joined."""
    ((plan, gauge),) = pool.map(_plan, [rows], model)
    pieces = rows.map(_describe, model, plan, arrays, lease)
    sizes = np.zeros(plan.firsts[-1], int)
    for piece in pieces:
        sizes[piece.cells] += piece.sizes
    used = np.flatnonzero(sizes)
    shard_of = (np.cumsum(sizes[used]) - 1) // min(SHARD_ROWS, SHARD_VALUES // plan.slots[0].points.shape[1])
    spans = [(cells[0], cells[-1] + 1) for cells in np.split(used, np.flatnonzero(np.diff(shard_of)) + 1)]
    shards = list(pool.map(_merge, (_stretches(pieces, span) for span in spans), model, gauge, arrays, lease))

    directory = vars(Description.join([shard.cells.typical for shard in shards])) | {
        "ids": np.concatenate([shard.ids for shard in shards]),
        "likeliest": np.concatenate([shard.concepts for shard in shards]),
        "cell_starts": np.r_[0, np.cumsum(np.concatenate([shard.cells.sizes for shard in shards]))],
        "shard_starts": np.r_[0, np.cumsum([len(shard.ids) for shard in shards])],
    }
    refs, facts = [shard.ref for shard in shards], {"by_concept": plan.by_concept, "budget": len(rows.ids)}
    layout = layout_over(arrays, refs, Bundle(directory, facts))
    if gauge:
        layout = replace(layout, coder=gauge.coder)  # first, since the budget depends on how cells are ranked
        leaders = [shard.leaders for shard in shards if shard.leaders]
        layout = replace(layout, budget=budget.budget_for(layout, model, gauge.queries, leaders))
    return write_directory(arrays, lease, layout), refs


def patch_index(
    arrays: Arrays, lease: str, files: VersionFiles, model: Model, rows: Rows, marked: Ints, new: Ints
) -> VersionFiles | None:
    """For a model that describes all but the `marked` images as that of `files` does. None for too many.

    `new` are those that came, went or got another vector.
    """
    changed = np.union1d(marked, new)
    index, present = open_index(arrays, files).changed(changed, []), changed[np.isin(changed, rows.ids)]
    layout, loose = index.layout, sum(map(len, index.loose))
    assert layout
    placeable = np.isin(present, layout.ids) & ~np.isin(present, new)
    always_read = np.sum(~placeable) + sum(len(block) for block in index.loose if block.cells is None)
    patched = max(loose + len(present), len(layout.ids) + loose - index.size)
    if patched > min(PATCH_SHARE * len(layout.ids), SHARD_ROWS) or always_read > 2 * layout.budget:
        return None
    if len(present):
        block = Block(present, model.describe(rows.take(present), present))
        index = index.changed(present[:0], [*layout.place(block[placeable]), block[~placeable]])
    return write_patch(arrays, lease, files, index)


def _plan(rows: Rows, model: Model) -> tuple[CellPlan, Gauge | None]:
    ids = sample_ids(rows, sample_size(len(rows.ids)), seed=0)
    sample = describe_to_rank(model, rows.take(ids), ids)
    plan = plan_cells(sample, model, len(rows.ids))
    if len(rows.ids) <= budget.EXHAUSTIVE_ROWS:
        return plan, None
    ids = sample_ids(rows, budget.QUERIES, seed=1)
    return plan, Gauge(describe_to_rank(model, rows.take(ids), ids), Coder.fitted_to(sample.points))


def _describe(partition: Partition, model: Model, plan: CellPlan, arrays: Arrays, lease: str) -> Piece:
    block = Block(partition.ids, model.describe(partition.vectors, partition.ids))
    block, cells = sort_into_cells(block, plan.cells_of(block.description))
    return Piece(write_block(arrays, lease, block, SCRATCH), *np.unique(cells, return_counts=True))


def _stretches(pieces: Sequence[Piece], span: tuple[int, int]) -> list[tuple[int, Piece]]:
    """What each piece holds of these cells, with the row at which that starts."""
    cuts = [(piece, slice(*piece.cells.searchsorted(span))) for piece in pieces]
    return [
        (int(piece.sizes[: cut.start].sum()), Piece(piece.ref, piece.cells[cut], piece.sizes[cut]))
        for piece, cut in cuts
        if cut.start < cut.stop
    ]


def _merge(
    stretches: Sequence[tuple[int, Piece]],
    model: Model,
    gauge: Gauge | None,
    arrays: Arrays,
    lease: str,
) -> Shard:
    # Copied out one by one: every piece that stays mapped counts in full against a worker's memory limit.
    blocks = [
        read_block(arrays, piece.ref)[start + np.arange(piece.sizes.sum())] for start, piece in stretches
    ]
    cells = np.concatenate([np.repeat(piece.cells, piece.sizes) for _, piece in stretches])
    block, cells = sort_into_cells(Block.join(blocks), cells)
    described = describe_cells(block.description, cells, model.concept_count)
    leaders = budget.leaders(block, model, gauge.queries) if gauge else None
    if gauge and gauge.coder:
        block = replace(block, codes=gauge.coder.encode(block.description.points))
    return Shard(
        write_block(arrays, lease, block), described, block.ids, block.description.concepts[:, 0], leaders
    )
