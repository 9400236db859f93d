"""The two graphs of SigLIP base, which put pictures and texts into one space."""

from dataclasses import replace

import numpy as np

from ostend.encoders.graph import INPUT, Graph
from ostend.encoders.layers import (
    HEAD_WIDTH,
    Block,
    Linear,
    Weights,
    patch_embedding,
    side_by_side,
    spreading_rotation,
)
from ostend.encoders.transformer import Transformer

WIDTH, BLOCKS, GRID, TEXT_TOKENS = 768, 12, 14, 64
MEAN = DEVIATION = np.full(3, 0.5)


def image_graph(weights: Weights, exact: bool = False) -> bytes:
    """With `exact`, nothing is quantised, and the result is the publisher's."""
    rotation = spreading_rotation(WIDTH)
    positions = weights["vision_model.embeddings.position_embedding.weight"].reshape(GRID**2, WIDTH)
    patches = patch_embedding(weights, "vision_model.embeddings.patch_embedding", positions, MEAN, DEVIATION)
    graph = Graph(np.uint8, (GRID**2, len(patches.weight)))
    model = Transformer(graph, WIDTH, gelu="tanh", quantised=not exact)

    tokens = model.embed(patches.writing(rotation))
    for index in range(BLOCKS):
        block = _block(weights, f"vision_model.encoder.layers.{index}").rotated(rotation)
        tokens = model.feed_forward(model.attend(tokens, block), block.expand, block.contract)

    # One learned query pools the patches.
    head, model = "vision_model.head", replace(model, quantised=False)
    weight, bias = weights[f"{head}.attention.in_proj_weight"].T, weights[f"{head}.attention.in_proj_bias"]
    query = (weights[f"{head}.probe"][0] @ weight[:, :WIDTH] + bias[:WIDTH]) * HEAD_WIDTH**-0.5
    reader = Linear(weight[:, WIDTH:], bias[WIDTH:]).after_norm(weights, "vision_model.post_layernorm")
    keys, values = model.heads(model.linear(model.norm(tokens), reader.reading(rotation)), 2)
    pooled = model.attention(graph.constant(query.reshape(1, -1, HEAD_WIDTH)), keys, values)
    pooled = model.linear(pooled, Linear.named(weights, f"{head}.attention.out_proj"))
    expand = Linear.named(weights, f"{head}.mlp.fc1").after_norm(weights, f"{head}.layernorm")
    return graph.serialised(model.feed_forward(pooled, expand, Linear.named(weights, f"{head}.mlp.fc2")))


def text_graph(weights: Weights) -> bytes:
    """Not quantised: a search reads one text, and its error would fall on every result."""
    graph = Graph(np.int64, (TEXT_TOKENS,))
    model = Transformer(graph, WIDTH, gelu="tanh", quantised=False)
    words = graph("Gather", weights["text_model.embeddings.token_embedding.weight"], INPUT)
    tokens = graph("Add", words, weights["text_model.embeddings.position_embedding.weight"])
    for index in range(BLOCKS):
        block = _block(weights, f"text_model.encoder.layers.{index}")
        tokens = model.attend(tokens, block, only=-1 if index == BLOCKS - 1 else None)
        tokens = model.feed_forward(tokens, block.expand, block.contract)
    final = Linear.named(weights, "text_model.head").after_norm(weights, "text_model.final_layer_norm")
    return graph.serialised(model.linear(model.norm(tokens), final))


def _block(weights: Weights, name: str) -> Block:
    parts = (Linear.named(weights, f"{name}.self_attn.{part}_proj") for part in "qkv")
    return Block(
        side_by_side(*parts).after_norm(weights, f"{name}.layer_norm1"),
        Linear.named(weights, f"{name}.self_attn.out_proj"),
        Linear.named(weights, f"{name}.mlp.fc1").after_norm(weights, f"{name}.layer_norm2"),
        Linear.named(weights, f"{name}.mlp.fc2"),
    )
