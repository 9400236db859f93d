"""The steps of a transformer as graph nodes. A graph takes one picture or text, as (tokens, width)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ostend.encoders.graph import INPUT, Graph
from ostend.encoders.layers import HEAD_WIDTH, Block, Linear

_EPSILON = 1e-6
# Seven bits: without VNNI, x86 adds pairs of byte products in 16 bits, and eight would overflow.
_LARGEST_WEIGHT = 63
# How far below zero a GELU reaches.
_GELU_DIP = 0.17


@dataclass(frozen=True)
class Transformer:
    """With `quantised`, the large products run on 8-bit integers."""

    graph: Graph
    width: int
    gelu: Literal["none", "tanh"]
    quantised: bool

    def embed(self, patches: Linear) -> str:
        pixels = self.graph("CastLike", INPUT, np.float32(0))
        return self.graph("Add", self.graph("MatMul", pixels, patches.weight), patches.bias)

    def norm(self, tokens: str) -> str:
        return self.graph("LayerNormalization", tokens, np.ones(self.width), epsilon=_EPSILON)

    def linear(self, tokens: str, layer: Linear) -> str:
        if not self.quantised:
            return self.graph("Gemm", tokens, layer.weight, layer.bias)
        return self.graph("DynamicQuantizeMatMul", tokens, *_quantised(layer), "", layer.bias)

    def heads(self, tokens: str, parts: int) -> list[str]:
        """Splits (tokens, parts * width) into that many of (heads, tokens, head width)."""
        stacked = self.graph("Transpose", self.graph("Reshape", tokens, [0, -1, HEAD_WIDTH]), perm=[1, 0, 2])
        return self.graph.several(parts, "Split", stacked, num_outputs=parts)

    def attention(self, queries: str, keys: str, values: str, sizes: str | None = None) -> tuple[str, str]:
        """The result, and the attention (heads, queries, keys). A key counts as `sizes` tokens."""
        graph = self.graph
        scores = graph("FusedMatMul", queries, keys, transB=1)
        attention = graph("Softmax", graph("Add", scores, graph("Log", sizes)) if sizes else scores)
        mixed = graph("Transpose", graph("MatMul", attention, values), perm=[1, 0, 2])
        return graph("Reshape", mixed, [-1, self.width]), attention

    def attend(
        self, tokens: str, block: Block, sizes: str | None = None, only: int | None = None
    ) -> tuple[str, str]:
        """The first half of a block. With `only`, that token alone comes out."""
        queries, keys, values = self.heads(self.linear(self.norm(tokens), block.attend), 3)
        if only is not None:
            queries, tokens = (
                self.graph("Gather", queries, [only], axis=1),
                self.graph("Gather", tokens, [only]),
            )
        mixed, attention = self.attention(queries, keys, values, sizes)
        return self.graph("Add", tokens, self.linear(mixed, block.project)), attention

    def feed_forward(self, tokens: str, expand: Linear, contract: Linear) -> str:
        """The second half of a block."""
        graph = self.graph
        hidden = graph("Gelu", self.linear(self.norm(tokens), expand), approximate=self.gelu)
        if not self.quantised:
            return graph("Add", tokens, self.linear(hidden, contract))
        # A few tokens have huge activations. Each gets its own scale, or the rest would round to nothing.
        peaks = graph("Max", graph("ReduceMax", hidden, [1]), _GELU_DIP)
        product = graph("DynamicQuantizeMatMul", graph("Div", hidden, peaks), *_quantised(contract))
        return graph("Add", tokens, graph("Add", graph("Mul", product, peaks), contract.bias))


def _quantised(layer: Linear) -> tuple[np.ndarray, np.ndarray]:
    """Integer weights, and the step of each column."""
    steps = np.maximum(np.abs(layer.weight).max(axis=0) / _LARGEST_WEIGHT, np.finfo(np.float32).tiny)
    return np.round(layer.weight / steps).astype(np.int8), steps
