"""Comparing many vectors with many, roughly: in 16-bit numbers, which is twice as fast as floats.

A cost is a squared distance, or else a dot product negated. Each vector, less an origin, is scaled
to one length and rounded, so no sum can overflow and every error has the same bound. One side is
stored in tiles: the same two values of 16 vectors lie together, so that no sum crosses a register.
A cost is the same whatever else is in the batch.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from kinhash._util.jit import compiled, inlined, signed
from kinhash.index.adders import I32, I64, Value
from kinhash.index.arrays import Floats
from kinhash.index.simd import FLOATS, WIDTH, FloatEmitter, bits_above, step
from kinhash.index.sums import lowest_bit

_AT_ONCE = 4  # queries for one tile, or tiles for one query: enough to hide an addition's delay
_LENGTH = 32_000
_SHORTEST = 1e-30
# A squared distance under this share of the query's squared length may be a hundredth wrong.
_TOO_SMALL_TO_TRUST = 1 / 64


class Rounded(NamedTuple):
    """Vectors less an origin. Each is about its step times its numbers."""

    pairs: NDArray[np.int32]  # each holds two int16s
    steps: Floats
    squares: Floats  # what each adds to a cost


class Tiles(NamedTuple):
    """`pairs` is (n_tiles, width / 2, 16). Spare places, up to a multiple of 64, cost infinity."""

    rounded: Rounded
    origin: Floats  # (width,): a point amid the vectors, or zeros for a dot product
    is_dot: bool

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.rounded)


@compiled
def tiled(vectors: Floats, origin: Floats, is_dot: bool) -> Tiles:
    """Round padded vectors (n, width), to be compared with queries."""
    rounded = _rounded(vectors, origin, is_dot)
    n_tiles = _AT_ONCE * ((len(vectors) + _AT_ONCE * WIDTH - 1) // (_AT_ONCE * WIDTH))
    pairs = np.zeros((n_tiles, rounded.pairs.shape[1], WIDTH), np.int32)
    steps = np.zeros(WIDTH * n_tiles, np.float32)
    squares = np.full(WIDTH * n_tiles, np.inf, np.float32)
    for i in range(len(vectors)):
        steps[i] = rounded.steps[i]
        squares[i] = rounded.squares[i]
        for j in range(pairs.shape[1]):
            pairs[i // WIDTH, j, i % WIDTH] = rounded.pairs[i, j]
    return Tiles(Rounded(pairs, steps, squares), origin, is_dot)


@compiled
def costs(queries: Floats, tiles: Tiles, vectors: Floats) -> Floats:
    """The costs (n_queries, 16 * n_tiles) of the `vectors` that were tiled.

    Small distances are worked out again in floats, so all are nearly right in tight clusters too.
    """
    rounded = _rounded(queries, tiles.origin, tiles.is_dot)
    table = _compared(rounded, tiles, signed(0))
    if not tiles.is_dot:
        _mend_small_distances(table, queries, rounded.squares, vectors)
    return table


@compiled
def least_costs(queries: Floats, tiles: Tiles) -> Floats:
    """What the costs (n_queries, 16 * n_tiles) are at least."""
    width = queries.shape[1]
    most_error = int(_LENGTH * np.sqrt(width)) + width  # each number is wrong by at most a half
    return _compared(_rounded(queries, tiles.origin, tiles.is_dot), tiles, most_error)


@compiled
def _rounded(vectors: Floats, origin: Floats, is_dot: bool) -> Rounded:
    numbers = np.empty(vectors.shape, np.int16)
    steps = np.empty(len(vectors), np.float32)
    squares = np.empty(len(vectors), np.float32)
    for i in range(len(vectors)):
        square = _squared_distance(vectors[i], origin)
        length = max(np.sqrt(square), _SHORTEST)
        scale = np.float32(_LENGTH / length)
        for j in range(len(origin)):
            numbers[i, j] = np.int32(np.rint((vectors[i, j] - origin[j]) * scale))
        steps[i] = length / _LENGTH
        squares[i] = 0 if is_dot else square
    return Rounded(numbers.view(np.int32), steps, squares)


@inlined
def _squared_distance(one: Floats, other: Floats) -> float:
    square = 0.0
    for j in range(len(one)):
        difference = np.float64(one[j] - other[j])
        square += difference * difference
    return square


@inlined
def _mend_small_distances(table: Floats, queries: Floats, squares: Floats, vectors: Floats) -> None:
    for q in range(len(table)):
        least_trusted = np.float32(_TOO_SMALL_TO_TRUST * squares[q])
        for start in range(0, table.shape[1], 64):
            small = ~bits_above(table[q], start, least_trusted)
            while small:
                i = start + lowest_bit(small)
                small &= small - np.uint64(1)
                table[q, i] = _squared_distance(queries[q], vectors[i])


@compiled
def _compared(queries: Rounded, tiles: Tiles, bonus: int) -> Floats:
    """The costs, with `bonus` added to each product of numbers."""
    table = np.empty((len(queries.steps), len(tiles.rounded.steps)), np.float32)
    _fill(table, queries, tiles.rounded, np.int32(bonus), np.float32(-1 if tiles.is_dot else -2))
    return table


@inlined
def _fill(table: Floats, queries: Rounded, tiles: Rounded, bonus: Any, factor: Any) -> None:
    n_grouped = len(table) - len(table) % _AT_ONCE
    for tile in range(len(tiles.pairs)):
        for q in range(0, n_grouped, _AT_ONCE):
            _one_tile(table, q, tile, bonus, factor, queries, tiles)
    for q in range(n_grouped, len(table)):
        for tile in range(0, len(tiles.pairs), _AT_ONCE):
            _one_query(table, q, tile, bonus, factor, queries, tiles)


def _pair_products(emitter: FloatEmitter, one: Value, other: Value) -> Value:
    """The dot product of each two pairs of int16s, spelt so that x86 takes one instruction."""
    builder = emitter.builder
    shorts = ir.VectorType(ir.IntType(16), 2 * WIDTH)
    wide = ir.VectorType(I32, 2 * WIDTH)
    x, y = (builder.sext(builder.bitcast(pairs, shorts), wide) for pairs in (one, other))
    products = builder.mul(x, y)
    places = list(range(2 * WIDTH))
    return builder.add(emitter.pick(products, places[0::2]), emitter.pick(products, places[1::2]))


def _comparison(n_queries: int, n_tiles: int) -> Any:
    """A step that compares so many queries with so many tiles, from the given ones on."""

    def compare(
        emitter: FloatEmitter,
        table: Any,
        first_query: Value,
        first_tile: Value,
        bonus: Value,
        factor: Value,
        query_arrays: list[Any],
        tile_arrays: list[Any],
    ) -> None:
        builder = emitter.builder
        queries = Rounded(*query_arrays)
        tiles = Rounded(*tile_arrays)
        n_pairs = builder.extract_value(queries.pairs.shape, 1)
        cells = [
            (builder.add(first_query, I64(q)), builder.add(first_tile, I64(tile)))
            for q in range(n_queries)
            for tile in range(n_tiles)
        ]
        sums = [cgutils.alloca_once_value(builder, emitter.repeat(bonus)) for _ in cells]
        with cgutils.for_range(builder, n_pairs) as loop:
            for variable, (q, tile) in zip(sums, cells, strict=True):
                in_queries = builder.add(builder.mul(q, n_pairs), loop.index)
                in_tiles = builder.add(builder.mul(tile, n_pairs), loop.index)
                x = emitter.repeat(emitter.element(queries.pairs, in_queries))
                y = emitter.load(tiles.pairs, emitter.place(in_tiles, WIDTH))
                total = builder.add(builder.load(variable), _pair_products(emitter, x, y))
                builder.store(total, variable)

        for variable, (q, tile) in zip(sums, cells, strict=True):
            first = emitter.place(tile, WIDTH)
            products = builder.sitofp(builder.load(variable), FLOATS)
            products = builder.fmul(products, emitter.load(tiles.steps, first))
            scale = emitter.repeat(builder.fmul(factor, emitter.element(queries.steps, q)))
            query_square = emitter.repeat(emitter.element(queries.squares, q))
            squares = builder.fadd(query_square, emitter.load(tiles.squares, first))
            place = builder.add(builder.mul(q, builder.extract_value(table.shape, 1)), first)
            emitter.store(emitter.multiply_add(products, scale, squares), table, place)

    return step(types.void)(compare)


_one_tile = _comparison(n_queries=_AT_ONCE, n_tiles=1)
_one_query = _comparison(n_queries=1, n_tiles=_AT_ONCE)
