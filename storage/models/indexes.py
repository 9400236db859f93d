"""A model version's index in Zarr: shards of cells, their directory, and a patch of what changed since."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cache

import numpy as np

from ostend.arrays import Bundle, Ints
from ostend.learning.contract import Description
from ostend.search.codes import Coder
from ostend.search.index import Index
from ostend.search.layout import Layout, by_placing
from ostend.search.ranking import Block
from ostend.storage.arrays import Arrays, Ref
from ostend.storage.models.versions import VersionFiles

_DESCRIBED = [field.name for field in fields(Description)]


def write_block(arrays: Arrays, lease: str, block: Block, kind: str = "index", **more: Ints) -> Ref:
    extra = {
        name: column
        for name, column in (("cells", block.cells), ("codes", block.codes))
        if column is not None
    }
    return arrays.write(kind, lease, Bundle({"ids": block.ids} | vars(block.description) | extra | more))


def read_block(arrays: Arrays, ref: Ref) -> Block:
    return _block(arrays.read(ref))


def write_directory(arrays: Arrays, lease: str, layout: Layout) -> Ref:
    rows = {"ids": layout.ids, "likeliest": layout.concepts}
    bounds = {"cell_starts": layout.cell_starts, "shard_starts": layout.shard_starts}
    facts = {"by_concept": layout.by_concept, "budget": layout.budget}
    coder = {"origin": layout.coder.origin, "step": np.array(layout.coder.step)} if layout.coder else {}
    return arrays.write("index", lease, Bundle(vars(layout.typical) | rows | bounds | coder, facts))


def layout_over(arrays: Arrays, shards: Sequence[Ref], directory: Bundle) -> Layout:
    """Shards are mapped, and checked, when a search first needs them."""

    def pointless(number: int) -> Block:
        found = arrays.read(shards[number], "ids", *(name for name in _DESCRIBED if name != "points")).arrays
        return _block(Bundle(found | {"points": np.empty((len(found["ids"]), 0), np.float32)}))

    ids, concepts, cells, starts = map(
        directory.arrays.__getitem__, ("ids", "likeliest", "cell_starts", "shard_starts")
    )
    stored, facts = directory.arrays, directory.facts
    coder = Coder(stored["origin"], float(stored["step"])) if "step" in stored else None
    shard = cache(lambda number: read_block(arrays, shards[number]))
    # Format 1 states neither.
    by_concept, budget = facts.get("by_concept", True), facts.get("budget", max(8192, len(ids) // 80))
    typical = _block(directory).description
    return Layout(ids, concepts, cells, typical, starts, shard, cache(pointless), by_concept, budget, coder)


def open_index(arrays: Arrays, files: VersionFiles) -> Index:
    layout = layout_over(arrays, files.shards, arrays.read(files.directory))
    index = Index(layout, coder=layout.coder)
    if files.patch is None:
        return index
    patch = arrays.read(files.patch)
    return index.changed(patch.arrays["hidden"], by_placing(_block(patch)))


def write_patch(arrays: Arrays, lease: str, files: VersionFiles, index: Index) -> VersionFiles:
    """For an index that was opened from `files` and then changed. It shares their shards and directory."""
    assert index.layout
    hidden = index.layout.ids[:0] if index.hidden is None else index.layout.ids[index.hidden]
    blocks = index.loose or [Block(hidden[:0], index.layout.typical[:0])]
    loose = Block.join(
        [replace(block, cells=np.full(len(block), -1)) if block.cells is None else block for block in blocks]
    )
    return replace(files, patch=write_block(arrays, lease, loose[np.argsort(loose.ids)], hidden=hidden))


def _block(bundle: Bundle) -> Block:
    arrays = bundle.arrays
    return Block(
        arrays["ids"],
        Description(*map(arrays.__getitem__, _DESCRIBED)),
        arrays.get("cells"),
        arrays.get("codes"),
    )
