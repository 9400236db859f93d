"""Pixels or text to vectors."""

from ostend.encoders.base import Encoder
from ostend.encoders.loading import fetch_weights, load_encoder
from ostend.encoders.spec import DEFAULT_ENCODER, METRICS, EncoderSpec, spec_for

__all__ = [
    "DEFAULT_ENCODER",
    "METRICS",
    "Encoder",
    "EncoderSpec",
    "fetch_weights",
    "load_encoder",
    "spec_for",
]
