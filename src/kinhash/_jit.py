"""The one way that kinhash compiles a loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

from numba import njit

P = ParamSpec("P")
R = TypeVar("R")


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first call, release the GIL, and cache wherever a folder is writable.

    Numba's cache notices edits in the function's own file only, so compiled functions that
    call each other share a file. `parallel=True` is avoided: it aborts under concurrent callers
    or after `fork`.
    """
    dispatcher = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # a read-only install with no home folder
        dispatcher.enable_caching()
    return cast(Callable[P, R], dispatcher)
