"""The adders, set to weigh each bit by a whole number: a real query, rounded.

A weight is a sum of signed powers of two. For each power, the highest first, the sums so far are
doubled, one list of planes is subtracted and another is added. A weight of zero costs nothing.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from kinhash._util.jit import inlined, signed
from kinhash.index.adders import I8, I64, PLANES_A_ROUND, Digits, Value, VectorEmitter
from kinhash.index.arrays import CACHE_LINE, Blocks, Integers, Planes
from kinhash.index.bit_planes import PLANE_BYTES
from kinhash.index.prefetching import address_of

# Each size of sum is compiled, so there are few.
DIGIT_COUNTS = (9, 12, 16)
MOST_DIGITS = DIGIT_COUNTS[-1]

_LINES_A_ROUND = 12

# (n_lists, room): planes' offsets in a block. Each power has one to subtract, then one to add.
PlaneLists = NDArray[np.uint32]


class _Job(NamedTuple):
    """One block and one query. The first six are addresses."""

    block: int
    stream: int
    lists: int
    n_rounds: int
    thresholds: int
    out: int
    list_bytes: int
    n_lists: int
    n_digits: int
    n_lanes: int


@inlined
def digits_for(greatest_sum: int) -> int:
    """How many digits hold a sum of either sign, of at most that size."""
    for n_digits in DIGIT_COUNTS:
        if greatest_sum + 1 < 1 << (n_digits - 1):
            return n_digits
    return MOST_DIGITS


@inlined
def as_threshold(least_sum: Any, n_digits: int) -> int:
    """The digits to reach, for a sum of at least `least_sum`. They count from the lowest sum."""
    zero: int = 1 << (n_digits - 1)
    bounded: float = min(max(least_sum, -zero), zero - 1)
    return math.ceil(bounded) + zero


@inlined
def close_list(lists: PlaneLists, which: int, length: int, blocks: Blocks) -> int:
    """Fill a list's last round with the plane of zeros, and return its number of rounds."""
    zeros = PLANE_BYTES * (blocks.shape[1] - 1)
    for spare in range(PLANES_A_ROUND):
        lists[which, np.uint64(length + spare)] = zeros
    return (length + PLANES_A_ROUND - 1) // PLANES_A_ROUND


@inlined
def stream_blocks(stream: Integers, blocks: Blocks, first: int, stop: int) -> None:
    """Aim a stream, which is two addresses, at some blocks.

    A query needs most of a block's planes, and memory gives them soonest whole and in order.
    """
    stream[0] = address_of(blocks, first)
    stream[1] = address_of(blocks, stop)


@inlined
def has_run_dry(stream: Integers) -> bool:
    """Whether all of a stream has been asked for."""
    return bool(stream[0] >= stream[1])


@inlined
def weigh(
    blocks: Blocks,
    block: int,
    stream: Integers,
    n_lanes: int,
    lists: PlaneLists,
    n_rounds: Integers,
    thresholds: Integers,
    out: Planes,
) -> bool:
    """Find the weighted sums of a block's ones, and return whether any reaches its threshold.

    Parameters
    ----------
    block
        The block to add up.
    stream
        What to prefetch meanwhile, from `stream_blocks`. It moves on.
    n_lanes
        How many lanes matter. What `out` gets for later ones is undefined.
    lists, n_rounds
        The planes, and for each list how many rounds it has.
    thresholds
        One for each word of 64 lanes, from `as_threshold`.
    out
        Gets the hits and the digits. Its length, less one, must be in `DIGIT_COUNTS`.
    """
    job = _Job(
        address_of(blocks, block),
        signed(stream.ctypes.data),
        signed(lists.ctypes.data),
        signed(n_rounds.ctypes.data),
        signed(thresholds.ctypes.data),
        signed(out.ctypes.data),
        lists.strides[0],
        len(n_rounds),
        len(out) - 1,
        signed(n_lanes),
    )
    return bool(_weigh(job))


class _WeighingEmitter(VectorEmitter):
    """Emits `_weigh`. The fields of `job` are `Value`s here."""

    def __init__(self, context: Any, builder: Any, job: Value) -> None:
        super().__init__(context, builder)
        fields = cgutils.unpack_tuple(builder, job)
        addresses = [builder.inttoptr(field, I8.as_pointer()) for field in fields[:6]]
        self.job = _Job(*addresses, *fields[6:])
        self.all_hits = cgutils.alloca_once_value(builder, self.vector(0))

    def emit(self) -> Value:
        builder = self.builder
        done = builder.append_basic_block("done")
        switch = builder.switch(self.job.n_digits, done)
        for n_digits in DIGIT_COUNTS:
            case = builder.append_basic_block()
            switch.add_case(I64(n_digits), case)
            builder.position_at_end(case)
            self.loop_over_vectors(n_digits)
            builder.branch(done)
        builder.position_at_end(done)
        return self.is_any(builder.load(self.all_hits))

    def loop_over_vectors(self, n_digits: int) -> None:
        """A plane is one vector, or two."""
        builder = self.builder
        job = self.job
        n_bytes = builder.lshr(builder.add(job.n_lanes, I64(7)), I64(3))
        with cgutils.for_range_slice(builder, I64(0), n_bytes, I64(self.n_bytes)) as (start, _):
            *lower, sign = self.sums(start, n_digits)
            sums = [*lower, builder.not_(sign)]  # now they count from the lowest sum
            hits = self.reaches(sums, self.load(job.thresholds, start))
            out = builder.gep(job.out, [start])
            for place, plane in enumerate([hits, *sums]):
                self.store(plane, out, place * PLANE_BYTES)
            builder.store(builder.or_(builder.load(self.all_hits), hits), self.all_hits)

    def sums(self, start: Value, n_digits: int) -> Digits:
        """In two's complement. Since ~(~a + b) = a - b, every list is added to the complement."""
        builder = self.builder
        job = self.job
        block = builder.gep(job.block, [start])
        variables = [cgutils.alloca_once_value(builder, self.vector(0)) for _ in range(n_digits)]
        with cgutils.for_range(builder, job.n_lists) as loop:
            starts_a_power = builder.icmp_signed("==", builder.and_(loop.index, I64(1)), I64(0))
            with builder.if_then(starts_a_power):
                doubled = [self.vector(0), *map(builder.load, variables[:-1])]
                self.assign(variables, doubled)
            flipped = [builder.not_(builder.load(variable)) for variable in variables]
            offsets = builder.gep(job.lists, [builder.mul(loop.index, job.list_bytes)])
            n_rounds = self.pointer(job.n_rounds, builder.mul(loop.index, I64(8)), I64)
            totals = self.add_planes(flipped, block, offsets, builder.load(n_rounds), None)
            self.assign(variables, totals)
        return [builder.load(variable) for variable in variables]

    def start_round(self) -> None:
        builder = self.builder
        variable = self.pointer(self.job.stream, 0, I64)
        start = builder.load(variable)
        stop = builder.load(self.pointer(self.job.stream, 8, I64))
        with builder.if_then(builder.icmp_signed("<", start, stop)):
            address = builder.inttoptr(start, I8.as_pointer())
            for line in range(_LINES_A_ROUND):
                self.prefetch(address, CACHE_LINE * line)
            builder.store(builder.add(start, I64(CACHE_LINE * _LINES_A_ROUND)), variable)


def _weigh_definition(_: Any, job: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: list[Value]) -> Value:
        return _WeighingEmitter(context, builder, arguments[0]).emit()

    return types.boolean(types.NamedUniTuple(types.int64, len(_Job._fields), _Job)), emit


_weigh: Any = intrinsic(_weigh_definition)
