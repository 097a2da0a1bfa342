"""Views and supervision to binary codes. Every hasher has the interface of `Hasher`."""

from typing import TYPE_CHECKING

from kinhash._lazy import on_demand

__all__ = [
    "BRE",
    "CHMS",
    "ITQ",
    "KSH",
    "LSH",
    "METHODS",
    "MFH",
    "MFKH",
    "OKH",
    "SDH",
    "SKHL",
    "SKLSH",
    "SSH",
    "Hasher",
    "KinHash",
    "SpectralHashing",
    "load",
    "make_hasher",
]

if TYPE_CHECKING:
    from kinhash.hashers.base import Hasher, load
    from kinhash.hashers.bre import BRE
    from kinhash.hashers.chms import CHMS
    from kinhash.hashers.itq import ITQ
    from kinhash.hashers.kin.hasher import KinHash
    from kinhash.hashers.ksh import KSH
    from kinhash.hashers.lsh import LSH
    from kinhash.hashers.mfh import MFH
    from kinhash.hashers.mfkh import MFKH, OKH
    from kinhash.hashers.registry import METHODS, make_hasher
    from kinhash.hashers.sdh import SDH
    from kinhash.hashers.skhl import SKHL
    from kinhash.hashers.sklsh import SKLSH
    from kinhash.hashers.spectral import SpectralHashing
    from kinhash.hashers.ssh import SSH
else:  # so that a fitted `kin.Coder` is used without loading scikit-learn
    __getattr__ = on_demand(__name__, dict.fromkeys(__all__, "registry") | {"load": "base"})
