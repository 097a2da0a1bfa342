"""From a pass of the network to a picture's row, or to what a part is looked for by.

Codes are signs of a fixed projection, which `benchmarks/fit_parts.py` fits. Nothing in them depends
on the collection, so they are made once.
"""

from functools import cache
from importlib.resources import files
from math import ceil

import numpy as np
from numpy.typing import NDArray

from kinhash.descriptors.base import Features
from kinhash.descriptors.neural.dinov2 import Dinov2, Tokens
from kinhash.hashers.core.linalg import unit_rows
from kinhash.media import Picture
from kinhash.parts.layout import N_REGIONS, Vectors, row_of
from kinhash.parts.regions import divide, shares_of

REVISION = 1  # rises when the layout or the projection changes
_PART_REGIONS = 7
_PATCHES = 210  # of a part and its margins
_MARGIN = 0.25  # of the part's side, at each end
_GREY = 124


def encode(network: Dinov2, tokens: Tokens) -> NDArray[np.uint8]:
    """Return the `PART_BYTES` bytes of a picture, from a pass of `network` over it."""
    members = divide(tokens.patches, N_REGIONS)
    regions = network.regions(tokens, shares_of(members, N_REGIONS))
    return row_of(_projected(regions), members.reshape(tokens.patches.shape[:2]))


def describe_part(network: Dinov2, picture: Picture) -> tuple[Tokens, Vectors]:
    """Run the network on a part. Its vectors, (8, CODE_BITS), are of the whole and of 7 regions.

    It is laid on a plain ground first, where it looks more as it does among other things.
    """
    margins = [(ceil(_MARGIN * side),) * 2 for side in picture.shape[:2]]
    tokens = network.tokens(np.pad(picture, [*margins, (0, 0)], constant_values=_GREY), _PATCHES)
    grid = tokens.patches.shape[:2]
    rows, columns = map(_within_margins, grid)
    patches = tokens.patches[rows, columns]

    shares = np.zeros((1 + _PART_REGIONS, *grid), np.float32)
    shares[0, rows, columns] = 1 / (patches.shape[0] * patches.shape[1])
    by_region = shares_of(divide(patches, _PART_REGIONS), _PART_REGIONS)
    shares[1:, rows, columns] = by_region.reshape(-1, *patches.shape[:2])
    return tokens, _projected(network.regions(tokens, shares.reshape(len(shares), -1)))


def _within_margins(n_patches: int) -> slice:
    margin = round(n_patches * _MARGIN / (1 + 2 * _MARGIN))
    return slice(margin, n_patches - margin)


def _projected(regions: Features) -> Vectors:
    mean, axes = _projection()
    return np.asarray(unit_rows((regions - mean) @ axes), np.float32)


@cache
def _projection() -> tuple[Features, Features]:
    path = files("kinhash.parts") / "projection.npz"
    with path.open("rb") as file, np.load(file) as arrays:
        return arrays["mean"].astype(np.float32), arrays["axes"].astype(np.float32)
