from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from ostend.learning.contract import Description
from ostend.search.ranking import Block
from ostend.storage.arrays import Arrays
from ostend.storage.shelves import Folder
from ostend.tasks import shuffling
from ostend.tasks.pools import InProcess


@pytest.mark.parametrize("came_sorted", [False, True])
def test_shards_get_whole_cells_while_no_piece_has_many_readers(tmp_path, monkeypatch, came_sorted):
    monkeypatch.setattr(shuffling, "MOST_READERS", 3)
    arrays, cells = Arrays(Folder(tmp_path)), 3 * np.random.default_rng(0).integers(90, size=1000)
    cells = np.sort(cells) if came_sorted else cells
    images = Block(np.arange(1000), Description.of_points(np.arange(1000, dtype=np.float32)[:, None]))
    pieces = [
        shuffling.write_piece(arrays, "run", images[rows], cells[rows]) for rows in np.split(images.ids, 10)
    ]
    readers, loads, read = Counter(), [], shuffling.read_pieces

    def counted(arrays, pieces):
        readers.update(piece.ref for piece in pieces)
        loads.append(sum(piece.sizes.sum() for piece in pieces))
        return read(arrays, pieces)

    monkeypatch.setattr(shuffling, "read_pieces", counted)
    shards = [counted(arrays, parts) for parts in shuffling.by_shard(arrays, "run", pieces, 50, InProcess())]
    assert len(shards) == 20
    assert max(readers.values()) <= 3
    assert max(loads) <= 150
    assert sorted(np.concatenate([block.ids for block, _ in shards])) == list(range(1000))
    for block, own in shards:
        assert (block.description.points[:, 0] == block.ids).all()
        assert (own == cells[block.ids]).all()
    assert all(one[1].max() < following[1].min() for one, following in pairwise(shards))
