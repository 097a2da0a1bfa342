"""Small steps on vectors of floats, which Numba would not vectorise by itself.

Each is for compiled code, and takes contiguous arrays of one dimension. Nothing is bounds-checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kinhash.index.adders import I32, I64, Value

F32 = ir.FloatType()
WIDTH = 16  # floats in a vector: one, two or four registers
FLOATS = ir.VectorType(F32, WIDTH)


class FloatEmitter:
    """Emits arithmetic on the arrays that a step was given."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def pointer(self, array: Any, place: Value, count: int) -> Value:
        """Point to `count` elements of an array, from `place` on."""
        element = self.builder.gep(array.data, [place])
        vector = ir.VectorType(array.data.type.pointee, count)
        return self.builder.bitcast(element, vector.as_pointer())

    def load(self, array: Any, place: Value, count: int = WIDTH) -> Value:
        return self.builder.load(self.pointer(array, place, count), align=1)

    def element(self, array: Any, place: Value) -> Value:
        return self.builder.load(self.builder.gep(array.data, [place]))

    def store(self, vector: Value, array: Any, place: Value) -> None:
        self.builder.store(vector, self.pointer(array, place, vector.type.count), align=1)

    def place(self, index: Value, stride: int, offset: int = 0) -> Value:
        return self.builder.add(self.builder.mul(index, I64(stride)), I64(offset))

    def pick(self, vector: Value, places: list[int], other: Value | None = None) -> Value:
        """The elements at `places` of `vector`, followed by `other`."""
        mask = ir.VectorType(I32, len(places))(places)
        return self.builder.shuffle_vector(vector, vector if other is None else other, mask)

    def halves(self, vector: Value) -> tuple[Value, Value]:
        places = list(range(vector.type.count))
        middle = len(places) // 2
        return self.pick(vector, places[:middle]), self.pick(vector, places[middle:])

    def repeat(self, value: Value, count: int = WIDTH) -> Value:
        alone = self.builder.insert_element(ir.VectorType(value.type, 1)(None), value, I32(0))
        return self.pick(alone, [0] * count)

    def new_sums(self, count: int) -> list[Value]:
        return [cgutils.alloca_once_value(self.builder, FLOATS(None)) for _ in range(count)]

    def accumulate(self, variable: Value, x: Value, y: Value) -> None:
        """Add x * y to one of `new_sums`."""
        self.builder.store(self.multiply_add(x, y, self.builder.load(variable)), variable)

    def multiply_add(self, x: Value, y: Value, z: Value) -> Value:
        return self._call("fmuladd", x, y, z)

    def nearest_whole(self, floats: Value) -> Value:
        return self._call("rint", floats)

    def _call(self, name: str, *vectors: Value) -> Value:
        """Call one of LLVM's intrinsics, from vectors of floats to another."""
        kind = vectors[0].type
        signature = ir.FunctionType(kind, [kind] * len(vectors))
        full_name = f"llvm.{name}.v{kind.count}f32"
        function = cgutils.get_or_insert_function(self.builder.module, signature, full_name)
        return self.builder.call(function, vectors)

    def total(self, variables: list[Value]) -> Value:
        """The sum of every element of `new_sums`."""
        vector = self.builder.load(variables[0])
        for variable in variables[1:]:
            vector = self.builder.fadd(vector, self.builder.load(variable))
        return self.folded(vector, self.builder.fadd)

    def folded(self, vector: Value, combine: Callable[[Value, Value], Value]) -> Value:
        """Combine a vector's halves until one element is left."""
        while vector.type.count > 1:
            vector = combine(*self.halves(vector))
        return self.builder.extract_element(vector, I32(0))


def _opened(context: Any, builder: Any, kind: Any, value: Value) -> Any:
    """An array with its fields by name, a tuple as a list of the same, or else the value."""
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value)
    if isinstance(kind, types.BaseTuple):
        kinds: Any = kind
        members = zip(kinds, cgutils.unpack_tuple(builder, value), strict=True)
        return [_opened(context, builder, *member) for member in members]
    return value


def step(result: Any) -> Callable[[Callable[..., Value]], Any]:
    """Turn `function(emitter, *arguments)`, which emits instructions, into a compiled function."""

    def decorate(function: Callable[..., Value]) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: list[Value]) -> Value:
            arguments = _opened(context, builder, signature.args[0], values[0])
            return function(FloatEmitter(builder), *arguments)

        def define(_: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), emit

        return intrinsic(define)

    return decorate


@step(types.float32)
def signed_sum(emitter: FloatEmitter, values: Any, words: Any) -> Value:
    """Add up 64 floats for each of the uint64 `words`, negating those whose bit is 0."""
    builder = emitter.builder
    sums = emitter.new_sums(2)
    with cgutils.for_range(builder, words.nitems) as loop:
        word = emitter.element(words, loop.index)
        for part in range(64 // WIDTH):
            bits = builder.trunc(builder.lshr(builder.not_(word), I64(WIDTH * part)), I32)
            shifts = ir.VectorType(I32, WIDTH)([31 - lane for lane in range(WIDTH)])
            on_top = builder.shl(emitter.repeat(bits), shifts)
            signs = builder.and_(on_top, shifts.type(-(2**31)))
            floats = emitter.load(values, emitter.place(loop.index, 64, WIDTH * part))
            flipped = builder.xor(builder.bitcast(floats, signs.type), signs)
            variable = sums[part % 2]
            total = builder.fadd(builder.load(variable), builder.bitcast(flipped, FLOATS))
            builder.store(total, variable)
    return emitter.total(sums)


@step(types.uint64)
def bits_above(emitter: FloatEmitter, values: Any, first: Value, bound: Value) -> Value:
    """A bit for each of 64 floats from `first` on, which is set if it is above a float32."""
    floats = emitter.load(values, first, 64)
    is_above = emitter.builder.fcmp_ordered(">", floats, emitter.repeat(bound, 64))
    return emitter.builder.bitcast(is_above, I64)


@step(types.int64)
def count_below(emitter: FloatEmitter, values: Any, bound: Value) -> Value:
    """How many of a multiple of 16 floats are below a float32."""
    builder = emitter.builder
    integers = ir.VectorType(I32, WIDTH)
    counts = cgutils.alloca_once_value(builder, integers(0))
    with cgutils.for_range_slice(builder, I64(0), values.nitems, I64(WIDTH)) as (start, _):
        is_below = builder.fcmp_ordered("<", emitter.load(values, start), emitter.repeat(bound))
        builder.store(builder.add(builder.load(counts), builder.zext(is_below, integers)), counts)
    return builder.zext(emitter.folded(builder.load(counts), builder.add), I64)


@step(types.int64)
def lowest_place(emitter: FloatEmitter, values: Any) -> Value:
    """Where one of the lowest floats is, among a multiple of 16."""
    builder = emitter.builder
    integers = ir.VectorType(I32, WIDTH)
    lowest = cgutils.alloca_once_value(builder, FLOATS(float("inf")))
    starts = cgutils.alloca_once_value(builder, integers(0))
    with cgutils.for_range_slice(builder, I64(0), values.nitems, I64(WIDTH)) as (start, _):
        floats = emitter.load(values, start)
        is_lower = builder.fcmp_ordered("<", floats, builder.load(lowest))
        builder.store(builder.select(is_lower, floats, builder.load(lowest)), lowest)
        here = emitter.repeat(builder.trunc(start, I32))
        builder.store(builder.select(is_lower, here, builder.load(starts)), starts)
    floats = builder.load(lowest)
    places = builder.add(builder.load(starts), integers(list(range(WIDTH))))
    while floats.type.count > 1:
        floats, other_floats = emitter.halves(floats)
        places, other_places = emitter.halves(places)
        is_lower = builder.fcmp_ordered("<", other_floats, floats)
        floats = builder.select(is_lower, other_floats, floats)
        places = builder.select(is_lower, other_places, places)
    return builder.zext(builder.extract_element(places, I32(0)), I64)


@step(types.float32)
def mean_of_lowest(emitter: FloatEmitter, values: Any) -> Value:
    """Deal a multiple of 32 floats into 32 piles, and average the lowest of each.

    In a random order that is about the 30th lowest, and takes no sorting.
    """
    builder = emitter.builder
    piles = [cgutils.alloca_once_value(builder, FLOATS(float("inf"))) for _ in range(2)]
    with cgutils.for_range_slice(builder, I64(0), values.nitems, I64(2 * WIDTH)) as (start, _):
        for half, lowest in enumerate(piles):
            floats = emitter.load(values, builder.add(start, I64(WIDTH * half)))
            is_lower = builder.fcmp_ordered("<", floats, builder.load(lowest))
            builder.store(builder.select(is_lower, floats, builder.load(lowest)), lowest)
    return builder.fdiv(emitter.total(piles), F32(2 * WIDTH))
