"""Icons, in which a few pixels, a colour or a direction are the whole meaning."""

import numpy as np
from PIL import Image
from scipy import ndimage

from kinhash.copies.differences import contrast_of, tints_of
from kinhash.copies.overlap import blurred, luma
from kinhash.media import Picture

TINY = 64  # a shorter side under this shows too little to tell an edit from another picture
_SMALLEST_PHOTOGRAPH, _LARGEST_ICON = 32, 128
# A share of the outermost pixels, and how many levels they may stray. A large picture shows the
# grain that tells a photographed ground from a drawn one.
_PLAIN_IF_SMALL, _PLAIN_IF_LARGE = (0.45, 8), (0.7, 2)
_SMOOTH_BORDER = 0.9
_SQUARE, _INK, _MOST_SHAPES = 0.02, 40, 20
# A gap is measured against the contrast around it, plus a floor for compression.
_MOST_GAP, _FLOOR = 0.55, 25
_MOST_TINT, _TINT_FLOOR = 1.3, 15


def are_icons(first: Picture, second: Picture) -> bool:
    """Small and set on a plain ground, or smaller than any photograph."""
    smaller, larger = sorted((first, second), key=_side)
    if _side(larger) > _LARGEST_ICON:
        return _side(smaller) < TINY and _has_plain_border(larger)
    return _side(larger) < _SMALLEST_PHOTOGRAPH or any(map(_has_plain_border, (first, second)))


def is_sign(picture: Picture, is_graphic: bool) -> bool:
    """A larger icon. Turned, or with something added, it says something else."""
    if is_graphic:  # but a page, with its many letters, may be scanned sideways
        grey = picture.mean(axis=2)
        return bool(ndimage.label(np.abs(grey - np.median(grey)) > _INK)[1] < _MOST_SHAPES)
    return abs(len(picture) / picture.shape[1] - 1) < _SQUARE and _has_plain_border(picture)


def is_same_icon(first: Picture, second: Picture) -> bool:
    """Whether they differ by resizing and compression alone."""
    size = min((picture.shape[1], len(picture)) for picture in (first, second))
    ours, theirs = (
        blurred(Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC))
        for picture in (first, second)
    )
    a, b = luma(ours), luma(theirs)
    if (np.abs(a - b) > _MOST_GAP * (_FLOOR + np.minimum(contrast_of(a), contrast_of(b)))).any():
        return False
    return not any(
        (gap > _MOST_TINT * (_TINT_FLOOR + contrast)).any()
        for gap, contrast in tints_of(ours, theirs, np.ones(a.shape, bool), side=3, least=0)
    )


def _side(picture: Picture) -> int:
    return int(min(picture.shape[:2]))


def _has_plain_border(picture: Picture) -> bool:
    """Much of it in one colour, or nearly all of it an even gradient."""
    border = np.vstack([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    share, levels = _PLAIN_IF_LARGE if _side(picture) > _LARGEST_ICON else _PLAIN_IF_SMALL
    is_ground = np.abs(border - np.median(border, axis=0)).max(axis=1) < levels
    is_even = np.abs(np.diff(border.astype(np.int16), 2, axis=0)).max(axis=1) <= 1
    return bool(is_ground.mean() > share or is_even.mean() > _SMOOTH_BORDER)
