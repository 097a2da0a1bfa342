"""The names by which commands and collections ask for a method."""

from collections.abc import Callable
from typing import Any

from kinhash.hashers.base import Hasher
from kinhash.hashers.itq import ITQ
from kinhash.hashers.lsh import LSH
from kinhash.hashers.mfkh import MFKH, OKH

METHODS: dict[str, Callable[..., Hasher]] = {"itq": ITQ, "lsh": LSH, "mfkh": MFKH, "okh": OKH}


def make_hasher(method: str, **parameters: Any) -> Hasher:
    if method.lower() not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[method.lower()](**parameters)
