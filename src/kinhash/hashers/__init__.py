"""Views and supervision to binary codes. Every hasher has the interface of `Hasher`."""

from kinhash.hashers.base import Hasher, load
from kinhash.hashers.itq import ITQ
from kinhash.hashers.lsh import LSH
from kinhash.hashers.mfkh import MFKH, OKH
from kinhash.hashers.registry import METHODS, make_hasher

__all__ = ["ITQ", "LSH", "METHODS", "MFKH", "OKH", "Hasher", "load", "make_hasher"]
