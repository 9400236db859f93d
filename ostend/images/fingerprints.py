"""Hashes that follow a file's pixels and ignore its tags, so that a retagged file keeps its marks."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ostend.images.jpeg_layout import TAGS, Segments


def jpeg_fingerprint(segments: Segments) -> bytes:
    """Hashes the tables and coded scans, which fix every pixel, so nothing need be decoded."""
    digest = hashlib.sha256()
    for marker, content in segments:
        if marker not in TAGS:
            digest.update(content)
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
