"""The steps of a transformer as graph nodes. A graph takes one picture or text, as (tokens, width)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import Literal

import numpy as np

from ostend.arrays import Floats
from ostend.encoders.graph import INPUT, Graph
from ostend.encoders.layers import HEAD_WIDTH, Block, Linear
from ostend.encoders.quantising import quantised

_EPSILON = 1e-6
# How far below zero a GELU reaches.
_GELU_DIP = 0.17


@dataclass(frozen=True)
class Transformer:
    """With `quantised`, the large products run on 8-bit integers.

    Without, `layer_inputs` collects what each product reads, in order. `moments` takes their second moments
    in that order, if they are known.
    """

    graph: Graph
    width: int
    gelu: Literal["none", "tanh"]
    quantised: bool
    moments: Iterator[Floats | None] = field(default_factory=lambda: repeat(None))
    layer_inputs: list[str] = field(default_factory=list)

    def embed(self, patches: Linear) -> str:
        pixels = self.graph("CastLike", INPUT, np.float32(0))
        return self.graph("Add", self.graph("MatMul", pixels, patches.weight), patches.bias)

    def norm(self, tokens: str) -> str:
        return self.graph("LayerNormalization", tokens, np.ones(self.width), epsilon=_EPSILON)

    def linear(self, tokens: str, layer: Linear) -> str:
        if not self.quantised:
            self.layer_inputs.append(tokens)
            return self.graph("Gemm", tokens, layer.weight, layer.bias)
        return self.graph(
            "DynamicQuantizeMatMul", tokens, *quantised(layer.weight, next(self.moments)), "", layer.bias
        )

    def heads(self, tokens: str, parts: int) -> list[str]:
        """Splits (tokens, parts * width) into that many of (tokens, heads, head width)."""
        stacked = self.graph("Reshape", tokens, [0, -1, HEAD_WIDTH])
        return self.graph.several(parts, "Split", stacked, axis=1, num_outputs=parts)

    def attention(self, queries: str, keys: str, values: str) -> str:
        graph = self.graph
        scores = graph("FusedMatMul", queries, keys, transB=1, transBatchA=1, transBatchB=1)
        mixed = graph("FusedMatMul", graph("Softmax", scores), values, transBatchB=1)
        return graph("Reshape", graph("Transpose", mixed, perm=[1, 0, 2]), [-1, self.width])

    def attend(self, tokens: str, block: Block, only: int | None = None) -> str:
        """The first half of a block. With `only`, that token alone comes out."""
        queries, keys, values = self.heads(self.linear(self.norm(tokens), block.attend), 3)
        if only is not None:
            queries, tokens = self.graph("Gather", queries, [only]), self.graph("Gather", tokens, [only])
        return self.graph("Add", tokens, self.linear(self.attention(queries, keys, values), block.project))

    def feed_forward(self, tokens: str, expand: Linear, contract: Linear) -> str:
        """The second half of a block."""
        graph = self.graph
        hidden = graph("Gelu", self.linear(self.norm(tokens), expand), approximate=self.gelu)
        if not self.quantised:
            return graph("Add", tokens, self.linear(hidden, contract))
        # A few tokens have huge activations. Each gets its own scale, or the rest would round to nothing.
        peaks = graph("Max", graph("ReduceMax", hidden, [1]), _GELU_DIP)
        product = graph(
            "DynamicQuantizeMatMul",
            graph("Div", hidden, peaks),
            *quantised(contract.weight, next(self.moments)),
        )
        return graph("Add", tokens, graph("Add", graph("Mul", product, peaks), contract.bias))
