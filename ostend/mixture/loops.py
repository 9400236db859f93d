"""The compiled inner loops. They release the GIL and start no threads.

Scores and memberships are (components, rows), so that every loop runs along contiguous rows. Loops index
from zero into slices, as Numba vectorises only where it can prove that no index is negative. They avoid array
expressions, each of which adds seconds to the first run's compilation.
"""

from typing import Any

import numpy as np
from numba import njit

from ostend.arrays import Floats, Ints

BLOCK = 192  # rows that go to BLAS at a time

# Not the full fastmath set: infinities carry meaning here.
compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
in_order = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


@compiled
def centred_scores(
    rows: Floats, means: Floats, whitening: Floats, offsets: Floats, components: Ints, out: Floats
) -> None:
    """Scores with each mean taken off first. `whitening` is (components, d, d), or (components, 1, d)."""
    width, diagonal = rows.shape[1], whitening.shape[1] == 1
    gaps = np.zeros((BLOCK, width), whitening.dtype)
    whitened = np.empty((BLOCK, width), whitening.dtype)
    for place in range(len(components)):
        c, matrix = np.uint64(components[place]), whitening[place]
        for at in range(0, len(rows), BLOCK):
            block, target = rows[at : at + BLOCK], out[c][at : at + BLOCK]
            if diagonal:
                for b in range(len(block)):
                    norm = 0.0
                    for i in range(width):
                        scaled = (block[b, i] - means[c, i]) * matrix[0, i]
                        norm += scaled * scaled
                    target[b] = offsets[c] - norm / 2
                continue
            for b in range(len(block)):
                for i in range(width):
                    gaps[b, i] = block[b, i] - means[c, i]
            np.dot(gaps[: len(block)], matrix, whitened[: len(block)])
            for b in range(len(block)):
                norm = 0.0
                for i in range(width):
                    norm += np.float64(whitened[b, i]) * whitened[b, i]
                target[b] = offsets[c] - norm / 2


@compiled
def count_above(memberships: Floats, floor: np.floating) -> Ints:
    counts = np.zeros(len(memberships), np.int64)
    for c in range(len(memberships)):
        count = 0
        for n in range(memberships.shape[1]):
            count += memberships[c, n] > floor
        counts[c] = count
    return counts


def compress(memberships: Floats, floor: np.floating, counts: Ints) -> tuple[Ints, Ints, Floats]:
    """The memberships above `floor` as compressed sparse rows, leaving out components with a count of 0."""
    starts = np.concatenate([[0], counts.cumsum()])
    members, weights = np.empty(starts[-1] + 1, np.int64), np.empty(starts[-1])
    _compress(memberships, floor, starts, members, weights)
    return starts, members[:-1], weights


@in_order
def _compress(memberships: Floats, floor: np.floating, starts: Ints, members: Ints, weights: Floats) -> None:
    for c in range(len(memberships)):
        if starts[c] == starts[c + 1]:
            continue
        at = np.uint64(starts[c])
        for n in range(memberships.shape[1]):
            members[at] = n  # written every time: a branch here would be unpredictable
            at += np.uint64(memberships[c, n] > floor)
        for entry in range(starts[c], starts[c + 1]):
            weights[entry] = memberships[c, members[entry]]


@in_order
def centred_moments(
    rows: Floats, starts: Ints, members: Ints, weights: Floats, counts: Floats, means: Floats, scatter: Floats
) -> None:
    """Float64 moments of each component that has members, about its surest member.

    `scatter` is added to: (k, d, d), (1, d, d) to pool the components, or (k, 1, d) for diagonals.
    """
    height, width = scatter.shape[1:]
    gaps, part, sums = np.empty((BLOCK, width)), np.empty((height, width)), np.empty((1, width))
    for c in range(len(counts)):
        first, last = starts[c], starts[c + 1]
        if first == last:
            continue
        surest, count = first, 0.0
        for entry in range(first, last):
            count += weights[entry]
            surest = entry if weights[entry] > weights[surest] else surest
        origin, target = means[c], scatter[min(c, len(scatter) - 1)]
        for i in range(width):
            origin[i], sums[0, i] = rows[members[surest], i], 0
        for at in range(first, last, BLOCK):
            block = gaps[: min(BLOCK, last - at)]
            for b in range(len(block)):
                row, root = np.uint64(members[at + b]), np.sqrt(weights[at + b])
                for i in range(width):
                    block[b, i] = (rows[row, i] - origin[i]) * root
                for i in range(width):
                    sums[0, i] += block[b, i] * root
            if height == 1:
                for b in range(len(block)):
                    for i in range(width):
                        target[0, i] += block[b, i] * block[b, i]
            else:
                np.dot(block.T, block, part)
                for j in range(width):
                    for i in range(width):
                        target[j, i] += part[j, i]
        counts[c] = count
        for j in range(height):
            for i in range(width):
                target[j, i] -= sums[0, i] * sums[0, i if height == 1 else j] / count
        for i in range(width):
            means[c, i] += sums[0, i] / count


# exp(x) = 2^n exp(x - n log 2), with a Taylor series for the second factor. libm's does not vectorise.
_TAYLOR = 1 / np.cumprod(np.r_[1.0, 1:14])
_TAYLOR_32 = _TAYLOR.astype(np.float32)
_LOG_2_HIGH, _LOG_2_LOW = 0.693359375, -2.121944400546905827679e-4  # the first times n is exact


@njit(cache=True, fastmath={"contract"}, forceinline=True)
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
        return series * np.uint32((bits << 23) * (x > -70)).view(np.float32)
    whole = np.rint(x * (1 / np.log(2)))
    remainder = x - whole * _LOG_2_HIGH - whole * _LOG_2_LOW
    terms = _TAYLOR[13]
    for power in range(12, -1, -1):
        terms = terms * remainder + _TAYLOR[power]
    exponent = np.float64(whole + (2.0**52 + 1023)).view(np.uint64)
    return terms * np.uint64((exponent << np.uint64(52)) * np.uint64(x > -600)).view(np.float64)


@in_order
def normalise(scores: Floats, memberships: Floats, likelihoods: Floats) -> float:
    """Softmax over components, and each row's log-sum-exp. Returns the sum of tau log tau."""
    tau_log_tau = 0.0
    running = np.empty((3, 512), scores.dtype)
    for at in range(0, scores.shape[1], 512):
        length = min(512, scores.shape[1] - at)
        tops, totals, weighted = running[0][:length], running[1], running[2]
        for b in range(length):
            tops[b], totals[b], weighted[b] = scores[0, at + b], 0, 0
        for c in range(1, len(scores)):
            source = scores[c][at : at + 512]
            for b in range(len(tops)):
                tops[b] = np.fmax(tops[b], source[b])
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
