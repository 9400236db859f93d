"""Brings each cell's images together, from the partitions that they were described in."""

import math
from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ostend.arrays import Ints
from ostend.search.cells import sort_into_cells
from ostend.search.ranking import Block
from ostend.storage.arrays import SCRATCH, Arrays, Ref
from ostend.storage.models.indexes import read_block, write_block
from ostend.tasks.pools import Pool

MOST_READERS = 64  # steps that read one piece, each of which may have to fetch and check all of it


class Piece(NamedTuple):
    """Stored images that are sorted by cell, or a stretch of them."""

    ref: Ref
    cells: Ints
    sizes: Ints
    start: int = 0


class Band(NamedTuple):
    """Shards that follow each other, and where their images lie so far."""

    bounds: Ints  # (shards + 1,) in cells
    pieces: list[Piece]


def write_piece(arrays: Arrays, lease: str, block: Block, cells: Ints) -> Piece:
    block, cells = sort_into_cells(block, cells)
    return Piece(write_block(arrays, lease, block, SCRATCH), *np.unique(cells, return_counts=True))


def read_pieces(arrays: Arrays, pieces: Sequence[Piece]) -> tuple[Block, Ints]:
    """Their images, and the cell of each."""
    # Copied out one by one: every piece that stays mapped counts in full against a worker's memory limit.
    blocks = [read_block(arrays, one.ref)[one.start + np.arange(one.sizes.sum())] for one in pieces]
    return Block.join(blocks), np.concatenate([np.repeat(one.cells, one.sizes) for one in pieces])


def by_shard(
    arrays: Arrays, lease: str, pieces: list[Piece], shard_rows: int, pool: Pool
) -> list[list[Piece]]:
    """For each shard of about so many rows, the stretches that hold its images.

    If every shard read every piece, the work would grow with the square of the collection. So many shards
    are first joined in bands, and those in narrower ones.
    """
    sizes = np.zeros(max(piece.cells[-1] for piece in pieces) + 1, int)
    for piece in pieces:
        sizes[piece.cells] += piece.sizes
    used = np.flatnonzero(sizes)
    firsts = used[np.unique((np.cumsum(sizes[used]) - 1) // shard_rows, return_index=True)[1]]
    bands, passes = [Band(np.r_[firsts, len(sizes)], pieces)], math.ceil(math.log(len(firsts), MOST_READERS))
    for _ in range(passes - 1):
        bands = [part for band in bands for part in _divided(band, math.ceil(len(firsts) ** (1 / passes)))]
        loads = [_loads(band.pieces, shard_rows) for band in bands]
        joined = list(pool.map(_join, chain(*loads), arrays, lease))
        for spent in pieces:
            arrays.delete(spent.ref.path)
        pieces, left = joined, iter(joined)
        bands = [
            Band(band.bounds, list(islice(left, len(own)))) for band, own in zip(bands, loads, strict=True)
        ]
    return [shard.pieces for band in bands for shard in _divided(band, len(band.bounds))]


def _divided(band: Band, parts: int) -> list[Band]:
    shards = np.arange(len(band.bounds) - 1)
    narrower = (band.bounds[own[0] : own[-1] + 2] for own in np.array_split(shards, min(parts, len(shards))))
    return [Band(bounds, _stretches(band.pieces, bounds[[0, -1]])) for bounds in narrower]


def _stretches(pieces: Sequence[Piece], span: Ints) -> list[Piece]:
    """What each piece holds of these cells."""
    cuts = [(piece, slice(*piece.cells.searchsorted(span))) for piece in pieces]
    return [
        Piece(piece.ref, piece.cells[cut], piece.sizes[cut], int(piece.sizes[: cut.start].sum()))
        for piece, cut in cuts
        if cut.start < cut.stop
    ]


def _loads(pieces: Sequence[Piece], rows: int) -> list[list[Piece]]:
    """By their rows and not their number, as images that came in together may all lie in one band."""
    numbers = (np.cumsum([piece.sizes.sum() for piece in pieces]) - 1) // rows
    return [
        [pieces[at] for at in np.flatnonzero(numbers == number).tolist()] for number in np.unique(numbers)
    ]


def _join(pieces: Sequence[Piece], arrays: Arrays, lease: str) -> Piece:
    return write_piece(arrays, lease, *read_pieces(arrays, pieces))
