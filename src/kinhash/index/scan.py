"""The compiled top-k scan.

Codes are stored in transposed blocks, (n_blocks, n_bytes, 64): one cache line holds the same
byte of 64 codes, so one vector instruction advances 64 distances. A block is measured against
four queries while it is in registers, and only codes that beat a query's current k-th distance
are looked at again.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from kinhash._jit import compiled

LANES = 64
QUERIES_TOGETHER = 4
_TILE_BYTES = 128 * 1024  # stays in the L2 cache while every query passes over it
# A byte counts to 255. Only the exact opposite of a 32-byte query overflows, and that is mended
# on the second look; longer codes are summed in runs of 31 bytes.
_NARROW_BYTES = 32
_RUN_BYTES = 31

_I8, _I16, _I32, _I64 = (ir.IntType(width) for width in (8, 16, 32, 64))
_BYTES, _SHORTS = ir.VectorType(_I8, LANES), ir.VectorType(_I16, LANES)

# What the scan needs to know of a query byte: the distance from its low half to each of the 16
# half-bytes, the same for its high half, and the byte itself, repeated.
_BYTE, _HALF = np.arange(256, dtype=np.uint8)[:, None], np.arange(16, dtype=np.uint8)
_PROBES = np.hstack(
    [
        np.bitwise_count((_BYTE & 15) ^ _HALF),
        np.bitwise_count((_BYTE >> 4) ^ _HALF),
        _BYTE.repeat(16, axis=1),
    ]
)
_PROBE_BYTES = _PROBES.shape[1]


class _Emitter:
    """Writes the LLVM vector instructions that measure one block."""

    def __init__(self, builder: Any, cpu_features: list[str]) -> None:
        self.builder = builder
        # Without vector popcount, AVX2 counts fastest by looking half-bytes up in a register.
        self.by_lookup = "+avx2" in cpu_features and "+avx512bitalg" not in cpu_features

    def at(self, base: Any, offset: Any, kind: Any) -> Any:
        offset = _I64(offset) if isinstance(offset, int) else offset
        return self.builder.bitcast(self.builder.gep(base, [offset]), kind.as_pointer())

    def load(self, base: Any, offset: Any, kind: Any) -> Any:
        return self.builder.load(self.at(base, offset, kind), align=1)

    def call(self, name: str, *vectors: Any) -> Any:
        kind = ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, name), vectors
        )

    def pick(self, lanes: list[int], first: Any, second: Any = None) -> Any:
        order = ir.VectorType(_I32, len(lanes))(lanes)
        return self.builder.shuffle_vector(first, first if second is None else second, order)

    def repeated(self, base: Any, offset: int, kind: Any, times: int) -> Any:
        return self.pick([0] * times, self.load(base, offset, ir.VectorType(kind, 1)))

    def look_up(self, probe: Any, offset: int, half_bytes: Any) -> Any:
        table = self.pick([*range(16)] * 2, self.load(probe, offset, ir.VectorType(_I8, 16)))
        halves = [
            self.call("llvm.x86.avx2.pshuf.b", table, self.pick([*lanes], half_bytes))
            for lanes in (range(32), range(32, 64))
        ]
        return self.pick([*range(LANES)], *halves)

    def differing_bits(self, row: Any, probe: Any) -> Any:
        """Compare the same byte of 64 codes with one byte of a query."""
        b = self.builder
        if self.by_lookup:
            low, high = b.and_(row, _BYTES(15)), b.lshr(row, _BYTES(4))
            return b.add(self.look_up(probe, 0, low), self.look_up(probe, 16, high))
        query = b.bitcast(self.repeated(probe, 32, _I32, LANES // 4), _BYTES)
        return self.call("llvm.ctpop.v64i8", b.xor(row, query))

    def counters(self, kind: Any, count: int) -> list[Any]:
        return [cgutils.alloca_once_value(self.builder, kind(0)) for _ in range(count)]

    def sum_bytes(self, block: Any, probes: Any, start: Any, stop: Any, together: int) -> list[Any]:
        """Distances over bytes `start` to `stop`, in 8-bit lanes, for each query."""
        b = self.builder
        sums = self.counters(_BYTES, together)
        with cgutils.for_range(b, stop, start=start) as loop:
            row = self.load(block, b.mul(loop.index, _I64(LANES)), _BYTES)
            first_probe = b.gep(probes, [b.mul(loop.index, _I64(together * _PROBE_BYTES))])
            for query, total in enumerate(sums):
                probe = b.gep(first_probe, [_I64(query * _PROBE_BYTES)])
                b.store(b.add(b.load(total), self.differing_bits(row, probe)), total)
        return [b.load(total) for total in sums]

    def sum_runs(self, block: Any, probes: Any, n_bytes: Any, together: int) -> list[Any]:
        """Distances over a long code, in 16-bit lanes, for each query."""
        b = self.builder
        sums = self.counters(_SHORTS, together)
        with cgutils.for_range_slice(b, _I64(0), n_bytes, _I64(_RUN_BYTES)) as (start, _):
            stop = b.add(start, _I64(_RUN_BYTES))
            stop = b.select(b.icmp_signed("<", stop, n_bytes), stop, n_bytes)
            runs = self.sum_bytes(block, probes, start, stop, together)
            for total, run in zip(sums, runs, strict=True):
                b.store(b.add(b.load(total), b.zext(run, _SHORTS)), total)
        return [b.load(total) for total in sums]

    def report(self, distances: list[Any], limits: Any, out: Any, masks: Any) -> Any:
        """Say whether any lane is within its limit, and only then write the details."""
        b = self.builder
        lane, kind = distances[0].type.element, distances[0].type
        within = [
            b.icmp_unsigned("<=", vector, self.repeated(limits, query * 2, lane, LANES))
            for query, vector in enumerate(distances)
        ]
        anywhere = within[0]
        for lanes in within[1:]:
            anywhere = b.or_(anywhere, lanes)
        hit = b.icmp_unsigned("!=", b.bitcast(anywhere, _I64), _I64(0))
        with b.if_then(hit, likely=False):
            for query, vector in enumerate(distances):
                b.store(vector, self.at(out, query * LANES * lane.width // 8, kind), align=1)
                b.store(b.bitcast(within[query], _I64), self.at(masks, query * 8, _I64))
        return hit


def _measure_block(
    _: Any, together: Any, block: Any, n_bytes: Any, probes: Any, limits: Any, out: Any, masks: Any
) -> Any:
    """Measure the block at address `block` against `together` queries.

    `probes` and `limits` are addresses too. On a hit, the array `out` (together, 64) gets the
    distances, summed in its own dtype, and `masks` a bit for each lane within its limit.
    """
    if not isinstance(together, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: list[Any]) -> Any:
        emitter = _Emitter(builder, context.codegen().magic_tuple()[2].split(","))
        block, probes, limits = (
            builder.inttoptr(arguments[i], _I8.as_pointer()) for i in (1, 3, 4)
        )
        arrays = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (5, 6)
        )
        outputs = [builder.bitcast(array.data, _I8.as_pointer()) for array in arrays]
        if out.dtype == types.uint8:
            sums = emitter.sum_bytes(block, probes, _I64(0), arguments[2], together.literal_value)
        else:
            sums = emitter.sum_runs(block, probes, arguments[2], together.literal_value)
        return emitter.report(sums, limits, *outputs)

    return types.boolean(together, *[types.int64] * 4, out, masks), emit


_measure: Any = intrinsic(prefer_literal=True)(_measure_block)
_lowest_bit: Any = trailing_zeros


@compiled
def _drop_beaten(
    rows: NDArray[np.int64], distances: NDArray[np.uint16], count: int, bound: int, n_ties: int
) -> int:
    """Keep, in order, the candidates under `bound` and the first `n_ties` at it."""
    n_kept = 0
    for i in range(count):
        tied = distances[i] == bound and n_ties > 0
        rows[n_kept], distances[n_kept] = rows[i], distances[i]
        n_kept += (distances[i] < bound) | tied
        n_ties -= tied
    return n_kept


Scanner = Callable[
    [NDArray[np.uint8], int, NDArray[np.uint8], NDArray[np.int64], NDArray[np.int32]], None
]


@cache
def _scanner(together: int, narrow: bool) -> Scanner:
    """Specialise the scan, so that a process compiles only the forms that it uses."""
    lane_type = np.uint8 if narrow else np.uint16
    lane_max = np.iinfo(lane_type).max

    def scan(
        blocks: NDArray[np.uint8],
        n_codes: int,
        queries: NDArray[np.uint8],
        found_rows: NDArray[np.int64],
        found_distances: NDArray[np.int32],
    ) -> None:
        n_blocks, n_bytes = (n_codes + LANES - 1) // LANES, blocks.shape[1]
        n_queries, k = found_rows.shape
        n_groups = (n_queries + together - 1) // together
        probes = np.empty((n_groups, n_bytes, together, _PROBE_BYTES), np.uint8)
        for slot in range(n_groups * together):
            for byte in range(n_bytes):
                value = queries[min(slot, n_queries - 1), byte]
                for i in range(_PROBE_BYTES):
                    probes[slot // together, byte, slot % together, i] = _PROBES[value, i]

        # Distances are small integers, so they are counted, not heaped. A query's bound is the
        # least distance that k candidates reach; rows come in order, so a later tie loses.
        bounds = np.full(n_queries, 8 * n_bytes + 1)
        limits = np.zeros(n_groups * together, np.uint16)
        limits[:n_queries] = lane_max
        tallies = np.zeros((n_queries, 8 * n_bytes + 2), np.int64)
        n_under, n_held = np.zeros(n_queries, np.int64), np.zeros(n_queries, np.int64)
        room = 2 * k + LANES
        rows = np.empty((n_queries, room), np.int64)
        distances = np.empty((n_queries, room), np.uint16)

        lanes, masks = np.empty((together, LANES), lane_type), np.empty(together, np.uint64)
        tile = max(1, _TILE_BYTES // (n_bytes * LANES))
        codes_at = np.int64(blocks.ctypes.data)
        for tile_start in range(0, n_blocks, tile):
            for group in range(n_groups):
                first = group * together
                probes_at = np.int64(probes.ctypes.data) + group * probes.strides[0]
                limits_at = np.int64(limits.ctypes.data) + first * limits.itemsize
                for block in range(tile_start, min(tile_start + tile, n_blocks)):
                    block_at = codes_at + block * n_bytes * LANES
                    if not _measure(
                        together, block_at, n_bytes, probes_at, limits_at, lanes, masks
                    ):
                        continue
                    for q in range(first, min(first + together, n_queries)):
                        mask = masks[q - first]
                        while mask:
                            lane = np.int64(_lowest_bit(mask))
                            mask &= mask - np.uint64(1)
                            distance, row = np.int64(lanes[q - first, lane]), block * LANES + lane
                            if distance == 0 and blocks[block, 0, lane] != queries[q, 0]:
                                distance += 256
                            if distance >= bounds[q] or row >= n_codes:
                                continue
                            if n_held[q] == room:
                                n_held[q] = _drop_beaten(
                                    rows[q], distances[q], room, bounds[q], k - n_under[q]
                                )
                            rows[q, n_held[q]], distances[q, n_held[q]] = row, distance
                            n_held[q] += 1
                            tallies[q, distance] += 1
                            n_under[q] += 1
                            while n_under[q] >= k:
                                bounds[q] -= 1
                                n_under[q] -= tallies[q, bounds[q]]
                            limits[q] = min(max(bounds[q] - 1, 0), lane_max)

        for q in range(n_queries):  # a counting sort, which keeps ties in order
            _drop_beaten(rows[q], distances[q], n_held[q], bounds[q], k - n_under[q])
            place = 0
            for level in range(bounds[q] + 1):
                tallies[q, level], place = place, place + tallies[q, level]
            for i in range(k):
                place = tallies[q, distances[q, i]]
                tallies[q, distances[q, i]] += 1
                found_rows[q, place], found_distances[q, place] = rows[q, i], distances[q, i]

    return compiled(scan)


def nearest(
    blocks: NDArray[np.uint8], n_codes: int, queries: NDArray[np.uint8], k: int
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Return the rows and distances of each query's k nearest among the first `n_codes`.

    Nothing is bounds-checked: the arrays are C-contiguous, and 1 <= k <= n_codes.
    """
    rows, distances = np.empty((len(queries), k), np.int64), np.empty((len(queries), k), np.int32)
    together = QUERIES_TOGETHER if len(queries) > 1 else 1
    _scanner(together, blocks.shape[1] <= _NARROW_BYTES)(blocks, n_codes, queries, rows, distances)
    return rows, distances
