"""From a pass of the network to a picture's row, or to what a part is looked for by.

Codes are signs of a fixed projection, which `benchmarks/fit_parts.py` fits. Nothing in them depends
on the collection, so they are made once.
"""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from kinhash.descriptors.base import Features
from kinhash.descriptors.neural.dinov2 import Dinov2, Tokens
from kinhash.hashers.core.linalg import unit_rows
from kinhash.parts.layout import N_REGIONS, Vectors, row_of
from kinhash.parts.regions import divide, shares_of

REVISION = 1  # rises when the layout or the projection changes
_QUERY_REGIONS = 7


def encode(network: Dinov2, tokens: Tokens) -> NDArray[np.uint8]:
    """Return the `PART_BYTES` bytes of a picture, from a pass of `network` over it."""
    members = divide(tokens.patches, N_REGIONS)
    regions = network.regions(tokens, shares_of(members, N_REGIONS))
    return row_of(_projected(regions), members.reshape(tokens.patches.shape[:2]))


def query_vectors(network: Dinov2, tokens: Tokens) -> Vectors:
    """Describe a part, first as a whole and then in a few regions: (8, CODE_BITS)."""
    shares = shares_of(divide(tokens.patches, _QUERY_REGIONS), _QUERY_REGIONS)
    whole = np.full_like(shares[:1], 1 / shares.shape[1])
    return _projected(network.regions(tokens, np.vstack([whole, shares])))


def _projected(regions: Features) -> Vectors:
    mean, axes = _projection()
    return np.asarray(unit_rows((regions - mean) @ axes), np.float32)


@cache
def _projection() -> tuple[Features, Features]:
    path = files("kinhash.parts") / "projection.npz"
    with path.open("rb") as file, np.load(file) as arrays:
        return arrays["mean"].astype(np.float32), arrays["axes"].astype(np.float32)
