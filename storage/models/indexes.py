"""A model version's index in Zarr: shards of cells, their directory, and a patch of what changed since."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any

import numpy as np

from ostend.arrays import Bundle, Ints
from ostend.learning.contract import Description
from ostend.search.codes import Coder
from ostend.search.index import Index
from ostend.search.layout import Layout, by_placing
from ostend.search.ranking import Block
from ostend.search.sieve import Sieve, Sketcher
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
    sketcher = vars(layout.sieve.sketcher) if layout.sieve else {}
    return arrays.write(
        "index", lease, Bundle(vars(layout.typical) | rows | bounds | coder | sketcher, facts)
    )


def layout_over(
    arrays: Arrays,
    shards: Sequence[Ref],
    cell_starts: Ints,
    coder: Coder | None,
    sketcher: Sketcher | None,
    **rest: Any,
) -> Layout:
    """Shards are mapped, and checked, when a search first needs them. The `rest` are fields of a layout."""

    def shard(number: int, *names: str) -> Block:
        found = arrays.read(shards[number], "ids", *names).arrays
        return _block(Bundle({"points": np.empty((len(found["ids"]), 0), np.float32)} | dict(found)))

    def sketches() -> Iterator[Ints]:
        return (arrays.read(ref, "sketches").arrays["sketches"] for ref in shards)

    return Layout(
        cell_starts=cell_starts,
        shard=cache(lambda number: shard(number, *_DESCRIBED, *(["codes"] if coder else []))),
        pointless=cache(lambda number: shard(number, *(name for name in _DESCRIBED if name != "points"))),
        coder=coder,
        sieve=Sieve(sketcher, cell_starts, sketches) if sketcher else None,
        **rest,
    )


def open_index(arrays: Arrays, files: VersionFiles) -> Index:
    directory = arrays.read(files.directory)
    stored = directory.arrays
    layout = layout_over(
        arrays,
        files.shards,
        stored["cell_starts"],
        Coder(stored["origin"], float(stored["step"])) if "step" in stored else None,
        Sketcher(*(stored[field.name] for field in fields(Sketcher))) if "slack" in stored else None,
        ids=stored["ids"],
        concepts=stored["likeliest"],
        typical=_block(directory).description,
        shard_starts=stored["shard_starts"],
        # Format 1 states no facts.
        **{"by_concept": True, "budget": max(8192, len(stored["ids"]) // 80)} | dict(directory.facts),
    )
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
