"""The scan's inner loop, as LLVM vector instructions.

For a code x with z zeros and a query q of B bits, let S count x's ones among the bits where q is 1.
Then the distance is B + |q| - (2S + z). Counting where q is 0 instead, it is |q| - B + (2S + z). So
either way, only the fewer half of the planes is read, and they are simply added up: by full adders
on whole vectors, which keep each binary digit of 512 sums in a plane of its own.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

PLANES_A_ROUND = 16
DIGITS = range(6, 14)  # that a sum may have
_PLANE_BYTES = 64
_XOR3, _MAJORITY = 0x96, 0xE8  # truth tables for AVX-512's ternary logic
_I8, _I32, _I64 = (ir.IntType(width) for width in (8, 32, 64))

Digits = list[Any]  # vectors, the least significant first


class _Emitter:
    def __init__(self, builder: Any, features: list[str]) -> None:
        self.b, self.has_ternary = builder, "+avx512f" in features
        self.width = self.vector_bytes(features)
        self.kind = ir.VectorType(_I64, self.width // 8)

    @staticmethod
    def vector_bytes(features: list[str]) -> int:
        """Sixteen narrower registers hold the digits of only half a block."""
        return 64 if "+avx512f" in features else 32

    def at(self, address: Any, offset: Any, kind: Any) -> Any:
        offset = _I64(offset) if isinstance(offset, int) else offset
        return self.b.bitcast(self.b.gep(address, [offset]), kind.as_pointer())

    def load(self, address: Any, offset: Any) -> Any:
        return self.b.load(self.at(address, offset, self.kind), align=8)

    def call(self, name: str, returns: Any, *values: Any) -> Any:
        kind = ir.FunctionType(returns, [value.type for value in values])
        return self.b.call(cgutils.get_or_insert_function(self.b.module, kind, name), values)

    def spread(self, word: Any) -> Any:
        first = self.b.insert_element(self.kind(ir.Undefined), word, _I32(0))
        return self.b.shuffle_vector(first, first, ir.VectorType(_I32, self.kind.count)(0))

    def full_adder(self, x: Any, y: Any, z: Any) -> tuple[Any, Any]:
        """The sum and the carry of three bits in each lane."""
        b = self.b
        if self.has_ternary:
            name = "llvm.x86.avx512.pternlog.q.512"
            total, carry = (
                self.call(name, self.kind, x, y, z, _I32(t)) for t in (_XOR3, _MAJORITY)
            )
            return total, carry
        differ = b.xor(x, y)
        return b.xor(differ, z), b.or_(b.and_(x, y), b.and_(differ, z))

    def added(self, one: Digits, other: Digits, carry: Any) -> Digits:
        """`other` may have fewer digits than `one`. The last digit is the carry."""
        digits = []
        for place, digit in enumerate(one):
            if place < len(other):
                total, carry = self.full_adder(other[place], carry, digit)
            else:
                total, carry = self.b.xor(digit, carry), self.b.and_(digit, carry)
            digits.append(total)
        return [*digits, carry]

    def counted(self, planes: Any, n_digits: int) -> Digits:
        """Add the next 2ⁿ - 1 planes, depth first so that few are in registers at once."""
        if n_digits == 1:
            return [next(planes)]
        one, other = (self.counted(planes, n_digits - 1) for _ in range(2))
        return self.added(one, other, next(planes))

    def planes(self, block: Any, offsets: Any, ahead: Any) -> Any:
        for i in range(PLANES_A_ROUND):
            offset = self.b.zext(self.b.load(self.at(offsets, 4 * i, _I32)), _I64)
            if ahead is not None:
                self.prefetch(ahead, offset)
            yield self.load(block, offset)

    def prefetch(self, address: Any, offset: Any) -> None:
        target = self.at(address, offset, _I8)
        self.call("llvm.prefetch.p0", ir.VoidType(), target, _I32(0), _I32(3), _I32(1))

    def sums(
        self, block: Any, zeros: Any, n_digits: int, query: tuple[Any, Any], ahead: Any
    ) -> Digits:
        """2S + z. Starting from z's upper digits makes adding it free."""
        b, (offsets, n_rounds) = self.b, query
        start = [self.load(b.gep(block, [zeros]), _PLANE_BYTES * i) for i in range(n_digits)]
        for i in range(n_digits if ahead is not None else 0):
            self.prefetch(b.gep(ahead, [zeros]), _PLANE_BYTES * i)
        held = [cgutils.alloca_once_value(b, digit) for digit in start[1:]]
        with cgutils.for_range(b, n_rounds) as loop:
            own = b.gep(offsets, [b.mul(loop.index, _I64(4 * PLANES_A_ROUND))])
            planes = self.planes(block, own, ahead)
            more = self.counted(planes, 4)
            totals = self.added([b.load(digit) for digit in held], more, next(planes))
            for digit, total in zip(held, totals, strict=False):
                b.store(total, digit)
        return [start[0], *map(b.load, held)]

    def reaches(self, sums: Digits, threshold: Any) -> Any:
        """Lanes with sum >= threshold: those where sum + ~threshold + 1 carries out."""
        b, carry = self.b, self.kind(-1)
        for place, digit in enumerate(sums):
            inverse = b.sub(b.and_(b.lshr(threshold, _I64(place)), _I64(1)), _I64(1))
            carry = self.full_adder(digit, self.spread(inverse), carry)[1]
        return carry

    def is_any(self, lanes: Any) -> Any:
        whole = ir.IntType(8 * self.width)
        return self.b.icmp_unsigned("!=", self.b.bitcast(lanes, whole), whole(0))


def _emit(context: Any, b: Any, signature: Any, values: list[Any]) -> Any:
    e = _Emitter(b, context.codegen().magic_tuple()[2].split(","))
    *addresses, stride, n_digits, lead = cgutils.unpack_tuple(b, values[0])
    (offsets_at, n_rounds, sign, fetches), (threshold, first, stop) = (
        cgutils.unpack_tuple(b, values[1]),
        values[2:],
    )
    blocks, alive, out, offsets = (
        b.inttoptr(at, _I8.as_pointer()) for at in [*addresses, offsets_at]
    )
    flip = b.sext(b.icmp_signed(">", sign, _I64(0)), _I64)
    found, done = cgutils.alloca_once_value(b, stop), b.append_basic_block("done")
    zeros = b.sub(stride, b.mul(b.add(n_digits, _I64(1)), _I64(_PLANE_BYTES)))
    variant = b.add(b.shl(n_digits, _I64(1)), fetches)
    switch = b.switch(variant, done)
    for digits, prefetches in ((n, p) for n in DIGITS for p in (0, 1)):
        switch.add_case(_I64(2 * digits + prefetches), case := b.append_basic_block())
        b.position_at_end(case)
        with cgutils.for_range(b, stop, start=first) as loop:
            block, anywhere = b.gep(blocks, [b.mul(loop.index, stride)]), e.kind(0)
            for half in range(0, _PLANE_BYTES, e.width):
                ahead = b.gep(block, [lead]) if prefetches and not half else None
                sums = e.sums(b.gep(block, [_I64(half)]), zeros, digits, (offsets, n_rounds), ahead)
                allowed = e.load(alive, b.add(b.mul(loop.index, _I64(_PLANE_BYTES)), _I64(half)))
                hits = b.and_(b.xor(e.reaches(sums, threshold), e.spread(flip)), allowed)
                for place, plane in enumerate([hits, *sums]):
                    b.store(plane, e.at(out, place * _PLANE_BYTES + half, e.kind), align=8)
                anywhere = b.or_(anywhere, hits)
            with b.if_then(e.is_any(anywhere), likely=False):
                b.store(loop.index, found)
                b.branch(done)
        b.branch(done)
    b.position_at_end(done)
    return b.load(found)


def _next_hit(_: Any, sweep: Any, probe: Any, threshold: Any, first: Any, stop: Any) -> Any:
    """The first block from `first` with a live lane whose sum reaches `threshold`, or else `stop`.

    `sweep` is the addresses of the blocks, the live rows and the output, then a block's bytes, a
    sum's digits, and how many bytes ahead to fetch. `probe` is the address of the offsets of the
    planes to add, their rounds, a sign, and 1 to fetch or 0. With a sign of 1, a lane must fall
    short instead. The output gets a plane of those lanes, then the sums' digits.
    """
    whole = types.int64
    return whole(types.UniTuple(whole, 6), types.UniTuple(whole, 4), whole, whole, whole), _emit


next_hit: Any = intrinsic(_next_hit)
