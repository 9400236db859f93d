"""Builds a model's concept index, or patches that of the version before it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ostend.arrays import Ints
from ostend.learning.contract import Description, Model, describe_to_rank
from ostend.learning.rows import Partition, Rows, sample_ids
from ostend.search import budget
from ostend.search.cells import CellPlan, Cells, describe_cells, plan_cells, sample_size, sort_into_cells
from ostend.search.codes import Coder
from ostend.search.ranking import Block
from ostend.search.sieve import Sketcher
from ostend.storage.arrays import Arrays, Ref
from ostend.storage.models.indexes import (
    layout_over,
    open_index,
    write_block,
    write_directory,
    write_patch,
)
from ostend.storage.models.versions import VersionFiles
from ostend.tasks.pools import Pool
from ostend.tasks.shuffling import Piece, by_shard, read_pieces, write_piece

SHARD_ROWS = 1 << 16
SHARD_VALUES = 1 << 23  # a process checks a whole shard before it reads from it
FEWEST_SKETCHED = 50_000  # rows
PATCH_SHARE = 0.1  # of the rows, and never more than a shard


class Gauge(NamedTuple):
    """What an index needs if it is too large to be read whole."""

    queries: Description | None = None  # by which to measure how much a search must read
    coder: Coder | None = None
    sketcher: Sketcher | None = None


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
    parts = by_shard(arrays, lease, pieces, min(SHARD_ROWS, SHARD_VALUES // plan.width), pool)
    shards = list(pool.map(_merge, parts, model, gauge, arrays, lease))
    refs = [shard.ref for shard in shards]
    layout = layout_over(
        arrays,
        refs,
        np.r_[0, np.cumsum(np.concatenate([shard.cells.sizes for shard in shards]))],
        gauge.coder,
        gauge.sketcher,
        ids=np.concatenate([shard.ids for shard in shards]),
        concepts=np.concatenate([shard.concepts for shard in shards]),
        typical=Description.join([shard.cells.typical for shard in shards]),
        shard_starts=np.r_[0, np.cumsum([len(shard.ids) for shard in shards])],
        by_concept=plan.by_concept,
        budget=len(rows.ids),
    )
    if gauge.queries:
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


def _plan(rows: Rows, model: Model) -> tuple[CellPlan, Gauge]:
    ids = sample_ids(rows, sample_size(len(rows.ids)), seed=0)
    sample = describe_to_rank(model, rows.take(ids), ids)
    plan = plan_cells(sample, model, len(rows.ids))
    if len(rows.ids) <= budget.EXHAUSTIVE_ROWS:
        return plan, Gauge()
    ids = sample_ids(rows, budget.QUERIES, seed=1)
    queries, coder = describe_to_rank(model, rows.take(ids), ids), Coder.fitted_to(sample.points)
    # A sieve knows only distances.
    sifts = coder and not plan.by_concept and len(rows.ids) >= FEWEST_SKETCHED
    return plan, Gauge(queries, coder, Sketcher.fitted_to(sample.points) if sifts else None)


def _describe(partition: Partition, model: Model, plan: CellPlan, arrays: Arrays, lease: str) -> Piece:
    block = Block(partition.ids, model.describe(partition.vectors, partition.ids))
    return write_piece(arrays, lease, block, plan.cells_of(block.description))


def _merge(pieces: Sequence[Piece], model: Model, gauge: Gauge, arrays: Arrays, lease: str) -> Shard:
    block, cells = sort_into_cells(*read_pieces(arrays, pieces))
    described = describe_cells(block.description, cells, model.concept_count)
    leaders = budget.leaders(block, model, gauge.queries) if gauge.queries else None
    if gauge.coder:
        block = replace(block, codes=gauge.coder.encode(block.description.points))
    more = {"sketches": gauge.sketcher.encode(block.description.points)} if gauge.sketcher else {}
    ref = write_block(arrays, lease, block, "index", **more)
    return Shard(ref, described, block.ids, block.description.concepts[:, 0], leaders)
