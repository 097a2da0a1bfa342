"""Binary codes of thumbnails: the signs of the 8 × 8 lowest cosine coefficients of a window.

A mirroring negates the odd rows or columns of the coefficients, and a transposition transposes
them. So each code is made in a standard orientation, in which c[0, 1] ≥ c[1, 0] ≥ 0, and one
look-up serves all eight.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash.copies.alignment import Planes, Warps
from kinhash.copies.fingerprints import SIDE

N_BITS = 64
_ORDERS = np.arange(8)
_INNER = 0.88  # of a window is coded: borders, banners and empty corners lie outside
_DOUBT = 0.25  # coefficients this near a tie, relative to the low ones, may swap in a copy

# The parts of a picture that a copy may show: half the width and height, and the centre's x and y.
_WINDOWS = [
    *((half, half, 0, 0) for half in (1, 0.9, 0.81)),
    *((0.91, 0.91, x, y) for x, y in [(-0.08, 0), (0.08, 0), (0, -0.08), (0, 0.08)]),
    *((0.91, 0.91, x, y) for x, y in product((-0.09, 0.09), repeat=2)),
    *((0.86, 1, x, 0) for x in (-0.14, 0.14)),
    *((1, 0.86, 0, y) for y in (-0.14, 0.14)),
]
WINDOWS = np.array([[[w, 0, x], [0, h, y], [0, 0, 1]] for w, h, x, y in _WINDOWS])
_TURNS = list(product((1, -1), (1, -1), (False, True)))
# Each takes a point in the standard orientation to the picture's own.
TURNS = np.array(
    [np.diag([x, y, 1.0])[:, [1, 0, 2] if swapped else [0, 1, 2]] for x, y, swapped in _TURNS]
)


class Codes(NamedTuple):
    rows: NDArray[np.intp]  # of the thumbnails
    turns: NDArray[np.intp]  # into TURNS
    bits: NDArray[np.uint8]


def encode(thumbnails: Planes, window: Warps, *, with_doubts: bool = False) -> Codes:
    """Code a window of each thumbnail; `with_doubts`, in every orientation that may be standard."""
    down, across = (_cosines(window[axis, axis], window[axis, 2]) for axis in (1, 0))
    coefficients = down @ thumbnails @ across.T
    coefficients[:, 0, 0] = 0
    turned = np.stack([_turn(coefficients, *turn) for turn in _TURNS], axis=1)
    first, second = turned[:, :, 0, 1], turned[:, :, 1, 0]
    margins = np.minimum(second, (first - second) / np.sqrt(2))
    if with_doubts:
        typical = np.sqrt(np.mean(coefficients[:, :3, :3] ** 2, axis=(1, 2)))
        rows, turns = np.nonzero(margins >= -_DOUBT * typical[:, None])
    else:
        rows, turns = np.arange(len(turned)), margins.argmax(axis=1)
    return Codes(rows, turns, np.packbits(turned[rows, turns].reshape(-1, N_BITS) > 0, axis=1))


def _turn(coefficients: Planes, x: int, y: int, swapped: bool) -> Planes:
    mirrored: Planes = coefficients * np.outer(y**_ORDERS, x**_ORDERS).astype(np.float32)
    return mirrored.transpose(0, 2, 1) if swapped else mirrored


@cache
def _cosines(half: float, centre: float) -> NDArray[np.float32]:
    """Each cosine's integral over each pixel, so that a window may end inside a pixel."""
    edges = (np.linspace(-1, 1, SIDE + 1) - centre) / (half * _INNER)
    along = (edges.clip(-1, 1) + 1) / 2
    return np.asarray(np.diff(along * np.sinc(_ORDERS[:, None] * along)), np.float32)
