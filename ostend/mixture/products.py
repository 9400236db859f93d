"""The kernel's two matrix products, fused with the expansion of rows into products of their columns.

BLAS would copy each expanded block into its own layout and read it back from the level 2 cache, which
costs a third of the time. Here the expansion is written once, into level 1, in the layout that one small
register tile reads. The tile is built from LLVM's portable vectors, as Numba cannot be told to keep sums
in registers. It shares this file with its callers because Numba's cache watches only their file.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from ostend.arrays import Floats, Ints
from ostend.mixture.loops import in_order

VECTOR_BYTES = 64 if "+avx512f" in get_host_cpu_features() else 32
GROUP = 5  # components in a tile: by two vectors, ten sums, which hides the latency within 16 registers
BLOCK = 384  # rows transposed at a time
DEPTH = 288  # products expanded at a time for scores
STRIP = 8  # and for moments

_emitted: Any = intrinsic  # untyped: its annotations count the typing context as a caller's argument


class _Vectors:
    """Emits unchecked vector operations on contiguous arrays of one float type, at flat offsets."""

    def __init__(self, context: Any, builder: Any, array_type: Any) -> None:
        self.context, self.builder = context, builder
        self.element = context.get_data_type(array_type.dtype)
        self.lanes = VECTOR_BYTES * 8 // array_type.dtype.bitwidth

    def start(self, kind: Any, array: Any, offset: Any) -> Any:
        return self.builder.gep(
            self.context.make_array(kind)(self.context, self.builder, array).data, [offset]
        )

    def _at(self, pointer: Any, offset: int, lanes: int) -> Any:
        place = self.builder.gep(pointer, [cgutils.intp_t(offset)])
        return self.builder.bitcast(place, ir.VectorType(self.element, lanes).as_pointer())

    def load(self, pointer: Any, offset: int, lanes: int) -> Any:
        return self.builder.load(self._at(pointer, offset, lanes), align=4)

    def store(self, vector: Any, pointer: Any, offset: int) -> None:
        self.builder.store(vector, self._at(pointer, offset, vector.type.count), align=4)

    def pick(self, vector: Any, lanes: list[int]) -> Any:
        mask = ir.Constant(ir.VectorType(cgutils.int32_t, len(lanes)), lanes)
        return self.builder.shuffle_vector(vector, vector, mask)

    def add_lanes(self, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            low, high = self.pick(vector, [*range(half)]), self.pick(vector, [*range(half, 2 * half)])
            vector = self.builder.fadd(low, high)
        return self.builder.extract_element(vector, cgutils.int32_t(0))

    def tile(self, left: Any, right: Any, steps: Any, repeated: int) -> list[list[Any]]:
        """Sums over steps of left (steps, GROUP, repeated) times right (steps, 2, lanes), lane by lane."""
        builder, lanes = self.builder, self.lanes
        zero = ir.Constant(ir.VectorType(self.element, lanes), None)
        sums = [[cgutils.alloca_once_value(builder, zero) for _ in range(2)] for _ in range(GROUP)]
        with cgutils.for_range(builder, steps) as loop:
            factors = builder.gep(left, [builder.mul(loop.index, cgutils.intp_t(GROUP * repeated))])
            pair = builder.gep(right, [builder.mul(loop.index, cgutils.intp_t(2 * lanes))])
            vectors = [self.load(pair, side * lanes, lanes) for side in range(2)]
            for c in range(GROUP):
                factor = self.load(factors, c * repeated, repeated)
                factor = self.pick(factor, [lane % repeated for lane in range(lanes)])
                for total, vector in zip(sums[c], vectors, strict=True):
                    term = builder.fmul(factor, vector, flags=["contract"])
                    builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        return [[builder.load(total) for total in row] for row in sums]


def _operands(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[_Vectors, list[Any]]:
    """Pointers for the three (array, offset) pairs with which each intrinsic's arguments begin."""
    emit = _Vectors(context, builder, signature.args[2])
    return emit, [emit.start(signature.args[at], *arguments[at : at + 2]) for at in (0, 2, 4)]


@_emitted
def _multiply(_: Any, out: Any, at: Any, left: Any, left_at: Any, right: Any, right_at: Any) -> Any:
    """One vector of `out` becomes one of `left` times one of `right`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit, (target, *factors) = _operands(context, builder, signature, arguments)
        emit.store(builder.fmul(*(emit.load(factor, 0, emit.lanes) for factor in factors)), target, 0)

    return types.void(out, types.intp, left, types.intp, right, types.intp), generate


@_emitted
def _add_scores(_: Any, out: Any, at: Any, left: Any, left_at: Any, right: Any, right_at: Any, n: Any) -> Any:
    """Adds to GROUP rows of `out` (k, BLOCK), two vectors each: coefficients times `n` products."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit, (target, coefficients, products) = _operands(context, builder, signature, arguments)
        for c, row in enumerate(emit.tile(coefficients, products, arguments[6], 1)):
            for side, total in enumerate(row):
                place = c * BLOCK + side * emit.lanes
                emit.store(builder.fadd(emit.load(target, place, emit.lanes), total), target, place)

    return types.void(out, types.intp, left, types.intp, right, types.intp, types.intp), generate


@_emitted
def _add_moments(
    _: Any, out: Any, at: Any, left: Any, left_at: Any, right: Any, right_at: Any, n: Any
) -> Any:
    """Adds to (2, GROUP) of the float64 `out`: memberships times two products, over `n` vectors of rows."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit, (target, memberships, products) = _operands(context, builder, signature, arguments)
        for c, row in enumerate(emit.tile(memberships, products, arguments[6], emit.lanes)):
            for side, total in enumerate(row):
                place = builder.gep(target, [cgutils.intp_t(side * GROUP + c)])
                term = builder.fpext(emit.add_lanes(total), ir.DoubleType())
                builder.store(builder.fadd(builder.load(place), term), place)

    return types.void(out, types.intp, left, types.intp, right, types.intp, types.intp), generate


@in_order
def _load_block(rows: Floats, at: int, centre: Floats, scale: Floats, columns: Floats) -> int:
    """Fills `columns` with [1, (x - centre) * scale] transposed, from row `at`. Returns the row count.

    The last row is repeated up to a whole tile, since leftovers there might be NaN.
    """
    count, tile = min(BLOCK, len(rows) - at), 2 * VECTOR_BYTES // columns.itemsize
    for first in range(0, count + -count % tile, 8):
        for i in range(rows.shape[1]):
            shift, factor = centre[i], scale[i]
            for step in range(8):
                row = np.uint64(min(at + first + step, len(rows) - 1))
                columns[i + 1, np.uint64(first + step)] = (rows[row, i] - shift) * factor
        for step in range(8):
            columns[0, first + step] = 1
    return count


@in_order
def group(coefficients: Floats, chosen: Ints) -> Floats:
    """The `chosen` of (k, products), laid out for the tile as (groups, products, GROUP)."""
    grouped = np.zeros((-(-len(chosen) // GROUP), coefficients.shape[1], GROUP), coefficients.dtype)
    for c in range(len(chosen)):
        source, index, place = np.uint64(chosen[c]), np.uint64(c // GROUP), np.uint64(c % GROUP)
        for p in range(coefficients.shape[1]):
            grouped[index, p, place] = coefficients[source, p]
    return grouped


@in_order
def expanded_scores(
    rows: Floats,
    centre: Floats,
    scale: Floats,
    pairs: Ints,
    coefficients: Floats,
    offsets: Floats,
    components: Ints,
    out: Floats,
) -> None:
    """out[components] = offsets + the products of `pairs` times `coefficients` (groups, products, GROUP)."""
    groups, size, _ = coefficients.shape
    lanes = VECTOR_BYTES // coefficients.itemsize
    columns = np.empty((rows.shape[1] + 1, BLOCK), coefficients.dtype)
    products = np.empty(DEPTH * 2 * lanes + lanes, coefficients.dtype)
    aligned = -np.int64(products.ctypes.data) % VECTOR_BYTES // products.itemsize
    scores = np.empty((groups * GROUP, BLOCK), coefficients.dtype)
    for at in range(0, len(rows), BLOCK):
        count = _load_block(rows, at, centre, scale, columns)
        scores.fill(0)
        for first in range(0, size, DEPTH):
            depth = min(DEPTH, size - first)
            for b in range(0, count, 2 * lanes):
                for p in range(depth):
                    pair = np.uint64(first + p)
                    left, right = pairs[pair, 0] * BLOCK + b, pairs[pair, 1] * BLOCK + b
                    place = aligned + p * 2 * lanes
                    _multiply(products, place, columns, left, columns, right)
                    _multiply(products, place + lanes, columns, left + lanes, columns, right + lanes)
                for g in range(groups):
                    source = (g * size + first) * GROUP
                    _add_scores(scores, g * GROUP * BLOCK + b, coefficients, source, products, aligned, depth)
        for c in range(len(components)):
            target, offset = out[components[c]][at : at + BLOCK], offsets[c]
            for b in range(len(target)):
                target[b] = scores[c, b] + offset


@in_order
def expanded_moments(
    rows: Floats, centre: Floats, pairs: Ints, memberships: Floats, components: Ints, precision: Any
) -> Floats:
    """memberships[components] times the products, as (groups, products, GROUP). Blocks add in float64."""
    groups, size = -(-len(components) // GROUP), len(pairs)
    columns = np.empty((rows.shape[1] + 1, BLOCK), precision)
    lanes = VECTOR_BYTES // columns.itemsize
    products, weights = np.empty(STRIP * BLOCK, precision), np.zeros(groups * GROUP * BLOCK, precision)
    moments, unscaled = np.zeros((groups, size, GROUP)), np.ones(len(centre))
    for at in range(0, len(rows), BLOCK):
        count = _load_block(rows, at, centre, unscaled, columns)
        steps = -(-count // lanes)
        if count < BLOCK:
            weights.fill(0)
        for c in range(len(components)):
            source, start = components[c] * len(rows) + at, c // GROUP * GROUP * BLOCK + c % GROUP * lanes
            for b in range(0, count, lanes):
                for lane in range(lanes):
                    if b + lane < count:
                        weights[np.uint64(start + b * GROUP + lane)] = memberships.flat[source + b + lane]
        for first in range(0, size, STRIP):
            for p in range(STRIP):
                left, right = pairs[first + p, 0] * BLOCK, pairs[first + p, 1] * BLOCK
                place = p // 2 * 2 * BLOCK + p % 2 * lanes
                for b in range(0, count, lanes):
                    _multiply(products, place + 2 * b, columns, left + b, columns, right + b)
            for g in range(groups):
                for p in range(0, STRIP, 2):
                    place = (g * size + first + p) * GROUP
                    _add_moments(moments, place, weights, g * GROUP * BLOCK, products, p * BLOCK, steps)
    return moments


@in_order
def shortlisted_scores(
    rows: Floats,
    starts: Ints,
    shortlists: Ints,
    centre: Floats,
    scale: Floats,
    pairs: Ints,
    coefficients: Floats,
    offsets: Floats,
    out: Floats,
) -> None:
    """Scores rows[starts[c] : starts[c + 1]] under `shortlists[c]` alone, into `out` (length, n)."""
    places = np.arange(len(out))
    for c in range(len(shortlists)):
        cell, chosen = rows[starts[c] : starts[c + 1]], shortlists[c]
        if len(cell):
            scores = np.empty((len(out), len(cell)), out.dtype)
            expanded_scores(
                cell, centre, scale, pairs, group(coefficients, chosen), offsets[chosen], places, scores
            )
            for place in range(len(out)):
                target = out[place][starts[c] : starts[c + 1]]
                for b in range(len(target)):
                    target[b] = scores[place, b]
