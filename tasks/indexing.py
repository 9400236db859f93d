"""Builds a model's concept index in Zarr, and opens it again."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ostend.arrays import Bundle, Ints
from ostend.learning.contract import Description, Model
from ostend.learning.rows import Partition, Rows, sample_ids
from ostend.search.cells import (
    CellPlan,
    Cells,
    pack_block,
    plan_cells,
    sample_size,
    sort_into_cells,
    unpack_block,
)
from ostend.search.index import Layout
from ostend.search.ranking import Block
from ostend.storage.arrays import Arrays, Ref
from ostend.storage.versions import VersionFiles
from ostend.tasks.pools import Pool

SHARD_ROWS = 1 << 16


class Shard(NamedTuple):
    ref: Ref
    cells: Cells
    ids: Ints
    concepts: Ints


def build_index(arrays: Arrays, lease: str, model: Model, rows: Rows, pool: Pool) -> VersionFiles:
    """Each partition is described and sorted by cell; then each cell's runs are brought together."""
    (plan,) = pool.map(_plan, [rows], model)
    shards = rows.map(_describe, model, plan, arrays, lease)
    if len(shards) > 1:
        sizes = np.zeros(len(plan.centres), int)
        for piece in shards:
            sizes[piece.cells.numbers] += piece.cells.sizes
        used = np.flatnonzero(sizes)
        shard_of = (np.cumsum(sizes[used]) - 1) // SHARD_ROWS
        ranges = [(cells[0], cells[-1]) for cells in np.split(used, np.flatnonzero(np.diff(shard_of)) + 1)]
        pieces = [(piece.ref, piece.cells.numbers, piece.cells.sizes) for piece in shards]
        shards = list(pool.map(_merge, ranges, pieces, model.concept_count, arrays, lease))
    directory = vars(Description.join([shard.cells.typical for shard in shards])) | {
        "ids": np.concatenate([shard.ids for shard in shards]),
        "likeliest": np.concatenate([shard.concepts for shard in shards]),
        "cell_starts": np.r_[0, np.cumsum(np.concatenate([shard.cells.sizes for shard in shards]))],
        "shard_starts": np.r_[0, np.cumsum([len(shard.ids) for shard in shards])],
    }
    return VersionFiles(
        arrays.write("models", lease, model.pack()),
        arrays.write("index", lease, Bundle(directory)),
        [shard.ref for shard in shards],
    )


def open_layout(arrays: Arrays, files: VersionFiles) -> Layout:
    """Shards are mapped, and checked, when a search first needs them."""
    directory = arrays.read(files.directory)
    ids, concepts, cells, shards = (
        directory.arrays[n] for n in ("ids", "likeliest", "cell_starts", "shard_starts")
    )
    shard = cache(lambda number: unpack_block(arrays.read(files.shards[number])))
    return Layout(ids, concepts, cells, unpack_block(directory).description, shards, shard)


def _plan(rows: Rows, model: Model) -> CellPlan:
    sample = sample_ids(rows, sample_size(len(rows.ids)), seed=0)
    return plan_cells(model.describe(rows.take(sample), sample), model.concept_count, len(rows.ids))


def _describe(partition: Partition, model: Model, plan: CellPlan, arrays: Arrays, lease: str) -> Shard:
    block = Block(partition.ids, model.describe(partition.vectors, partition.ids))
    return _write(block, plan.cells_of(block.description), model.concept_count, arrays, lease)


def _merge(
    span: tuple[int, int],
    pieces: Sequence[tuple[Ref, Ints, Ints]],
    concept_count: int,
    arrays: Arrays,
    lease: str,
) -> Shard:
    blocks, cells = [], []
    for ref, numbers, sizes in pieces:
        cell_of_row = np.repeat(numbers, sizes)
        rows = np.flatnonzero((cell_of_row >= span[0]) & (cell_of_row <= span[1]))
        if len(rows):
            blocks.append(unpack_block(arrays.read(ref))[rows])
            cells.append(cell_of_row[rows])
    return _write(Block.join(blocks), np.concatenate(cells), concept_count, arrays, lease)


def _write(block: Block, cell_of_row: Ints, concept_count: int, arrays: Arrays, lease: str) -> Shard:
    block, cells = sort_into_cells(block, cell_of_row, concept_count)
    return Shard(
        arrays.write("index", lease, pack_block(block)), cells, block.ids, block.description.concepts[:, 0]
    )
