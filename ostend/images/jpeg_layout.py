"""Where a JPEG's parts lie. Marker codes are those of ITU-T T.81."""

import re
import struct
from typing import NamedTuple

import numpy as np

from ostend.images.picture import UnreadableImage

BASELINE, EXTENDED, PROGRESSIVE, HUFFMAN_TABLES = 0xC0, 0xC1, 0xC2, 0xC4
END_OF_IMAGE, START_OF_SCAN, RESTART_INTERVAL = 0xD9, 0xDA, 0xDD
TAGS = frozenset({*range(0xE0, 0xF0), 0xFE})
CODED = -1
_CHUNK = 1 << 16
_SEGMENT_START = re.compile(rb"\xff([^\x00\xff\xd0-\xd9])(..)", re.DOTALL)
_FRAME_HEADERS = frozenset(range(0xC0, 0xD0)) - {HUFFMAN_TABLES, 0xC8, 0xCC}

Segments = list[tuple[int, memoryview]]


class FrameHeader(NamedTuple):
    depth: int
    height: int
    width: int


def frame_header(segments: Segments) -> FrameHeader:
    for marker, content in segments:
        if marker in _FRAME_HEADERS:
            return FrameHeader(*struct.unpack_from(">BHH", content))
    raise UnreadableImage("cut off or damaged JPEG file: it does not state its size")


def is_whole(segments: Segments) -> bool:
    return segments[-1][1][-2:] == bytes([0xFF, END_OF_IMAGE])


def segments_of(data: bytes) -> Segments:
    """Each marker with its content, up to the first scan's header; then, as `CODED`, the rest of the image.

    That last part ends with the end marker, unless the file is cut off. Whatever follows the marker
    (a preview, a gain map, a motion photo's video) is left out.
    """
    segments, view, at, marker = [], memoryview(data), 2, 0
    while marker != START_OF_SCAN:
        found = _SEGMENT_START.search(data, at)  # Past any filler, which decoders skip too.
        if not found:
            raise UnreadableImage("cut off or damaged JPEG file: it ends before its pixels begin")
        marker, at = found[1][0], found.start(2) + int.from_bytes(found[2])
        segments.append((marker, view[found.end() : at]))
    return [*segments, (CODED, view[at : _end_of_image(data, at)])]


def _end_of_image(data: bytes, start: int) -> int:
    """Several times faster than `bytes.find`, which on a large photo would be a tenth of all the work."""
    values = np.frombuffer(data, np.uint8)
    for at in range(start, len(data) - 1, _CHUNK):
        chunk = values[at : at + _CHUNK + 1]
        found = (chunk[:-1] == 0xFF) & (chunk[1:] == END_OF_IMAGE)
        if found[first := int(found.argmax())]:
            return at + first + 2
    return len(data)
