"""Where one picture lies inside another, judged by their fingerprints alone.

The *inner* picture is a crop of the *outer* one, or the outer is a frame or a screen around it.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash._util.jit import compiled
from kinhash.copies.alignment import Planes, Warps, edge_agreement, refine, resample
from kinhash.copies.codes import TURNS
from kinhash.copies.filters import blurred_plane
from kinhash.copies.fingerprints import SIDE, aspects, thumbnails
from kinhash.copies.windows import CELLS, Doubles, best_windows, box_means, summed

Fingerprints = NDArray[np.uint8]  # (n, FINGERPRINT_BYTES)


def _turned_cells(turn: Warps) -> NDArray[np.intp]:
    """The numbers of a template's cells, as they lie after the warp `turn`."""
    cells = np.arange(CELLS**2).reshape(CELLS, CELLS)
    if turn[0, 0] == 0:
        cells = cells.T
    across, down = turn[:2, :2].sum(axis=1).astype(int)
    return cells[::down, ::across]


_TURNED_CELLS = np.array([_turned_cells(turn) for turn in TURNS])
_IS_SWAPPED = TURNS[:, 0, 0] == 0
_FAINT = 1  # the variance of cells that show little but rounding
_MARGIN = 1  # pixel
_STEPS = 6
_LARGE_PATCH = 500  # pixels
_MOST_CHANGE = 0.35


class Placings(NamedTuple):
    """For each pair, the warp from the inner picture to the outer, and how badly it fits."""

    warps: Warps  # (n, 3, 3)
    misfits: Doubles  # (n,), from 0


def place_roughly(
    inners: Fingerprints, outers: Fingerprints, least_area: float, n_turned: int, middle: float = 1
) -> Placings:
    """Try every window of each outer picture, down to a share of its area.

    The inner picture may be mirrored or turned by quarters if it fills the outer one. In the first
    `n_turned` pairs it may be so in any window, for eight times the work. Only the `middle` of
    the inner picture is looked for, which is a share of each side.
    """
    stretches = np.where(_IS_SWAPPED, 1 / aspects(inners)[:, None], aspects(inners)[:, None])
    stretches /= aspects(outers)[:, None]
    pool = _pool(middle)
    cells = np.asarray(pool @ thumbnails(inners) @ pool.T, np.float32)
    turned = cells.reshape(len(cells), CELLS**2).take(_TURNED_CELLS, axis=1)
    found = best_windows(thumbnails(outers), turned, stretches, least_area * middle**2, n_turned)
    turns = TURNS[found[:, 1].astype(np.intp)]
    misfits = found[:, 0] / CELLS**2 / (cells.var(axis=(1, 2)) + _FAINT)
    return Placings(_windows(found[:, 2:4] / middle, found[:, 4:]) @ turns, misfits)


@cache
def _pool(middle: float) -> Doubles:
    """The weight of each pixel in each cell, along the middle of a side: (CELLS, SIDE)."""
    edges = SIDE / 2 * (1 + middle * np.linspace(-1, 1, CELLS + 1))
    shares_before = (edges[:, None] - np.arange(SIDE)).clip(0, 1)
    return np.asarray(np.diff(shares_before, axis=0) * CELLS / (SIDE * middle))


def place_closely(inners: Fingerprints, outers: Fingerprints, warps: Warps) -> Placings:
    """Refine rough warps, which may also tilt. A misfit is 1 less the agreement of the edges.

    The inner picture is blurred as the outer thumbnail would show it, and fitted to its pixels.
    """
    corners = SIDE * boxes_of(warps)
    # The fit counts the rim of its patch for little, and a small picture has no pixels to spare.
    patches = np.rint(corners) + np.multiply(_MARGIN, [-1, -1, 1, 1])
    sizes = patches[:, 2:] - patches[:, :2]
    centres = (patches[:, 2:] + patches[:, :2]) / SIDE - 1
    patch_to_outer = _windows(sizes / SIDE, centres)

    blurs = 1 / np.linalg.norm(warps[:, :2, :2], axis=1)  # an outer pixel, in inner ones
    # Only boxes that lie wholly inside are averaged, so the blurred picture spans a little less.
    blurred_to_inner = _windows((SIDE - blurs) / (SIDE - 1), np.zeros_like(blurs))
    fitted = np.linalg.inv(warps @ blurred_to_inner) @ patch_to_outer
    padded = np.pad(thumbnails(outers), [(0, 0), (_MARGIN, _MARGIN), (_MARGIN, _MARGIN)], "edge")
    agreements = _fit(thumbnails(inners), padded, patches.astype(np.int64) + _MARGIN, blurs, fitted)

    has_held = _keeps_shape(np.linalg.inv(patch_to_outer) @ warps @ blurred_to_inner @ fitted)
    closer = warps.copy()
    closer[has_held] = patch_to_outer[has_held] @ np.linalg.inv(
        blurred_to_inner[has_held] @ fitted[has_held]
    )
    return Placings(closer, np.where(has_held, 1 - agreements, np.inf))


def boxes_of(warps: Warps) -> Doubles:
    """The left, top, right and bottom of each first picture in its second, as fractions: (n, 4)."""
    reaches = np.abs(warps[:, :2, :2]).sum(axis=2)
    centres = warps[:, :2, 2]
    edges = np.hstack([centres - reaches, centres + reaches])
    return np.asarray((edges + 1) / 2, np.float64).clip(0, 1)


def _windows(halves: Doubles, centres: Doubles) -> Warps:
    """The warps from windows to their pictures. Each argument is (n, 2): across, and down."""
    warps = np.tile(np.eye(3), (len(halves), 1, 1))
    warps[:, [0, 1], [0, 1]] = halves
    warps[:, :2, 2] = centres
    return warps


def _keeps_shape(changes: Warps) -> NDArray[np.bool_]:
    """Whether each warp is near to none. A fit that strays further has found something else."""
    return np.asarray((np.abs(changes - np.eye(3)) < _MOST_CHANGE).all(axis=(1, 2)))


@compiled
def _fit(
    inners: Planes, outers: Planes, patches: NDArray[np.int64], blurs: Doubles, warps: Warps
) -> Doubles:
    """Improve, in place, each warp from a patch of an outer thumbnail to the blurred inner one."""
    agreements = np.empty(len(warps))
    for n in range(len(warps)):
        left, top, right, bottom = patches[n]
        height = bottom - top
        width = right - left
        patch = outers[n, top:bottom, left:right].copy()
        blurred = box_means(summed(inners[n]), blurs[n, 1], blurs[n, 0], SIDE, SIDE)
        warp = warps[n : n + 1]
        if patch.size > _LARGE_PATCH:  # a rough warp is then some pixels out
            refine(blurred_plane(patch), blurred_plane(blurred), warp, _STEPS, 2, 0.0)
        first = patch.reshape(1, height, width)
        second = blurred.reshape(1, SIDE, SIDE)
        refine(first, second, warp, _STEPS, 1, 0.5)
        agreements[n] = edge_agreement(first, resample(second, warp, height, width))[0]
    return agreements
