"""Pictures to groups of copies.

`find_groups` loads on first use, because making fingerprints needs neither Numba nor SciPy.
"""

from typing import TYPE_CHECKING

from kinhash.copies.fingerprints import FINGERPRINT_BYTES, fingerprint

if TYPE_CHECKING:
    from kinhash.copies.grouping import find_groups

__all__ = ["FINGERPRINT_BYTES", "find_groups", "fingerprint"]


def __getattr__(name: str) -> object:
    if name != "find_groups":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from kinhash.copies.grouping import find_groups

    return find_groups
