"""The compiled inner loops. They release the GIL and start no threads.

Scores and memberships are (components, rows), so that every loop runs along contiguous rows. Loops index
from zero into slices, as Numba vectorises only where it can prove that no index is negative.
"""

from typing import Any

import numpy as np
from numba import njit

from ostend.arrays import Floats, Ints

BLOCK = 192  # rows expanded at a time
TILE = 320  # products expanded at a time: with BLOCK, what stays in the level 2 cache

# Not the full fastmath set: infinities carry meaning here.
compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
in_order = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


@in_order
def _load_block(rows: Floats, centre: Floats, scale: Floats, columns: Floats) -> None:
    """Fills `columns` with [1, (x - centre) * scale] transposed, and zeros after the last row."""
    columns[0] = 1
    if len(rows) < BLOCK:
        columns[:, len(rows) :] = 0
    for i in range(rows.shape[1]):
        column, shift, factor = columns[i + 1], centre[i], scale[i]
        for b in range(len(rows)):
            column[b] = (rows[b, i] - shift) * factor


@compiled
def _expand(columns: Floats, pairs: Ints, products: Floats) -> None:
    for p in range(len(pairs)):
        left, right = np.uint64(pairs[p, 0]), np.uint64(pairs[p, 1])
        for b in range(BLOCK):
            products[p, b] = columns[left, b] * columns[right, b]


@compiled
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
    """out[components] = offsets + coefficients @ products, tile by tile of `pairs` (tiles, size, 2)."""
    columns = np.empty((rows.shape[1] + 1, BLOCK), coefficients.dtype)
    products = np.empty((pairs.shape[1], BLOCK), coefficients.dtype)
    part = np.empty((len(components), BLOCK), coefficients.dtype)
    scores = np.empty_like(part)
    for at in range(0, len(rows), BLOCK):
        _load_block(rows[at : at + BLOCK], centre, scale, columns)
        for tile in range(len(pairs)):
            _expand(columns, pairs[tile], products)
            np.dot(coefficients[tile], products, part if tile else scores)
            if tile:
                for c in range(len(components)):
                    for b in range(BLOCK):
                        scores[c, b] += part[c, b]
        for c in range(len(components)):
            target, offset = out[components[c]][at : at + BLOCK], offsets[c]
            for b in range(len(target)):
                target[b] = scores[c, b] + offset


@compiled
def expanded_moments(
    rows: Floats, centre: Floats, pairs: Ints, memberships: Floats, components: Ints, precision: Any
) -> Floats:
    """memberships[components] @ products as (tiles, components, size), summed over blocks in float64."""
    columns = np.empty((rows.shape[1] + 1, BLOCK), precision)
    products = np.empty((pairs.shape[1], BLOCK), precision)
    weights = np.zeros((len(components), BLOCK), precision)
    part = np.empty((len(components), pairs.shape[1]), precision)
    moments = np.zeros((len(pairs), len(components), pairs.shape[1]))
    unscaled = np.ones(len(centre))
    for at in range(0, len(rows), BLOCK):
        _load_block(rows[at : at + BLOCK], centre, unscaled, columns)
        for c in range(len(components)):
            source = memberships[components[c]][at : at + BLOCK]
            for b in range(len(source)):
                weights[c, b] = source[b]
        for tile in range(len(pairs)):
            _expand(columns, pairs[tile], products)
            np.dot(weights, products.T, part)
            for c in range(len(components)):
                for p in range(part.shape[1]):
                    moments[tile, c, p] += part[c, p]
    return moments


@in_order
def centred_scores(rows: Floats, mean: Floats, whitening: Floats, offset: float, out: Floats) -> None:
    """One full component's scores, with the mean taken off first."""
    gaps = np.zeros((BLOCK, rows.shape[1]), whitening.dtype)
    whitened = np.empty_like(gaps)
    for at in range(0, len(rows), BLOCK):
        block = rows[at : at + BLOCK]
        for b in range(len(block)):
            for i in range(len(mean)):
                gaps[b, i] = block[b, i] - mean[i]
        np.dot(gaps, whitening, whitened)
        _subtract_half_norms(whitened, offset, out[at : at + BLOCK])


@compiled
def _subtract_half_norms(points: Floats, offset: float, out: Floats) -> None:
    for b in range(len(out)):
        norm = 0.0
        for i in range(points.shape[1]):
            norm += np.float64(points[b, i]) ** 2
        out[b] = offset - norm / 2


@compiled
def count_above(memberships: Floats, floor: float) -> Ints:
    counts = np.zeros(len(memberships), np.int64)
    for c in range(len(memberships)):
        count = 0
        for n in range(memberships.shape[1]):
            count += memberships[c, n] > floor
        counts[c] = count
    return counts


@compiled
def compress(memberships: Floats, floor: float, counts: Ints) -> tuple[Ints, Ints, Floats]:
    """The memberships above `floor` as compressed sparse rows, leaving out components with a count of 0."""
    starts = np.zeros(len(counts) + 1, np.int64)
    starts[1:] = np.cumsum(counts)
    members, weights = np.empty(starts[-1] + 1, np.int64), np.empty(starts[-1])
    for c in np.flatnonzero(counts):
        at = np.uint64(starts[c])
        for n in range(memberships.shape[1]):
            members[at] = n  # written every time: a branch here would be unpredictable
            at += np.uint64(memberships[c, n] > floor)
        for entry in range(starts[c], starts[c + 1]):
            weights[entry] = memberships[c, members[entry]]
    return starts, members[:-1], weights


@in_order
def centred_moments(
    rows: Floats, starts: Ints, members: Ints, weights: Floats, counts: Floats, means: Floats, scatter: Floats
) -> None:
    """Float64 moments of each component that has members, about its surest member.

    `scatter` is added to: (k, d, d), (1, d, d) to pool the components, or (k, 1, d) for diagonals.
    """
    width = rows.shape[1]
    gaps, part, sums = np.empty((BLOCK, width)), np.empty((scatter.shape[1], width)), np.empty(width)
    for c in np.flatnonzero(np.diff(starts)):
        mine, shares = members[starts[c] : starts[c + 1]], weights[starts[c] : starts[c + 1]]
        origin = rows[mine[shares.argmax()]].astype(np.float64)
        target = scatter[min(c, len(scatter) - 1)]
        sums[:] = 0
        for at in range(0, len(mine), BLOCK):
            block = gaps[: min(BLOCK, len(mine) - at)]
            for b in range(len(block)):
                row, root = np.uint64(mine[at + b]), np.sqrt(shares[at + b])
                for i in range(width):
                    block[b, i] = (rows[row, i] - origin[i]) * root
                for i in range(width):
                    sums[i] += block[b, i] * root
            if len(target) == 1:
                for b in range(len(block)):
                    for i in range(width):
                        target[0, i] += block[b, i] ** 2
            else:
                np.dot(block.T, block, part)
                for j in range(width):
                    for i in range(width):
                        target[j, i] += part[j, i]
        counts[c] = shares.sum()
        shift = sums / counts[c]
        means[c] = origin + shift
        for j in range(len(target)):
            for i in range(width):
                target[j, i] -= shift[i] * sums[i if len(target) == 1 else j]


# exp(x) = 2^n exp(x - n log 2), with a Taylor series for the second factor. libm's does not vectorise.
_TAYLOR = 1 / np.cumprod(np.r_[1.0, 1:14])
_TAYLOR_32 = _TAYLOR.astype(np.float32)
_LOG_2_HIGH, _LOG_2_LOW = 0.693359375, -2.121944400546905827679e-4  # the first times n is exact


@in_order
def _exp(x: Any) -> Any:
    """For x <= 0, and 0 well before the result or its products would be subnormal, which is slow."""
    if isinstance(x, np.float32):
        n = np.rint(x * np.float32(1 / np.log(2)))
        rest = x - n * np.float32(_LOG_2_HIGH) - n * np.float32(_LOG_2_LOW)
        series = _TAYLOR_32[7]
        for power in range(6, -1, -1):
            series = series * rest + _TAYLOR_32[power]
        # Adding 2^23 leaves the biased exponent in the low bits.
        bits = np.float32(n + np.float32(2**23 + 127)).view(np.uint32)
        return series * np.uint32(bits << 23).view(np.float32) if x > -70 else np.float32(0)
    whole = np.rint(x * (1 / np.log(2)))
    remainder = x - whole * _LOG_2_HIGH - whole * _LOG_2_LOW
    terms = _TAYLOR[13]
    for power in range(12, -1, -1):
        terms = terms * remainder + _TAYLOR[power]
    exponent = np.float64(whole + (2.0**52 + 1023)).view(np.uint64)
    return terms * np.uint64(exponent << np.uint64(52)).view(np.float64) if x > -600 else 0.0


@in_order
def normalise(scores: Floats, memberships: Floats, likelihoods: Floats) -> float:
    """Softmax over components, and each row's log-sum-exp. Returns the sum of tau log tau."""
    tau_log_tau = 0.0
    for at in range(0, scores.shape[1], 512):
        tops = scores[0][at : at + 512].copy()
        totals, weighted = np.zeros_like(tops), np.zeros_like(tops)
        for c in range(1, len(scores)):
            source = scores[c][at : at + 512]
            for b in range(len(tops)):
                tops[b] = source[b] if source[b] > tops[b] else tops[b]
        for c in range(len(scores)):
            source, target = scores[c][at : at + 512], memberships[c][at : at + 512]
            for b in range(len(tops)):
                gap = source[b] - tops[b]
                gap = np.float32(-700) if gap < -700 else gap
                share = _exp(gap)
                target[b] = share
                totals[b] += share
                weighted[b] += share * gap
        for b in range(len(tops)):
            log_total = np.log(totals[b])
            likelihoods[at + b] = np.float64(tops[b]) + log_total
            tau_log_tau += weighted[b] / totals[b] - log_total
            totals[b] = 1 / totals[b]
        for c in range(len(scores)):
            target = memberships[c][at : at + 512]
            for b in range(len(tops)):
                target[b] *= totals[b]
    return tau_log_tau
