"""Vectors in 12 bits a value: each is a centre plus a step times small numbers.

Four values make a number of 48 bits. Each is read together with the bits below it, which takes
fewer instructions, and is rounded to allow for them. A group of 32 values is eight such numbers, of
values i, i + 8, i + 16 and i + 24: their upper 32 bits, and then their lower 16. Vectors are padded
with zeros to whole groups.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from kinhash._util.jit import compiled, inlined
from kinhash.index.adders import I32, I64, Value
from kinhash.index.arrays import (
    Floats,
    Integers,
    RowNumbers,
    aligned_zeros,
    divide_up,
    resized,
)
from kinhash.index.prefetching import prefetch_item, prefetch_whole
from kinhash.index.simd import F32, FLOATS, WIDTH, FloatEmitter, step

GROUP = 2 * WIDTH
_GROUP_BYTES = 3 * WIDTH
BITS = 12
_LARGEST = 2046  # leaves room for the bits below
_NUMBERS_A_GROUP = 8
_ONE = 2 ** (32 - BITS)  # at the top of an int32
_UPPER = ir.VectorType(I32, _NUMBERS_A_GROUP)
_LOWER = ir.VectorType(ir.IntType(16), _NUMBERS_A_GROUP)

FACTS = np.dtype([("step", "f4"), ("home", "u2"), ("second", "u2"), ("charge", "u1")])
MOST_CENTRES = 2**13  # which bounds the table of distances between them


class Packed(NamedTuple):
    """For each row, its numbers, and its `FACTS`: their step, its two centres, and any charge.

    The numbers are against the first centre.
    """

    numbers: NDArray[np.uint8]  # (room, 1.5 * width)
    facts: NDArray[Any]  # (room,)

    @property
    def nbytes(self) -> int:
        return self.numbers.nbytes + self.facts.nbytes

    def resized(self, room: int) -> "Packed":
        return Packed(resized(self.numbers, room), resized(self.facts, room))


def width_for(n_features: int) -> int:
    """How many values a padded vector has."""
    return GROUP * divide_up(n_features, GROUP)


def bytes_for(width: int) -> int:
    return width // GROUP * _GROUP_BYTES


def no_rows(width: int) -> Packed:
    return Packed(aligned_zeros((0, bytes_for(width)), np.uint8), np.empty(0, FACTS))


def padded(vectors: Floats, width: int) -> Floats:
    """With zeros up to `width`, which may need no copy."""
    if vectors.shape[1] == width:
        return np.ascontiguousarray(vectors)
    wider = np.zeros((len(vectors), width), np.float32)
    wider[:, : vectors.shape[1]] = vectors
    return wider


@compiled
def pack(
    vectors: Floats, homes: Integers, centres: Floats, packed: Packed, rows: RowNumbers
) -> None:
    """Store padded vectors in `rows`, with their two centres in `homes` (n, 2)."""
    width = vectors.shape[1]
    residual = np.empty(width, np.float32)
    sizes = residual.view(np.int32)  # without its sign, a float sorts as its bits do
    for i, row in enumerate(rows):
        home = homes[i, 0]
        packed.facts[row].home = home
        packed.facts[row].second = homes[i, 1]
        for j in range(width):
            residual[j] = vectors[i, j] - centres[home, j]
        largest = np.int32(0)
        for j in range(width):
            largest = max(largest, np.int32(sizes[j] & 0x7FFFFFFF))
        size = max(np.int32(largest).view(np.float32), np.float32(1e-25))
        packed.facts[row].step = size / (_LARGEST * _ONE)
        _store(residual, np.float32(_LARGEST / size), packed.numbers[row])


@compiled
def unpacked(packed: Packed, centres: Floats, rows: RowNumbers) -> Floats:
    """The padded vectors of some rows."""
    vectors = np.empty((len(rows), centres.shape[1]), np.float32)
    for i, row in enumerate(rows):
        unpack_residual(packed, row, vectors[i])
        home = packed.facts[row].home
        for j in range(vectors.shape[1]):
            vectors[i, j] += centres[home, j]
    return vectors


@inlined
def unpack_residual(packed: Packed, row: int, out: Floats) -> None:
    """Write a row less its centre into the start of `out`."""
    _unpack(packed.numbers[row], packed.facts[row].step, out)


@inlined
def closeness(query: Floats, packed: Packed, centres: Floats, row: int, is_dot: bool) -> Any:
    facts = packed.facts[row]
    if is_dot:
        return _product(query, centres[facts.home], packed.numbers[row], facts.step)
    square = _squared_distance(query, centres[facts.home], packed.numbers[row], facts.step)
    return -square - np.float32(facts.charge)


@inlined
def prefetch_row(packed: Packed, row: int) -> None:
    prefetch_item(packed.facts, row)
    prefetch_whole(packed.numbers, row)


def _n_groups(emitter: FloatEmitter, numbers: Any) -> Value:
    return emitter.builder.udiv(numbers.nitems, I64(_GROUP_BYTES))


def _parts(emitter: FloatEmitter, numbers: Any, group: Value) -> tuple[Value, Value]:
    """Pointers to the upper and the lower bits of a group's numbers."""
    builder = emitter.builder
    upper = builder.gep(numbers.data, [emitter.place(group, _GROUP_BYTES)])
    lower = builder.gep(upper, [I64(4 * _NUMBERS_A_GROUP)])
    return builder.bitcast(upper, _UPPER.as_pointer()), builder.bitcast(lower, _LOWER.as_pointer())


def _group(emitter: FloatEmitter, numbers: Any, group: Value) -> list[tuple[Value, Value]]:
    """For each half of a group, where its values start in a vector, and their sizes in steps."""
    builder = emitter.builder
    upper, lower = (builder.load(part, align=1) for part in _parts(emitter, numbers, group))
    lower = builder.zext(lower, _UPPER)
    first = upper
    second = builder.shl(upper, _UPPER(BITS))
    third = builder.or_(builder.shl(upper, _UPPER(2 * BITS)), builder.shl(lower, _UPPER(8)))
    fourth = builder.shl(lower, _UPPER(32 - BITS))
    halves = []
    for half, (one, other) in enumerate([(first, second), (third, fourth)]):
        both = emitter.pick(one, list(range(WIDTH)), other)
        halves.append((emitter.place(group, GROUP, WIDTH * half), builder.sitofp(both, FLOATS)))
    return halves


@step(types.void)
def _store(emitter: FloatEmitter, values: Any, scale: Value, numbers: Any) -> None:
    """Pack values times `scale`, from the lowest bits up."""
    builder = emitter.builder
    floats = ir.VectorType(F32, _NUMBERS_A_GROUP)
    wide = ir.VectorType(I64, _NUMBERS_A_GROUP)
    with cgutils.for_range(builder, _n_groups(emitter, numbers)) as loop:
        number = wide(0)
        below = floats(0)  # what the bits so far add to the next value
        for digit in range(4):
            start = emitter.place(loop.index, GROUP, _NUMBERS_A_GROUP * (3 - digit))
            wanted = emitter.load(values, start, _NUMBERS_A_GROUP)
            wanted = builder.fmul(wanted, emitter.repeat(scale, _NUMBERS_A_GROUP))
            whole = emitter.nearest_whole(builder.fsub(wanted, below))
            below = builder.fmul(builder.fadd(whole, below), floats(2.0**-BITS))
            integer = builder.sext(builder.fptosi(whole, _UPPER), wide)
            number = builder.add(number, builder.shl(integer, wide(BITS * digit)))
        upper, lower = _parts(emitter, numbers, loop.index)
        builder.store(builder.trunc(builder.lshr(number, wide(16)), _UPPER), upper, align=1)
        builder.store(builder.trunc(number, _LOWER), lower, align=1)


@step(types.void)
def _unpack(emitter: FloatEmitter, numbers: Any, size: Value, out: Any) -> None:
    with cgutils.for_range(emitter.builder, _n_groups(emitter, numbers)) as loop:
        for place, floats in _group(emitter, numbers, loop.index):
            emitter.store(emitter.builder.fmul(floats, emitter.repeat(size)), out, place)


@step(types.float32)
def _squared_distance(
    emitter: FloatEmitter, query: Any, centre: Any, numbers: Any, size: Value
) -> Value:
    builder = emitter.builder
    sums = emitter.new_sums(2)
    with cgutils.for_range(builder, _n_groups(emitter, numbers)) as loop:
        for variable, (place, floats) in zip(
            sums, _group(emitter, numbers, loop.index), strict=True
        ):
            from_query = builder.fsub(emitter.load(centre, place), emitter.load(query, place))
            difference = emitter.multiply_add(floats, emitter.repeat(size), from_query)
            emitter.accumulate(variable, difference, difference)
    return emitter.total(sums)


@step(types.float32)
def _product(emitter: FloatEmitter, query: Any, centre: Any, numbers: Any, size: Value) -> Value:
    sums = emitter.new_sums(2)
    with cgutils.for_range(emitter.builder, _n_groups(emitter, numbers)) as loop:
        for variable, (place, floats) in zip(
            sums, _group(emitter, numbers, loop.index), strict=True
        ):
            values = emitter.multiply_add(floats, emitter.repeat(size), emitter.load(centre, place))
            emitter.accumulate(variable, values, emitter.load(query, place))
    return emitter.total(sums)
