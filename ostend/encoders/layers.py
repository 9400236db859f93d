"""A transformer's weights, and the exact rewrites that make them cheap to run and safe to quantise."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ostend.arrays import Floats

Weights = Mapping[str, Floats]
HEAD_WIDTH = 64


@dataclass(frozen=True)
class Linear:
    """`x @ weight + bias`."""

    weight: Floats
    bias: Floats

    @classmethod
    def named(cls, weights: Weights, name: str) -> "Linear":
        return cls(weights[f"{name}.weight"].T, weights[f"{name}.bias"])

    def after_norm(self, weights: Weights, name: str) -> "Linear":
        """Takes over the gain and shift of the layer norm before it."""
        return Linear(
            weights[f"{name}.weight"][:, None] * self.weight,
            weights[f"{name}.bias"] @ self.weight + self.bias,
        )

    def scaled(self, gain: Floats | float) -> "Linear":
        return Linear(self.weight * gain, self.bias * gain)

    def reading(self, rotation: Floats) -> "Linear":
        return Linear(rotation.T @ self.weight, self.bias)

    def writing(self, rotation: Floats) -> "Linear":
        return Linear(self.weight @ rotation, self.bias @ rotation)


@dataclass(frozen=True)
class Block:
    """`attend` gives queries, keys and values side by side. It and `expand` follow a bare layer norm."""

    attend: Linear
    project: Linear
    expand: Linear
    contract: Linear

    def rotated(self, rotation: Floats) -> "Block":
        return Block(
            self.attend.reading(rotation),
            self.project.writing(rotation),
            self.expand.reading(rotation),
            self.contract.writing(rotation),
        )


def side_by_side(query: Linear, key: Linear, value: Linear) -> Linear:
    parts = [query.scaled(HEAD_WIDTH**-0.5), key, value]
    return Linear(np.hstack([part.weight for part in parts]), np.hstack([part.bias for part in parts]))


def patch_embedding(
    weights: Weights, name: str, positions: Floats, mean: Floats, deviation: Floats
) -> Linear:
    """From patches of bytes (row, column, colour) to tokens, with the pixels' normalisation folded in."""
    kernel = weights[f"{name}.weight"].transpose(2, 3, 1, 0) / deviation[:, None]
    shift = np.einsum("rckw,k->w", kernel, mean)
    return Linear(kernel.reshape(-1, kernel.shape[-1]) / 255, positions + weights[f"{name}.bias"] - shift)


def spreading_rotation(width: int) -> Floats:
    """A fixed random rotation of the tokens that layer norms cannot see, as it keeps (1, ..., 1) in place.

    A few channels of a trained transformer are far larger than the rest, and would use up all 8 bits.
    Rotated, they are spread over every channel.
    """
    turn = np.eye(width)
    # RandomState's stream is frozen, so every machine builds the same graph.
    turn[1:, 1:] = np.linalg.qr(np.random.RandomState(0).standard_normal((width - 1, width - 1))).Q
    normal = np.full(width, width**-0.5) - np.eye(width)[0]
    mirror = np.eye(width) - 2 * np.outer(normal, normal) / (normal @ normal)
    return (mirror @ turn @ mirror).astype(np.float32)
