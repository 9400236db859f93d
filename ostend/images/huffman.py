"""Reads only the DC coefficient of each block of a JPEG scan, and jumps over the rest.

Compiled code checks no bounds, and files are not to be trusted. Every index here is bounded by a
shift, by the size of the output, or by the check of `at` before each block.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Table = NDArray[np.uint16]
u64 = np.uint64

LONGEST_CODE = 16
# Two tables of this many bits stay in the first-level cache.
_JUMP_BITS = 12
_ENDS_BLOCK, _NO_JUMP = 128, 64
# More than the longest block: 64 codes and values of 31 bits each.
_SLACK = 512
_ONES = u64(0x0101010101010101)


def code_table(counts: Bytes, symbols: Bytes) -> Table:
    """For each next 16 bits: the symbol that they start with, times 256, plus its code's length; or 0."""
    lengths = np.repeat(np.arange(1, LONGEST_CODE + 1, dtype=np.uint16), counts)
    entries = np.repeat(symbols.astype(np.uint16) << 8 | lengths, 1 << (LONGEST_CODE - lengths))
    return np.pad(entries, (0, 2**LONGEST_CODE - len(entries)))


@njit(cache=True, nogil=True)
def _jump_table(codes: Table) -> Table:
    """For each next 12 bits: the coefficients that the codes in them cover, times 256, plus their bits."""
    jumps = np.empty(1 << _JUMP_BITS, np.uint16)
    for start in range(1 << _JUMP_BITS):
        bits = covered = 0
        while bits < _JUMP_BITS and covered < 48:
            entry = int(codes[(start << (LONGEST_CODE - _JUMP_BITS + bits)) & 0xFFFF])
            length, run, size = entry & 255, entry >> 12, entry >> 8 & 15
            if length == 0 or bits + length > _JUMP_BITS:
                break
            bits += length + size
            covered += _ENDS_BLOCK if size == 0 and run != 15 else run + 1
        jumps[start] = (covered if bits else _NO_JUMP) << 8 | bits
    return jumps


@njit(inline="always")
def _word(data: Bytes, at: np.uint64) -> np.uint64:
    """The compiler makes one load of this."""
    word = u64(0)
    for place in range(8):
        word = word << u64(8) | u64(data[at + u64(place)])
    return word


@njit(cache=True, nogil=True)
def _unstuffed(coded: Bytes) -> Bytes:
    """Without the zero that follows each 0xFF, up to the first marker that is no restart; then the slack."""
    plain = np.empty(len(coded) + _SLACK, np.uint8)
    read = written = u64(0)
    while read + u64(1) < u64(len(coded)):
        if read + u64(8) < u64(len(coded)):
            word = _word(coded, read)
            if not (~word - _ONES) & word & (_ONES << u64(7)):  # None of its eight bytes is 0xFF.
                for place in range(8):
                    plain[written + u64(place)] = word >> u64(56 - 8 * place)
                read, written = read + u64(8), written + u64(8)
                continue
        plain[written] = byte = coded[read]
        read += u64(1)
        if byte == 0xFF:
            if coded[read] == 0:
                read += u64(1)
            elif coded[read] & 0xF8 != 0xD0:
                break
        written += u64(1)
    plain[written : written + u64(_SLACK)] = 0
    return plain[: written + u64(_SLACK)]


@njit(inline="always")
def _refilled(
    plain: Bytes, at: np.uint64, window: np.uint64, held: np.uint64
) -> tuple[np.uint64, np.uint64, np.uint64]:
    """With 56 bits or more at the top of `window`, and no branch taken to get them."""
    return at + ((u64(63) - held) >> u64(3)), window | _word(plain, at) >> held, held | u64(56)


@njit(cache=True, nogil=True)
def read_dc(
    coded: Bytes, codes: Table, blocks: NDArray[np.int64], restart: int, has_ac: bool, out: NDArray[np.int32]
) -> bool:
    """Fills `out` (units, blocks in a unit). False if the scan is cut off or damaged.

    `codes` is (tables, 2**16). `blocks` holds, for each block of a unit, its component, DC and AC table.
    """
    plain = _unstuffed(coded)
    length = len(plain) - _SLACK
    jumps = np.empty((len(codes), 1 << _JUMP_BITS), np.uint16)
    for table in range(len(codes)):
        jumps[table] = _jump_table(codes[table])
    previous = np.zeros(len(blocks), np.int64)
    at = window = held = u64(0)
    for unit in range(len(out)):
        if restart and unit and unit % restart == 0:
            at -= held >> u64(3)
            if plain[at] != 0xFF or plain[at + u64(1)] & 0xF8 != 0xD0:
                return False
            at, window, held = at + u64(2), u64(0), u64(0)
            previous[:] = 0
        for block in range(len(blocks)):
            if np.int64(at) > length + 8:
                return False
            component, dc_table, ac_table = (
                u64(blocks[block, 0]),
                u64(blocks[block, 1]),
                u64(blocks[block, 2]),
            )
            at, window, held = _refilled(plain, at, window, held)
            entry = u64(codes[dc_table, window >> u64(48)])
            bits, size = entry & u64(255), entry >> u64(8) & u64(15)
            if bits == 0:
                return False
            value = np.int64(window << bits >> u64(1) >> (u64(63) - size))
            span = np.int64(1) << np.int64(size)
            previous[component] += value if 2 * value >= span else value + 1 - span
            out[unit, block] = previous[component]
            window, held = window << (bits + size), held - (bits + size)

            position = u64(1) if has_ac else u64(64)
            while position < u64(64):
                # Enough bits are left over for the look-up, so it need not wait for the refill.
                jump = u64(jumps[ac_table, window >> u64(64 - _JUMP_BITS)])
                at, window, held = _refilled(plain, at, window, held)
                bits, covered = jump & u64(63), jump >> u64(8)
                # A full block has no end code, so near its end a jump could run into the next block.
                if position + (covered & u64(_ENDS_BLOCK - 1)) >= u64(64):
                    entry = u64(codes[ac_table, window >> u64(48)])
                    if entry == 0:
                        return False
                    run, size = entry >> u64(12), entry >> u64(8) & u64(15)
                    bits = (entry & u64(255)) + size
                    covered = u64(_ENDS_BLOCK) if size == 0 and run != 15 else run + u64(1)
                window, held, position = window << bits, held - bits, position + covered
    return bool(np.int64(at - (held >> u64(3))) == length)
