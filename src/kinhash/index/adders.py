"""Adding up planes of bits, as LLVM vector instructions: the inner loop of every scan.

Full adders on whole vectors keep each binary digit of 512 sums in a plane of its own.

Everything here runs while compiling. A `Value` stands for what the machine code will compute.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from kinhash.index.prefetching import emit_prefetch

_DIGITS_A_ROUND = 4
PLANES_A_ROUND = 1 << _DIGITS_A_ROUND
_OFFSET_BYTES = 4

# Truth tables for AVX-512's ternary logic
_XOR3 = 0x96
_MAJORITY = 0xE8

I8 = ir.IntType(8)
I32 = ir.IntType(32)
I64 = ir.IntType(64)

Value = Any
Digits = list[Value]  # a number in each lane: one vector a binary digit, the lowest first


class VectorEmitter:
    """Emits arithmetic on vectors in which each bit is a lane: one row's share of a plane."""

    def __init__(self, context: Any, builder: Any) -> None:
        features = context.codegen().magic_tuple()[2].split(",")
        self.builder = builder
        self.has_ternary_logic = "+avx512f" in features
        self.n_bytes = self.vector_bytes(features)
        self.vector = ir.VectorType(I64, self.n_bytes // 8)

    @staticmethod
    def vector_bytes(features: list[str]) -> int:
        """Sixteen narrower registers hold the digits of only half a block."""
        return 64 if "+avx512f" in features else 32

    def pointer(self, address: Value, offset: Value | int, pointee: Any) -> Value:
        """Point to a value of type `pointee`, `offset` bytes on."""
        if isinstance(offset, int):
            offset = I64(offset)
        return self.builder.bitcast(self.builder.gep(address, [offset]), pointee.as_pointer())

    def load(self, address: Value, offset: Value | int) -> Value:
        return self.builder.load(self.pointer(address, offset, self.vector), align=8)

    def store(self, vector: Value, address: Value, offset: Value | int) -> None:
        self.builder.store(vector, self.pointer(address, offset, self.vector), align=8)

    def assign(self, variables: list[Value], values: list[Value]) -> None:
        for variable, value in zip(variables, values, strict=True):
            self.builder.store(value, variable)

    def prefetch(self, address: Value, offset: Value | int) -> None:
        emit_prefetch(self.builder, self.pointer(address, offset, I8))

    def call(self, name: str, *arguments: Value) -> Value:
        """Call one of LLVM's intrinsics that returns a vector."""
        signature = ir.FunctionType(self.vector, [one.type for one in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)

    def broadcast(self, word: Value) -> Value:
        first = self.builder.insert_element(self.vector(ir.Undefined), word, I32(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(I32, self.vector.count)(0))

    def is_any(self, lanes: Value) -> Value:
        whole = ir.IntType(8 * self.n_bytes)
        return self.builder.icmp_unsigned("!=", self.builder.bitcast(lanes, whole), whole(0))

    def full_adder(self, x: Value, y: Value, z: Value) -> tuple[Value, Value]:
        """The sum and the carry of three bits in each lane."""
        if self.has_ternary_logic:
            ternary_logic = "llvm.x86.avx512.pternlog.q.512"
            total = self.call(ternary_logic, x, y, z, I32(_XOR3))
            carry = self.call(ternary_logic, x, y, z, I32(_MAJORITY))
            return total, carry
        builder = self.builder
        differ = builder.xor(x, y)
        total = builder.xor(differ, z)
        carry = builder.or_(builder.and_(x, y), builder.and_(differ, z))
        return total, carry

    def add(self, one: Digits, other: Digits, carry: Value) -> Digits:
        """`other` may have fewer digits than `one`. The result has one more."""
        digits = []
        for place, digit in enumerate(one):
            if place < len(other):
                total, carry = self.full_adder(other[place], carry, digit)
            else:
                total = self.builder.xor(digit, carry)
                carry = self.builder.and_(digit, carry)
            digits.append(total)
        return [*digits, carry]

    def count(self, planes: Iterator[Value], n_digits: int) -> Digits:
        """Add the next 2ⁿ - 1 planes, depth first so that few are in registers at once."""
        if n_digits == 1:
            return [next(planes)]
        one = self.count(planes, n_digits - 1)
        other = self.count(planes, n_digits - 1)
        return self.add(one, other, next(planes))

    def add_planes(
        self, sums: Digits, block: Value, offsets: Value, n_rounds: Value, ahead: Value | None
    ) -> Digits:
        """Add some planes of a block to `sums`, dropping what overflows their digits.

        Parameters
        ----------
        offsets, n_rounds
            The address of the planes' uint32 offsets in the block, `PLANES_A_ROUND` to a round.
        ahead
            A block in which to prefetch the same planes.
        """
        builder = self.builder
        variables = [cgutils.alloca_once_value(builder, digit) for digit in sums]
        with cgutils.for_range(builder, n_rounds) as loop:
            self.start_round()
            round_start = builder.mul(loop.index, I64(_OFFSET_BYTES * PLANES_A_ROUND))
            planes = self._planes(block, builder.gep(offsets, [round_start]), ahead)
            counts = self.count(planes, _DIGITS_A_ROUND)
            so_far = [builder.load(variable) for variable in variables]
            *totals, _ = self.add(so_far, counts, next(planes))
            self.assign(variables, totals)
        return [builder.load(variable) for variable in variables]

    def start_round(self) -> None:
        """Emit whatever else is to be done once a round."""

    def reaches(self, sums: Digits, thresholds: Value) -> Value:
        """Lanes with sum >= threshold: those where sum + ~threshold + 1 carries out.

        `thresholds` is a vector, with a number for each word of 64 lanes.
        """
        builder = self.builder
        carry = self.vector(-1)
        for place, digit in enumerate(sums):
            bit = builder.and_(builder.lshr(thresholds, self.vector(place)), self.vector(1))
            inverse = builder.sub(bit, self.vector(1))  # all ones where the bit is 0
            _, carry = self.full_adder(digit, inverse, carry)
        return carry

    def _planes(self, block: Value, offsets: Value, ahead: Value | None) -> Iterator[Value]:
        """Load one round's planes, each only when it is asked for."""
        for i in range(PLANES_A_ROUND):
            narrow = self.builder.load(self.pointer(offsets, _OFFSET_BYTES * i, I32))
            offset = self.builder.zext(narrow, I64)
            if ahead is not None:
                self.prefetch(ahead, offset)
            yield self.load(block, offset)
