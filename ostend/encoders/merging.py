"""Token merging: deep in a vision transformer, the patches of one sky or lawn say much the same."""

import numpy as np

from ostend.encoders.graph import Graph

# Added to a cosine, this puts it beyond every other.
_DECISIVE = 4.0


def merged(
    graph: Graph, tokens: str, sizes: str | None, attention: str, count: int, keep: int
) -> tuple[str, str]:
    """`keep` tokens in place of `count`, and how many patches each stands for. The class token stays first.

    A token is worth keeping as far as it is attended to and unlike every token before it.
    Each of the others is averaged into the kept one that it is most like.
    """
    directions = graph("LpNormalization", tokens)
    cosines = graph("FusedMatMul", directions, directions, transB=1)

    only_earlier = np.where(np.tri(count, k=-1), 0, -_DECISIVE)
    only_earlier[:, 0] = -_DECISIVE
    novelty = graph("Sub", 1.0, graph("ReduceMax", graph("Add", cosines, only_earlier), [1], keepdims=0))
    worth = graph("Mul", novelty, graph("ReduceMean", attention, [0, 1], keepdims=0))
    class_first = np.where(np.arange(count) == 0, np.inf, 0)
    _, kept = graph.several(2, "TopK", graph("Add", worth, class_first), [keep])

    # A kept token joins itself even beside its twin, so no group is empty; and none joins the class token.
    preference = np.eye(count) * _DECISIVE
    preference[1:, 0] = -_DECISIVE
    groups = graph("Hardmax", graph("Gather", graph("Add", cosines, preference), kept, axis=1))
    shares = graph("Transpose", groups)
    if sizes:
        shares = graph("Mul", shares, sizes)
    totals = graph("ReduceSum", shares, [1])
    return graph("Div", graph("MatMul", shares, tokens), totals), graph("Reshape", totals, [keep])
