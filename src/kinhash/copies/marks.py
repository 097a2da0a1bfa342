"""Telling a mark laid over a photograph from a change in the scene.

A watermark adds something to one picture. A subject that moved, or another caption, leaves each
picture with something that the other lacks.
"""

import numpy as np
from scipy import ndimage

from kinhash.copies.alignment import Plane, Planes
from kinhash.copies.differences import Differences
from kinhash.copies.overlap import Mask, luma

_MOST_MARKED = 0.3  # of the area, beside a banner
_MOST_COVERED = 0.12  # likewise, for a mark that is thick and opaque
_MOST_FAINT = 0.06  # of the area
_WIDEST_BANNER = 0.2
_BANNER_STEP = 1.5  # levels from one row to the next, along most of the row
_CORNERS = [(0.27, 0.27), (0.16, 0.6)]  # the height and width that a logo or a date may reach
_LARGEST_STAMP = 0.04  # of the area
_THICK = 0.09  # of the shorter side: thicker than a stroke of lettering
_TELLING = 0.001  # of the area: a smaller mark does not say which picture is the cleaner
_TELLING_IF_FAINT = 0.01  # or a palette that dulls the highlights would seem the cleaner
_DARK_INK = 0.62  # of the outline: on less evidence, lettering is taken to be the lighter
_ONE_INK, _MOSTLY_ONE_INK = 0.97, 0.88  # of the change goes one way, lighter or darker
_ONE_SIDED = 0.7  # of a mark's outline
_PATCH_ONE_SIDED = 0.8  # of each thick part's: a moved subject leaves two patches
_LEANING = 0.6  # of the outline: enough, beside other evidence
_PLAIN = 0.4  # of a box, which may have lettering on it
_SHOWS_THROUGH = 0.8  # a cosine between slopes
_VIVID_INKS = 255 * np.vstack([np.eye(3), 1 - np.eye(3)])


def cleaner(differences: Differences, shared: Mask) -> int | None:
    """Return 1 if the second is the first with marks, -1 for the reverse, 0 if each has some.

    Return None if the change is not a mark.
    """
    a, b = luma(differences.first), luma(differences.second)
    changed, banners = differences.changed.copy(), 0
    for _ in range(4):  # each side comes to the top, and then all is upright again
        banners += _erase_banner(a, b, shared, changed)
        a, b, shared, changed = np.rot90(a), np.rot90(b), np.rot90(shared), np.rot90(changed)
    side = _marked_side(differences, changed, shared)
    if side is None and (changed & ~differences.bold).sum() <= _MOST_FAINT * shared.sum():
        # Faint patches can be a watermark, but those that are not are a palette's or a codec's.
        side = _marked_side(differences, changed & differences.bold, shared)
    return None if side is None else int(np.sign(2 * banners + side))


def _marked_side(differences: Differences, changed: Mask, shared: Mask) -> int | None:
    """Which picture, as in `cleaner`, has all of `changed` laid over it."""
    if not changed.any():
        return 0
    area = changed.sum() / shared.sum()
    if area > _MOST_MARKED:
        return None
    ours, theirs = differences.first[:, changed], differences.second[:, changed]
    overall, parts = _second_stands_out(differences, changed, shared)
    likelier = 1 if overall > 0.5 else -1
    lead, least = (overall, parts.min()) if likelier > 0 else (1 - overall, 1 - parts.max())
    marked = differences.second if likelier > 0 else differences.first
    gaps = luma(theirs - ours)
    lighter = gaps[gaps > 0].sum() / (np.abs(gaps).sum() + 1e-9)
    one_way = max(lighter, 1 - lighter)
    solid = ndimage.minimum_filter(changed, max(round(_THICK * min(changed.shape)), 7))
    height, width = changed.shape
    thick_in_the_middle = solid[height // 4 : -height // 4, width // 4 : -width // 4].any()

    if one_way >= _ONE_INK and (not solid.any() or _is_a_veil(differences, solid)):
        side = likelier if lead > _DARK_INK else 1 if lighter > 0.5 else -1
    elif area > _MOST_COVERED and solid.any():
        return None
    elif lead >= _LEANING and least >= _LEANING and _is_plain(marked, changed):
        side = likelier  # a box or a logo in flat colour
    elif thick_in_the_middle:
        return None  # more likely a subject than a logo
    elif lead >= _ONE_SIDED and least >= (_PATCH_ONE_SIDED if solid.any() else _LEANING):
        side = likelier
    elif not solid.any() and lead >= _LEANING and one_way >= _MOSTLY_ONE_INK:
        side = likelier  # lettering with a shadow or an outline
    elif not solid.any() and (inked := _coloured_side(ours, theirs)):
        side = inked
    elif _is_in_a_corner(changed):
        # Over a busy ground the outline says little, but ink is plainer than what it covers.
        plainer = 1 if theirs.var(axis=1).sum() < ours.var(axis=1).sum() else -1
        side = likelier if lead > _LEANING else plainer
    else:
        return None
    bold = (changed & differences.bold).any()
    return side if area >= (_TELLING if bold else _TELLING_IF_FAINT) else 0


def _is_a_veil(differences: Differences, solid: Mask) -> bool:
    """Is the change a band across the picture, with the same detail showing through it?"""
    if max(solid.any(axis=axis).mean() for axis in (0, 1)) < 0.5:
        return False
    a, b = (
        _slopes(planes, solid).ravel().clip(-3, 3)
        for planes in (differences.first, differences.second)
    )
    return bool(a @ b > _SHOWS_THROUGH * np.sqrt((a @ a) * (b @ b)))


def _slopes(planes: Planes, where: Mask) -> Plane:
    """Each channel's slopes down and across, (6, n)."""
    return np.concatenate(np.array(np.gradient(planes, axis=(1, 2)))[..., where])


def _is_plain(planes: Planes, changed: Mask) -> bool:
    """Is much of the change, within its blurred edge, one flat colour?"""
    colours = planes[:, ndimage.minimum_filter(changed, 9)]
    if colours.shape[1] < 0.15 * changed.sum():
        return False
    near = np.abs(colours - np.median(colours, axis=1, keepdims=True)).max(axis=0) < 10
    return bool(near.mean() > _PLAIN)


def _coloured_side(ours: Plane, theirs: Plane) -> int:
    """1 if our colours all move towards one vivid ink, -1 if theirs do, else 0."""
    weights = np.linalg.norm(theirs - ours, axis=0)
    for side, under, over in [(1, ours, theirs), (-1, theirs, ours)]:
        ways = _VIVID_INKS[..., None] - under
        towards = np.sum(ways * (over - under), axis=1) > 0.85 * weights * np.linalg.norm(
            ways, axis=1
        )
        if (towards @ weights).max() >= _MOSTLY_ONE_INK * weights.sum():
            return side
    return 0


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
    """The share of the change's outline at which the second picture has the sharper edge: in
    all, and for each sizeable part."""
    outline = ndimage.maximum_filter(changed, 3) & ~ndimage.minimum_filter(changed, 5) & shared
    ours, theirs = (_slopes(planes, outline) for planes in (differences.first, differences.second))
    weights = np.sum((theirs - ours) ** 2, axis=0)
    votes = weights * (np.sum(theirs**2, axis=0) > np.sum(ours**2, axis=0))
    parts = ndimage.label(ndimage.maximum_filter(changed, 7))[0][outline]
    cast, won = np.bincount(parts, weights), np.bincount(parts, votes)
    sizeable = cast > 0.1 * cast.sum()
    overall = float(won.sum() / cast.sum()) if cast.any() else 0.5
    shares = won[sizeable] / cast[sizeable] if sizeable.any() else np.array([overall])
    return overall, shares.astype(np.float32)
