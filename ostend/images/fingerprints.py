"""Hashes that follow a file's pixels and ignore its tags, so that a retagged file keeps its marks."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_START_OF_SCAN, _END_OF_IMAGE = 0xDA, b"\xff\xd9"
_TAG_SEGMENTS = {*range(0xE0, 0xF0), 0xFE}


def jpeg_fingerprint(data: bytes) -> bytes:
    """Hashes the tables and coded scans, which fix every pixel, so nothing need be decoded.

    What follows the image (a preview, a gain map, a motion photo's video) is left out.
    """
    digest, view, at = hashlib.sha256(), memoryview(data), 2
    while (marker := data[at + 1]) != _START_OF_SCAN or data[at] != 0xFF:
        if data[at] != 0xFF or marker in (0x00, 0xFF):  # Filler between segments, which decoders skip.
            at += 1
            continue
        end = at + 2 + int.from_bytes(view[at + 2 : at + 4])
        if marker not in _TAG_SEGMENTS:
            digest.update(view[at:end])
        at = end
    end = data.find(_END_OF_IMAGE, at)
    digest.update(view[at : end if end > 0 else len(data)])
    return digest.digest()


def pixel_fingerprint(planes: Iterable[NDArray[Any]]) -> bytes:
    """Hashes every frame in full: two stacks may well share their first."""
    digest = hashlib.sha256()
    for plane in planes:
        digest.update(f"{plane.shape} {plane.dtype}".encode())
        digest.update(np.ascontiguousarray(plane).data)
    return digest.digest()


def file_fingerprint(data: bytes) -> bytes:
    """For files with too many frames to decode them all. Their tags count as pixels."""
    return hashlib.sha256(data).digest()
