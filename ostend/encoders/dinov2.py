"""The graph of DINOv2-small: from 256 patches to the class token."""

from dataclasses import replace

import numpy as np

from ostend.arrays import Floats
from ostend.encoders.graph import Graph
from ostend.encoders.layers import Block, Linear, Weights, patch_embedding, side_by_side, spreading_rotation
from ostend.encoders.quantising import drawn_pictures, second_moments
from ostend.encoders.squares import patches_of
from ostend.encoders.transformer import Transformer

WIDTH, BLOCKS, PATCH, GRID, TRAINED_GRID = 384, 12, 14, 16, 37
DRAWN_PICTURES = 24
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def image_graph(weights: Weights, exact: bool = False) -> bytes:
    """With `exact`, nothing is quantised, and the result is the publisher's."""
    plain = _transformer(quantised=False)
    vector = _class_token(plain, weights)
    if exact:
        return plain.graph.serialised(vector)
    pictures = (patches_of(picture, GRID**2) for picture in drawn_pictures(DRAWN_PICTURES, GRID * PATCH))
    moments = second_moments(plain.graph.serialised(*plain.layer_inputs), pictures)
    fast = replace(_transformer(quantised=True), moments=iter(moments))
    return fast.graph.serialised(_class_token(fast, weights))


def _transformer(quantised: bool) -> Transformer:
    return Transformer(Graph(np.uint8, (GRID**2, 3 * PATCH**2)), WIDTH, "none", quantised)


def _class_token(model: Transformer, weights: Weights) -> str:
    graph, rotation = model.graph, spreading_rotation(WIDTH)
    positions = weights["embeddings.position_embeddings"].reshape(1 + TRAINED_GRID**2, WIDTH)
    patches = patch_embedding(
        weights, "embeddings.patch_embeddings.projection", _regridded(positions[1:]), MEAN, DEVIATION
    )
    class_token = (weights["embeddings.cls_token"][0] + positions[:1]) @ rotation
    tokens = graph("Concat", class_token, model.embed(patches.writing(rotation)), axis=0)
    *blocks, last = (_block(weights, f"encoder.layer.{index}").rotated(rotation) for index in range(BLOCKS))
    for block in blocks:
        tokens = model.feed_forward(model.attend(tokens, block), block.expand, block.contract)

    # Only the class token is read in the end, and for one token full precision is nearly free.
    token = model.attend(tokens, last, only=0)
    model = replace(model, quantised=False, layer_inputs=[])
    token = model.feed_forward(token, last.expand, last.contract)
    final = Linear(np.eye(WIDTH), np.zeros(WIDTH)).after_norm(weights, "layernorm").reading(rotation)
    return model.linear(model.norm(token), final)


def _block(weights: Weights, name: str) -> Block:
    parts = (
        Linear.named(weights, f"{name}.attention.attention.{part}") for part in ("query", "key", "value")
    )
    return Block(
        side_by_side(*parts).after_norm(weights, f"{name}.norm1"),
        Linear.named(weights, f"{name}.attention.output.dense").scaled(
            weights[f"{name}.layer_scale1.lambda1"]
        ),
        Linear.named(weights, f"{name}.mlp.fc1").after_norm(weights, f"{name}.norm2"),
        Linear.named(weights, f"{name}.mlp.fc2").scaled(weights[f"{name}.layer_scale2.lambda1"]),
    )


def _regridded(positions: Floats) -> Floats:
    """The positions of the grid it was trained on, interpolated as by PyTorch's bicubic mode."""
    centres = (np.arange(GRID) + 0.5) * TRAINED_GRID / GRID - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    gap, a = np.abs(centres[:, None] - taps), -0.75
    shares = np.where(gap <= 1, ((a + 2) * gap - (a + 3)) * gap**2 + 1, a * (((gap - 5) * gap + 8) * gap - 4))
    along = np.einsum("gt,gts->gs", shares, np.eye(TRAINED_GRID)[taps.clip(0, TRAINED_GRID - 1)])
    return np.kron(along, along) @ positions
