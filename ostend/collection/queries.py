"""Queries from outside the collection: a picture, a vector or text, checked and encoded."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from sqlalchemy import Connection, select

from ostend.arrays import Floats
from ostend.encoders import EncoderSpec, load_encoder
from ostend.errors import OstendError
from ostend.images.sources import content_hash
from ostend.storage.schema.library import contents
from ostend.storage.store import State

if TYPE_CHECKING:
    from ostend.images.picture import Picture


def query_vector(state: State, image: Any, vector: Any, text: str | None) -> Floats:
    if sum(given is not None for given in (image, vector, text)) != 1:
        raise OstendError("Give one query: a key, an image, a vector or text.")
    if vector is not None:
        return _checked(vector, state)
    if image is not None and not state.spec.reads_images:
        raise OstendError(
            "This collection holds supplied vectors and cannot read a picture. Search by key or vector."
        )
    if text is not None and not (isinstance(text, str) and text.strip()):
        raise OstendError(f"A text query needs some words, not {text!r}.")
    if text is not None and not state.spec.reads_text:
        raise OstendError(
            f"Search by text needs the encoder siglip, and this collection's is {state.spec.name}."
        )
    encoder = load_encoder(state.spec)
    encoded: Floats = (
        encoder.encode([query_picture(image, state.spec)]) if text is None else encoder.encode_text([text])
    )
    return encoded[0]


def query_picture(image: Any, spec: EncoderSpec) -> "Picture":
    """From a path, a file's bytes, a PIL image or an array."""
    from ostend.images.decoding import decode, picture_from
    from ostend.images.picture import UnreadableImage

    if isinstance(image, bytes):
        return decode(image, spec.picture)
    if not isinstance(image, str | os.PathLike):
        return picture_from(image, spec.picture)
    try:
        return decode(_file_bytes(image), spec.picture)
    except UnreadableImage as error:
        raise OstendError(f"The query image {image} cannot be read: {error.reason}") from error


def held_image(connection: Connection, image: Any) -> int | None:
    """The collection's own image, if the query is one of its files."""
    if not isinstance(image, bytes | str | os.PathLike):
        return None
    digest = content_hash(image if isinstance(image, bytes) else _file_bytes(image))
    return connection.scalar(select(contents.c.image).where(contents.c.hash == digest))


def _file_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise OstendError(f"The query image {path} cannot be read: {error.strerror}.") from error


def _checked(vector: Any, state: State) -> Floats:
    try:
        with np.errstate(over="ignore"):
            values = np.array(vector, np.float32)
    except (TypeError, ValueError) as error:
        raise OstendError(f"The query vector must hold numbers: {error}") from error
    values = values[0] if values.ndim == 2 and len(values) == 1 else values
    if values.ndim != 1 or len(values) != (state.width or len(values)):
        raise OstendError(
            f"The query vector has the shape {values.shape}, and the collection's have {state.width} values."
        )
    if not np.isfinite(values).all():
        raise OstendError("The query vector holds NaN or infinity.")
    if state.spec.metric == "cosine" and not values.any():
        raise OstendError("The query vector is all zeros, which has no direction for the cosine metric.")
    return values
