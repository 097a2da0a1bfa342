"""The names by which commands and collections ask for a method."""

from collections.abc import Callable
from functools import partial
from typing import Any

from kinhash.hashers.base import Hasher
from kinhash.hashers.bre import BRE
from kinhash.hashers.chms import CHMS
from kinhash.hashers.itq import ITQ
from kinhash.hashers.kin.hasher import KinHash
from kinhash.hashers.ksh import KSH
from kinhash.hashers.lsh import LSH
from kinhash.hashers.mfh import MFH
from kinhash.hashers.mfkh import MFKH, OKH
from kinhash.hashers.sdh import SDH
from kinhash.hashers.skhl import SKHL
from kinhash.hashers.sklsh import SKLSH
from kinhash.hashers.spectral import SpectralHashing
from kinhash.hashers.ssh import SSH

METHODS: dict[str, Callable[..., Hasher]] = {
    "kinhash": KinHash,
    "skhl": SKHL,
    "skhl-cf": partial(SKHL, fusion="concatenate"),
    "mfkh": MFKH,
    "okh": OKH,
    "lsh": LSH,
    "lsh-pstable": partial(LSH, family="p-stable"),
    "sklsh": SKLSH,
    "sh": SpectralHashing,
    "itq": ITQ,
    "cca-itq": partial(ITQ, embedding="cca"),
    "ssh": SSH,
    "ssh-nonorthogonal": partial(SSH, relaxation="nonorthogonal"),
    "bre": BRE,
    "chms": CHMS,
    "mfh": MFH,
    "ksh": KSH,
    "sdh": SDH,
}


def make_hasher(method: str, **parameters: Any) -> Hasher:
    if method.lower() not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[method.lower()]().set_params(**parameters)  # type: ignore[no-any-return]
