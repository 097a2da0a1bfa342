"""Where in a picture a part lies, to the nearest patch."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from kinhash._util.boxes import Box
from kinhash.parts.layout import Rows, Vectors, members_in
from kinhash.parts.matching import Cosines, match_vectors

_LEVEL = 0.4  # of the way from a picture's worst region to its best; a patch above it draws the box


def boxes_of(part: Vectors, rows: Rows) -> list[Box]:
    """For each picture, the box that gains most from matching patches and loses least by others."""
    cosines = match_vectors(part, rows).of_regions
    levels = _LEVEL * cosines.max(axis=1) + (1 - _LEVEL) * cosines.min(axis=1)
    gains = cosines - levels[:, None]
    return [richest_box(gain[members_in(row)]) for gain, row in zip(gains, rows, strict=True)]


def richest_box(gains: Cosines) -> Box:
    """The box of a grid, (rows, columns), that has the greatest sum."""
    sums = np.pad(gains.cumsum(axis=0).cumsum(axis=1), [(1, 0), (1, 0)])
    tops, bottoms = _spans(gains.shape[0])
    lefts, rights = _spans(gains.shape[1])
    bands = sums[bottoms] - sums[tops]
    totals = bands[:, rights] - bands[:, lefts]
    down, across = np.unravel_index(totals.argmax(), totals.shape)
    edges = lefts[across], tops[down], rights[across], bottoms[down]
    n_rows, n_columns = gains.shape
    left, top, right, bottom = np.divide(edges, [n_columns, n_rows, n_columns, n_rows]).tolist()
    return left, top, right, bottom


@cache
def _spans(length: int) -> tuple[NDArray[np.intp], ...]:
    return np.triu_indices(length + 1, k=1)
