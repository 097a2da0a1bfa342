"""The one way that kinhash compiles a loop."""

import functools
import hashlib
import inspect
import logging
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize
from numba.extending import intrinsic

from kinhash._util.cached import read_cached, write_cached
from kinhash._util.sources import source_digest

P = ParamSpec("P")
R = TypeVar("R")

# Numba mixes signed and unsigned integers into floats, so one of the two is converted first.
signed: Any = np.int64

_COMPILER = f"numba {numba.__version__}, llvmlite {llvmlite.__version__}, numpy {np.__version__}"
_NO_KEY = (None, None, None)


def compiled(function: Callable[P, R], fastmath: set[str] | bool = False) -> Callable[P, R]:
    """Compile on first call, release the GIL, and cache wherever a folder is writable.

    The cache holds until the function's module, or any module of kinhash that it imports, is
    edited. `parallel=True` is avoided: it aborts under concurrent callers or after `fork`.
    """
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(RuntimeError):  # no folder is writable, or there is no source file
        dispatcher._cache = _verified_cache(function, fastmath)
    return cast(Callable[P, R], dispatcher)


def reordered(function: Callable[P, R]) -> Callable[P, R]:
    """`compiled`, and free to add floats in any order, which lets sums use vector instructions."""
    return compiled(function, {"reassoc", "contract"})


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """For a step of a hot loop, which only compiled code calls, and which allocates nothing.

    Numba counts references to arrays with atomic instructions, over which threads would contend.
    Floats may be added in any order.
    """
    return _step(function, is_inlined=True)


def called(function: Callable[P, R]) -> Callable[P, R]:
    """As `inlined`, for a long step with several callers, which is quicker to compile once."""
    return _step(function, is_inlined=False)


def _step(function: Callable[P, R], is_inlined: bool) -> Callable[P, R]:
    options: dict[str, Any] = {"_nrt": False, "forceinline": is_inlined, "no_cpython_wrapper": True}
    step = numba.njit(error_model="numpy", fastmath={"reassoc", "contract"}, **options)(function)
    return cast(Callable[P, R], step)


def is_noted(function: Callable[..., Any]) -> bool:
    """Whether `note` was called for a plain function, and the cache still holds.

    Where nothing can be cached, it is true.
    """
    try:
        files = _files_of(function, caching.FunctionCache(function))
    except RuntimeError:
        return True
    return files.has_note()


def note(function: Callable[..., Any]) -> None:
    """Record, beside the machine code, that the loops which a function runs have been compiled."""
    _files_of(function, caching.FunctionCache(function)).write_note()


def _verified_cache(function: Callable[..., Any], fastmath: set[str] | bool) -> Any:
    """Numba's cache, with our files in place of its own.

    Numba's files have no checksum, so damage raises an error or is run as machine code. And they
    notice an edit to the function's own file only.
    """
    cache: Any = caching.FunctionCache(function)
    cache._cache_file = _files_of(function, cache, fastmath)
    return cache


def _files_of(
    function: Callable[..., Any], cache: Any, fastmath: set[str] | bool = False
) -> "_CacheFiles":
    module = function.__module__
    root = Path(inspect.getfile(function)).parents[module.count(".")]
    sources = source_digest(str(root), module)
    if sources is None:
        raise RuntimeError(f"The source of {module} cannot be read.")
    name = f"{module.rpartition('.')[2]}.{function.__name__}"
    flags = fastmath if isinstance(fastmath, bool) else sorted(fastmath)
    made_from = f"{sources}, line {function.__code__.co_firstlineno}, {flags}, {_COMPILER}"
    return _CacheFiles(Path(cache.cache_path), name, made_from)


class _CacheFiles:
    """One function's machine code: a file for each Python, processor and set of argument types."""

    def __init__(self, folder: Path, name: str, made_from: str) -> None:
        self._folder = folder
        self._name = name
        self._made_from = made_from

    def load(self, key: Any) -> Any:
        content = read_cached(self._path(key), self._made_from)
        if content is None:
            _tell_of_compiling()
            return None
        stored_key, code = pickle.loads(content)
        return code if stored_key == key else None

    def save(self, key: Any, code: Any) -> None:
        write_cached(self._path(key), self._made_from, serialize.dumps((key, code)))

    def has_note(self) -> bool:
        return read_cached(self._path(_NO_KEY), self._made_from) is not None

    def write_note(self) -> None:
        write_cached(self._path(_NO_KEY), self._made_from, b"")

    def _path(self, key: Any) -> Path:
        argument_types, processor, _ = key
        variant = repr((sys.implementation.cache_tag, sys.platform, argument_types, processor))
        tag = hashlib.sha256(variant.encode()).hexdigest()[:16]
        return self._folder / f"{self._name}.{tag}.compiled"


@functools.cache
def _tell_of_compiling() -> None:
    """Once, and as with a progress bar only to someone who is watching."""
    is_in_notebook = "ipykernel" in sys.modules
    if is_in_notebook or (sys.stderr and sys.stderr.isatty()):
        logging.getLogger("kinhash").warning(
            "Compiling for this processor, which is done once and can take half a minute."
        )


def _popcount(_: Any, word: Any) -> Any:
    """In compiled code, count the ones of an integer. The count has the integer's type."""

    def emit(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        return builder.ctpop(values[0])

    return word(word), emit


popcount: Any = intrinsic(_popcount)
