"""The rows of each partition as binary codes in blocks: the signs of their rotated residuals.

A partition's rows are in order of their residuals' lengths, so the 64 lanes of a word have much the
same length, and can share a threshold. All of this can be made again from the packed vectors.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash._util.jit import compiled, inlined
from kinhash.index import bit_planes, parallel
from kinhash.index.arrays import LANES, Blocks, Floats, Integers, RowNumbers, Words
from kinhash.index.bit_planes import PLANE_WORDS
from kinhash.index.control import Control
from kinhash.index.simd import bits_above
from kinhash.index.vectors.packing import Packed, prefetch_row, unpack_residual
from kinhash.index.vectors.turning import turn

SHORTEST = 0
LONGEST = 1
_WORK_A_BIT = 32


class Layout(NamedTuple):
    blocks: Blocks
    first_blocks: Integers  # (n_centres + 1,)
    sizes: Integers  # (n_centres,), in rows
    rows: NDArray[np.uint32]  # (512 * n_blocks,): what is in each lane
    lengths: Floats  # (n_blocks, 2, 8): the `SHORTEST` and the `LONGEST` residual of each word

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)


def laid_out(
    packed: Packed, rows: RowNumbers, centres: Floats, signs: Floats, thread_limit: int | None
) -> Layout:
    """The layout of some rows, each of which goes in both of its partitions."""
    homes = packed.facts["home"][rows]
    seconds = packed.facts["second"][rows]
    has_two = homes != seconds
    partitions = np.append(homes, seconds[has_two])
    entries = np.append(rows, rows[has_two])
    sizes = np.bincount(partitions, minlength=len(centres))
    members = np.split(entries[np.argsort(partitions, kind="stable")], np.cumsum(sizes)[:-1])

    n_bits = signs.shape[1]
    first_blocks = np.append(0, np.cumsum((sizes + LANES - 1) // LANES))
    n_blocks = first_blocks[-1]
    layout = Layout(
        bit_planes.empty_blocks(n_blocks, n_bits // 8),
        first_blocks,
        sizes,
        np.zeros(n_blocks * LANES, np.uint32),
        np.zeros((n_blocks, 2, PLANE_WORDS), np.float32),
    )

    def fill(some: slice, _: Control) -> None:
        for partition in range(some.start, some.stop):
            if sizes[partition]:
                its_rows = members[partition]
                codes, lengths = _coded(packed, its_rows, centres, partition, signs)
                order = np.argsort(lengths)
                _fill(layout, partition, its_rows[order], codes[order], lengths[order])

    work_each = _WORK_A_BIT * n_bits * (1 + len(entries) // len(centres))
    parallel.in_runs(fill, len(centres), work_each, thread_limit)
    return layout


def _fill(layout: Layout, partition: int, rows: RowNumbers, codes: Words, lengths: Floats) -> None:
    """Write one partition, whose rows are in order of length."""
    first, stop = layout.first_blocks[partition : partition + 2]
    bit_planes.write(layout.blocks, 8 * codes.shape[1], int(first) * LANES, codes)
    layout.rows[first * LANES : first * LANES + len(rows)] = rows
    first_lanes = np.arange(0, (stop - first) * LANES, 64).reshape(-1, PLANE_WORDS)
    layout.lengths[first:stop, SHORTEST] = lengths.take(first_lanes, mode="clip")
    layout.lengths[first:stop, LONGEST] = lengths.take(first_lanes + 63, mode="clip")


@compiled
def _coded(
    packed: Packed, rows: RowNumbers, centres: Floats, partition: int, signs: Floats
) -> tuple[Words, Floats]:
    """Each row's code in a partition, and its residual's length."""
    n_bits = signs.shape[1]
    codes = np.empty((len(rows), n_bits // 64), np.uint64)
    lengths = np.empty(len(rows), np.float32)
    residual = np.empty(n_bits, np.float32)
    spare = np.empty(n_bits, np.float32)
    for i, row in enumerate(rows):
        prefetch_row(packed, rows[min(i + 2, len(rows) - 1)])
        for j in range(n_bits):
            residual[j] = 0
        unpack_residual(packed, row, residual)
        home = packed.facts[row].home
        for j in range(centres.shape[1]):
            residual[j] += centres[home, j] - centres[partition, j]
        lengths[i] = length_of(residual)
        turn(residual, signs, spare)
        for word in range(n_bits // 64):
            codes[i, word] = bits_above(residual, 64 * word, np.float32(0))
    return codes, lengths


@compiled
def residual_lengths(packed: Packed, rows: RowNumbers, width: int) -> Floats:
    lengths = np.empty(len(rows), np.float32)
    residual = np.empty(width, np.float32)
    for i, row in enumerate(rows):
        unpack_residual(packed, row, residual)
        lengths[i] = length_of(residual)
    return lengths


@inlined
def length_of(vector: Floats) -> Any:
    square = np.float32(0)
    for j in range(len(vector)):
        square += vector[j] * vector[j]
    return np.sqrt(square)
