"""Asking the processor for memory before it is needed. A wrong address does no harm."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from kinhash._util.jit import inlined, signed
from kinhash.index.arrays import CACHE_LINE

_I32 = ir.IntType(32)
_FOR_READING = _I32(0)
_INTO_EVERY_CACHE = _I32(3)
_AS_DATA = _I32(1)


def emit_prefetch(builder: Any, pointer: Any) -> None:
    """Emit the instruction, for an LLVM pointer to bytes."""
    arguments = [pointer, _FOR_READING, _INTO_EVERY_CACHE, _AS_DATA]
    signature = ir.FunctionType(ir.VoidType(), [one.type for one in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, arguments)


def _prefetch(_: Any, address: Any) -> Any:
    """In compiled code, prefetch the memory at an integer address."""

    def emit(context: Any, builder: Any, signature: Any, values: list[Any]) -> None:
        emit_prefetch(builder, builder.inttoptr(values[0], cgutils.voidptr_t))

    return types.void(types.int64), emit


prefetch: Any = intrinsic(_prefetch)


@inlined
def address_of(array: NDArray[Any], place: int) -> int:
    """Where `array[place]` starts."""
    address: int = signed(array.ctypes.data) + place * array.strides[0]
    return address


@inlined
def prefetch_item(array: NDArray[Any], place: int) -> None:
    """Prefetch the start of `array[place]`."""
    prefetch(address_of(array, place))


@inlined
def prefetch_whole(array: NDArray[Any], place: int) -> None:
    """Prefetch all of `array[place]`."""
    start = address_of(array, place)
    for address in range(start - start % CACHE_LINE, start + array.strides[0], CACHE_LINE):
        prefetch(address)
