"""A large JPEG at an eighth of its size, from the means of its 8 x 8 blocks alone.

libjpeg can scale by an eighth too, but still decodes every coefficient, and that is most of its work.
"""

from collections.abc import Iterator
from math import ceil

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from ostend.images import jpeg_layout as layout
from ostend.images.huffman import LONGEST_CODE, Bytes, Table, code_table, read_dc

BLOCK = 8
# The first scan of a progressive file may leave out low bits. Their worth, in levels, must stay unseen.
_COARSEST_STEP = 4
_MOST_BLOCKS_IN_UNIT = 10


def block_means(image: JpegImageFile, segments: layout.Segments) -> Image.Image | None:
    """None for an unusual, cut-off or damaged file: libjpeg is the judge of those."""
    try:
        return _block_means(image, segments)
    except (LookupError, ValueError):  # The headers disagree with each other.
        return None


def _block_means(image: JpegImageFile, segments: layout.Segments) -> Image.Image | None:
    parts = dict(segments)
    scan, coded = parts[layout.START_OF_SCAN], parts[layout.CODED]
    names = bytes(name for name, *_ in image.layer)
    if (
        not parts.keys() & {layout.BASELINE, layout.EXTENDED, layout.PROGRESSIVE}
        or not (image.mode == "L" or _is_ycbcr(image, names))
        or scan[1:-3:2] != names
        or not layout.is_whole(segments)
    ):
        return None
    has_ac = layout.PROGRESSIVE not in parts
    steps = [(image.quantization[table][0] << (scan[-1] & 15)) / BLOCK for *_, table in image.layer]
    # A unit holds (down, across) blocks of each component; with one component, always a single block.
    shapes = [(down, across) if image.layers > 1 else (1, 1) for _, across, down, _ in image.layer]
    counts = [down * across for down, across in shapes]
    if not all(counts) or sum(counts) > _MOST_BLOCKS_IN_UNIT:
        return None
    if not has_ac and (scan[-3] != 0 or max(steps) > _COARSEST_STEP):
        return None

    tables = dict(
        entry for marker, content in segments if marker == layout.HUFFMAN_TABLES for entry in _tables(content)
    )
    numbers = {name: number for number, name in enumerate(tables)}
    components = [
        (component, numbers[choice >> 4], numbers[0x10 | choice & 15] if has_ac else 0)
        for component, choice in enumerate(scan[2:-3:2])
    ]
    unit_height, unit_width = (BLOCK * max(sides) for sides in zip(*shapes, strict=True))
    rows, columns = ceil(image.height / unit_height), ceil(image.width / unit_width)
    dc = np.empty((rows * columns, sum(counts)), np.int32)
    restart = int.from_bytes(parts.get(layout.RESTART_INTERVAL, b"")[:2])
    blocks = np.repeat(components, counts, axis=0)
    if not read_dc(
        np.frombuffer(coded, np.uint8), np.stack(list(tables.values())), blocks, restart, has_ac, dc
    ):
        return None

    size = ceil(image.width / BLOCK), ceil(image.height / BLOCK)
    planes = []
    for values, step, (down, across) in zip(
        np.split(dc, np.cumsum(counts[:-1], dtype=int), axis=1), steps, shapes, strict=True
    ):
        plane = _plane(values.reshape(rows, columns, down, across), step)
        box = 0, 0, size[0] * across * BLOCK / unit_width, size[1] * down * BLOCK / unit_height
        planes.append(plane.resize(size, Image.Resampling.BILINEAR, box))
    return planes[0] if image.mode == "L" else Image.merge("YCbCr", planes).convert("RGB")


def _is_ycbcr(image: JpegImageFile, names: bytes) -> bool:
    return image.mode == "RGB" and names != b"RGB" and image.info.get("adobe_transform", 1) == 1


def _tables(content: memoryview) -> Iterator[tuple[int, Table]]:
    rest: Bytes = np.frombuffer(content, np.uint8)
    while len(rest):
        counts, symbols = rest[1 : 1 + LONGEST_CODE], rest[1 + LONGEST_CODE :]
        yield int(rest[0]), code_table(counts, symbols[: counts.sum()])
        rest = symbols[counts.sum() :]


def _plane(dc: NDArray[np.int32], step: float) -> Image.Image:
    """From (rows of units, columns of units, blocks down, blocks across)."""
    levels = dc.astype(np.float32) * step + 128.5
    levels = levels.clip(0, 255, out=levels).astype(np.uint8).swapaxes(1, 2)
    return Image.fromarray(levels.reshape(levels.shape[0] * levels.shape[1], -1))
