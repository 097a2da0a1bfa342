"""The close check: is one decoded picture a copy of another, and which has more of it?"""

from enum import Enum

import numpy as np
from PIL import Image

from kinhash.copies.alignment import Warps
from kinhash.copies.differences import find_differences
from kinhash.copies.icons import TINY, are_icons, is_same_icon, is_sign
from kinhash.copies.marks import cleaner
from kinhash.copies.overlap import in_pixels, lay_over
from kinhash.media import Picture

_LEAST_SHARED = 0.5  # of each picture
# If both show more than this that the other lacks, the camera panned or the page scrolled.
_MOST_ADRIFT, _MOST_ADRIFT_IN_GRAPHIC = 0.05, 0.005
_CROPPED = 0.015  # the least difference in area that makes one the whole picture
_RESIZED, _LEAST_TO_HALVE = 0.06, 80
_TILTED = np.sin(np.radians(0.4))


class Verdict(Enum):
    DIFFERENT = None
    SECOND_IS_FULLER = -1  # uncropped, unmarked, level or in colour, where the first is not
    SAME = 0
    FIRST_IS_FULLER = 1


def compare(first: Picture, second: Picture, warp: Warps) -> Verdict:
    """Judge two pictures, given a warp from the first to the second that is roughly right."""
    if np.array_equal(first, second):
        return Verdict.SAME
    if are_icons(first, second):
        return Verdict.SAME if is_same_icon(first, second) else Verdict.DIFFERENT
    side = min(*first.shape[:2], *second.shape[:2])
    verdict = _judge(first, second, warp, is_tiny=side < TINY)
    scale = abs(np.linalg.det(in_pixels(first, second, warp))) ** 0.5
    if verdict is Verdict.DIFFERENT and abs(np.log(scale)) > _RESIZED and side >= _LEAST_TO_HALVE:
        # Resizing with no filter leaves jagged edges, which vanish at half the size.
        return _judge(_halved(first), _halved(second), warp, photographs_only=True)
    return verdict


def _halved(picture: Picture) -> Picture:
    size = picture.shape[1] // 2, len(picture) // 2
    return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC))


def _judge(
    first: Picture,
    second: Picture,
    warp: Warps,
    *,
    is_tiny: bool = False,
    photographs_only: bool = False,
) -> Verdict:
    overlap = lay_over(first, second, warp)
    if overlap is None or (differences := find_differences(overlap)) is None:
        return Verdict.DIFFERENT
    if photographs_only and (differences.is_graphic or differences.bold.any()):
        return Verdict.DIFFERENT
    if is_tiny and (differences.is_noisy or differences.changed.any()):
        return Verdict.DIFFERENT
    is_altered = min(warp[0, 0], warp[1, 1]) < 0.5 or differences.bold.any()
    if is_altered and all(is_sign(one, differences.is_graphic) for one in (first, second)):
        return Verdict.DIFFERENT

    axes = np.abs(in_pixels(first, second, overlap.warp))
    tilted = bool((axes.min(axis=0) > _TILTED * axes.max(axis=0)).all())
    ours, our_fill = _beyond(first, overlap.warp, tilted)
    theirs, their_fill = _beyond(second, np.linalg.inv(overlap.warp), tilted)
    adrift = _MOST_ADRIFT_IN_GRAPHIC if differences.is_graphic else _MOST_ADRIFT
    if max(ours, theirs) > 1 - _LEAST_SHARED or min(ours, theirs) > adrift:
        return Verdict.DIFFERENT
    wider = int(ours > theirs + _CROPPED) - int(theirs > ours + _CROPPED)
    fuller = (their_fill - our_fill or wider) + differences.more_colour

    if differences.changed.any():
        # On a form or a screen, what looks like a watermark is the content.
        unmarked = None if differences.is_graphic else cleaner(differences, overlap.shared)
        if unmarked is None:
            return Verdict.DIFFERENT
        fuller += unmarked
    return Verdict(int(np.sign(fuller)))


def _beyond(picture: Picture, warp: Warps, tilted: bool) -> tuple[float, bool]:
    """The share of a picture that the other lacks, and whether it is only a tilt's blank fill."""
    height, width = picture.shape[:2]
    rows, columns = np.mgrid[0 : height - 1 : 64j, 0 : width - 1 : 64j].astype(np.intp)
    points = np.stack([(2 * columns + 1) / width - 1, (2 * rows + 1) / height - 1], axis=-1)
    outside = np.abs(points @ warp[:2, :2].T + warp[:2, 2]).max(axis=-1) > 1.005
    colours = picture[rows[outside], columns[outside]]
    if tilted and len(colours):
        blank = np.abs(colours - np.median(colours, axis=0)).max(axis=1) < 24
        if blank.mean() > 0.75:
            return 0.0, True
    return float(outside.mean()), False
