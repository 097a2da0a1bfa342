"""The window of one thumbnail that looks most like the whole of another, by trying them all.

A window has the other picture's shape, and both are cut into 8 × 8 cells. Windows lie a cell apart,
and each size is a tenth less than the last.
"""

import numpy as np
from numpy.typing import NDArray

from kinhash._util.jit import compiled, reordered
from kinhash.copies.alignment import Floats, Plane, Planes
from kinhash.copies.fingerprints import SIDE

CELLS = 8
_SCALE_STEP = 0.9
_FINE_STEP = 0.97
_FEWEST_PIXELS = 3  # along a window's shorter side
_SAME_LIGHT = np.float32(0.9 / CELLS**2)  # nine tenths of a change of brightness are forgiven
_SLIVER = 1e-3  # of a pixel

Doubles = NDArray[np.float64]


@compiled
def summed(plane: Plane) -> Plane:
    """The sum of the pixels above and left of each corner: (height + 1, width + 1)."""
    height, width = plane.shape
    sums = np.zeros((height + 1, width + 1), np.float32)
    for row in range(height):
        in_row = np.float32(0)
        for column in range(width):
            in_row += plane[row, column]
            sums[row + 1, column + 1] = sums[row, column + 1] + in_row
    return sums


@reordered
def _strip_means(sums: Plane, step: float, length: float, means: Plane) -> None:
    """From sums that run down the columns, fill each column of `means` with a strip's mean."""
    end = len(sums) - 1 - _SLIVER
    for strip in range(means.shape[1]):
        top = strip * step
        bottom = min(top + length, end)
        top_row = np.uintp(top)
        bottom_row = np.uintp(bottom)
        under_top = top_row + np.uintp(1)
        under_bottom = bottom_row + np.uintp(1)
        into_top = np.float32(top - top_row)
        into_bottom = np.float32(bottom - bottom_row)
        by_height = np.float32(1 / (bottom - top))
        for column in range(sums.shape[1]):
            before = sums[top_row, column]
            before += into_top * (sums[under_top, column] - before)
            after = sums[bottom_row, column]
            after += into_bottom * (sums[under_bottom, column] - after)
            means[column, strip] = (after - before) * by_height


@compiled
def box_means(sums: Plane, height: float, width: float, n_rows: int, n_columns: int) -> Plane:
    """The means of a grid of boxes that reaches from edge to edge of a thumbnail.

    Parameters
    ----------
    sums : from `summed`
    height, width : of a box, in pixels
    n_rows, n_columns : two or more
    """
    row_step = (SIDE - height) / (n_rows - 1)
    column_step = (SIDE - width) / (n_columns - 1)
    strips = np.empty((SIDE + 1, n_rows), np.float32)
    _strip_means(sums, row_step, height, strips)
    means = np.empty((n_rows, n_columns), np.float32)
    _strip_means(strips, column_step, width, means)
    return means


@reordered
def _slide(cells: Plane, template: Plane, gaps: Floats, misfits: Floats) -> None:
    """Fill `misfits` with each window's squared error, by the flat place of its first cell."""
    flat = cells.ravel()
    gaps.fill(0)
    misfits.fill(0)
    for row in range(CELLS):
        line = flat[row * cells.shape[1] :]
        t0, t1, t2, t3, t4, t5, t6, t7 = template[row]  # spelt out, so that the loop vectorises
        for place in range(len(misfits)):
            d0 = line[place] - t0
            d1 = line[place + 1] - t1
            d2 = line[place + 2] - t2
            d3 = line[place + 3] - t3
            d4 = line[place + 4] - t4
            d5 = line[place + 5] - t5
            d6 = line[place + 6] - t6
            d7 = line[place + 7] - t7
            gaps[place] += d0 + d1 + d2 + d3 + d4 + d5 + d6 + d7
            misfits[place] += d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3
            misfits[place] += d4 * d4 + d5 * d5 + d6 * d6 + d7 * d7
    for place in range(len(misfits)):
        misfits[place] -= _SAME_LIGHT * gaps[place] * gaps[place]


@compiled
def _try_size(
    sums: Plane, templates: Planes, turns: range, width: float, height: float, best: Doubles
) -> None:
    """Put a window of this size in `best`, a row of `best_windows`, if it fits better."""
    n_rows = round(CELLS / height)
    n_columns = round(CELLS / width)
    cells = box_means(sums, SIDE * height / CELLS, SIDE * width / CELLS, n_rows, n_columns)
    n_down = n_rows - CELLS + 1
    n_across = n_columns - CELLS + 1
    gaps = np.empty((n_down - 1) * n_columns + n_across, np.float32)
    misfits = np.empty(len(gaps), np.float32)
    # The cells were spread to reach both edges, which changes the window's size a little.
    row_step = (1 - height / CELLS) / (n_rows - 1)
    column_step = (1 - width / CELLS) / (n_columns - 1)
    least = best[0]
    for turn in turns:
        _slide(cells, templates[turn], gaps, misfits)
        for place in range(len(misfits)):
            if misfits[place] < least and place % n_columns < n_across:
                least = misfits[place]
                best[0] = least
                best[1] = turn
                best[2] = CELLS * column_step
                best[3] = CELLS * row_step
                best[4] = (2 * (place % n_columns) + CELLS - 1) * column_step + width / CELLS - 1
                best[5] = (2 * (place // n_columns) + CELLS - 1) * row_step + height / CELLS - 1


@compiled
def best_windows(
    outers: Planes,
    templates: NDArray[np.float32],
    stretches: Doubles,
    least_area: float,
    n_turned: int,
) -> Doubles:
    """Find the best window in each outer thumbnail.

    Parameters
    ----------
    outers : (n, SIDE, SIDE)
    templates : (n, n_turns, CELLS, CELLS), what to look for in each, the upright one first
    stretches : (n, n_turns), a window's share of the width over its share of the height
    least_area : of a window, as a share of the thumbnail's
    n_turned : beyond so many thumbnails, a turned template is tried on the whole alone

    Returns
    -------
    (n, 6): the squared error; the template's number; the window's half width and half height;
    and its centre's x and y, from -1 to 1.
    """
    n_turns = templates.shape[1]
    found = np.empty((len(outers), 6))
    for n in range(len(outers)):
        sums = summed(outers[n])
        found[n, 0] = np.inf
        # Whatever the shapes, as a copy may have been stretched.
        _try_size(sums, templates[n], range(n_turns), 1.0, 1.0, found[n])
        for turn in range(n_turns if n < n_turned else 1):
            step = _FINE_STEP if n < n_turned and turn == 0 else _SCALE_STEP
            width = min(stretches[n, turn], 1.0)
            height = width / stretches[n, turn]
            while width * height >= least_area and SIDE * min(width, height) >= _FEWEST_PIXELS:
                _try_size(sums, templates[n], range(turn, turn + 1), width, height, found[n])
                width *= step
                height *= step
    return found
