"""Cutting a panorama or a long screenshot into pieces, each of which can be found by itself."""

import math

import numpy as np

from kinhash.media.appearance import Picture

_LEAST_ASPECT = 2
_LEAST_SIDE = 32  # pixels; a square of a thinner strip shows nothing
_LONGEST_STEP = 0.75  # of a piece's side, so that any square lies mostly within one piece


def is_long(width: int, height: int) -> bool:
    """Whether a picture of this size has pieces."""
    shorter = min(width, height)
    return shorter >= _LEAST_SIDE and max(width, height) >= _LEAST_ASPECT * shorter


def pieces_of(picture: Picture) -> list[Picture]:
    """Overlapping squares from one end of a picture to the other, or none unless it `is_long`.

    Parameters
    ----------
    picture : ndarray of shape (height, width, 3), uint8

    Returns
    -------
    list of ndarray of shape (side, side, 3), uint8
        The side is the picture's shorter one.
    """
    height, width = picture.shape[:2]
    if not is_long(width, height):
        return []
    side = min(width, height)
    last_start = max(width, height) - side
    n_steps = math.ceil(last_start / (_LONGEST_STEP * side))
    starts = np.linspace(0, last_start, n_steps + 1, dtype=int)
    if width > height:
        return [np.ascontiguousarray(picture[:, start : start + side]) for start in starts]
    return [picture[start : start + side] for start in starts]
