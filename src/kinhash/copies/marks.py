"""Telling a mark laid over a photograph from a change in the scene.

A watermark adds something to one picture. A subject that moved, or another caption, leaves each
picture with something that the other lacks.
"""

import numpy as np
from scipy import ndimage

from kinhash.copies.alignment import Plane
from kinhash.copies.differences import Differences
from kinhash.copies.overlap import Mask, luma

_MOST_MARKED = 0.12  # of the area, beside a banner
_WIDEST_BANNER = 0.2
_BANNER_STEP = 1.5  # levels from one row to the next, along most of the row
_CORNERS = [(0.27, 0.27), (0.16, 0.6)]  # the height and width that a logo or a date may reach
_LARGEST_STAMP = 0.04  # of the area
_THICK = 0.09  # of the shorter side: thicker than a stroke of lettering
_TELLING = 0.001  # of the area: a smaller mark does not say which picture is the cleaner
_DARK_INK = 0.85  # of the outline: on less evidence, lettering is taken to be the lighter
_ONE_INK = 0.97  # of the change goes one way, lighter or darker
_ONE_SIDED, _EACH_ONE_SIDED = 0.74, 0.6  # of a mark's outline, and of each part's


def cleaner(differences: Differences, shared: Mask) -> int | None:
    """Return 1 if the second is the first with marks, -1 for the reverse, 0 if each has some.

    Return None if the change is not a mark.
    """
    a, b = luma(differences.first), luma(differences.second)
    changed, banners = differences.changed.copy(), 0
    for _ in range(4):  # each side comes to the top, and then all is upright again
        banners += _erase_banner(a, b, shared, changed)
        a, b, shared, changed = np.rot90(a), np.rot90(b), np.rot90(shared), np.rot90(changed)
    if not changed.any():
        return int(np.sign(banners))
    if changed.sum() > _MOST_MARKED * shared.sum():
        return None
    solid = ndimage.minimum_filter(changed, max(round(_THICK * min(changed.shape)), 7))
    height, width = changed.shape
    if solid[height // 4 : -height // 4, width // 4 : -width // 4].any():
        return None  # more likely a subject than a logo
    overall, parts = _second_stands_out(differences, changed, shared)
    gaps = (b - a)[changed]
    lighter = gaps[gaps > 0].sum() / (np.abs(gaps).sum() + 1e-9)
    if not solid.any() and lighter >= _ONE_INK:
        side = 1 if overall > 1 - _DARK_INK else -1
    elif not solid.any() and lighter <= 1 - _ONE_INK:
        side = 1 if overall > _DARK_INK else -1
    elif overall >= _ONE_SIDED and (parts >= _EACH_ONE_SIDED).all():
        side = 1
    elif overall <= 1 - _ONE_SIDED and (parts <= 1 - _EACH_ONE_SIDED).all():
        side = -1
    elif _is_in_a_corner(changed):
        # Over a busy ground the outline says little, but ink is plainer than what it covers.
        ours, theirs = (
            planes[:, changed].var(axis=1).sum()
            for planes in (differences.first, differences.second)
        )
        side = 1 if (overall > 0.5 if abs(overall - 0.5) > 0.1 else theirs < ours) else -1
    else:
        return None
    return int(np.sign(2 * banners + side * (changed.mean() >= _TELLING)))


def _is_in_a_corner(changed: Mask) -> bool:
    """Is the change small, and all where stamps go?"""
    places = np.argwhere(changed) / changed.shape
    reach = np.minimum(np.quantile(places, 0.99, axis=0), 1 - np.quantile(places, 0.01, axis=0))
    fits = any((reach <= corner).all() or (reach[::-1] <= corner).all() for corner in _CORNERS)
    return fits and bool(changed.mean() <= _LARGEST_STAMP)


def _erase_banner(a: Plane, b: Plane, shared: Mask, changed: Mask) -> int:
    """Clear `changed` above a straight edge near the top that one picture alone has."""
    depth, columns = round(_WIDEST_BANNER * len(a)), shared[len(a) // 2]
    if depth < 2 or not changed[:depth].any() or not columns.any():
        return 0
    inside = (shared[1:depth] & shared[: depth - 1])[:, columns]
    steps_a, steps_b = (np.diff(plane[:depth, columns], axis=0) * inside for plane in (a, b))
    steps = np.abs(np.median(steps_b - steps_a, axis=1))
    in_a, in_b = np.abs(np.median(steps_a, axis=1)), np.abs(np.median(steps_b, axis=1))
    edges = (steps >= _BANNER_STEP) & (np.minimum(in_a, in_b) <= np.maximum(in_a, in_b) / 2)
    if not edges.any():
        return 0
    row = np.flatnonzero(edges)[-1]
    changed[: row + 5] = False  # the edge itself is blurred
    return 1 if in_b[row] > in_a[row] else -1


def _second_stands_out(
    differences: Differences, changed: Mask, shared: Mask
) -> tuple[float, Plane]:
    """The share of the change's outline at which the second picture is the one that departs
    from its surroundings: in all, and for each sizeable part."""
    first, second = differences.first, differences.second
    known = (shared & ~ndimage.maximum_filter(differences.changed, 3)).astype(np.float32)
    support = ndimage.uniform_filter(known, 9)
    outline = changed & (support > 0.1)
    sums = ndimage.uniform_filter((first + second) / 2 * known, 9, axes=(1, 2))
    surroundings = sums[:, outline] / support[outline]
    ours, theirs = first[:, outline] - surroundings, second[:, outline] - surroundings
    weights = np.linalg.norm(theirs - ours, axis=0)
    votes = weights * (np.sum(theirs**2, axis=0) > np.sum(ours**2, axis=0))
    parts = ndimage.label(ndimage.maximum_filter(changed, 7))[0][outline]
    cast, won = np.bincount(parts, weights), np.bincount(parts, votes)
    sizeable = cast > 0.1 * cast.sum()
    overall = float(won.sum() / cast.sum()) if cast.any() else 0.5
    return overall, (won[sizeable] / cast[sizeable]).astype(np.float32)
