"""Laying one grey picture over another.

Every picture spans -1 to 1 in x and in y, whatever its size. A *warp* is a 3 × 3 affine matrix
that takes a point (x, y, 1) of the first picture to the same spot of the scene in the second.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinhash._jit import compiled

Plane = NDArray[np.float32]  # (height, width)
Planes = NDArray[np.float32]  # (n, height, width)
Warps = NDArray[np.floating[Any]]  # (n, 3, 3), or one of them

_UNKNOWNS = 8  # six of the warp, a gain and an offset


@compiled
def _draw_row(plane: Plane, warp: Warps, y: float, xs: NDArray[np.float64], drawn: Plane) -> None:
    """Fill `drawn` (3, len(xs)) with bilinear values, NaN outside, and their slopes in x and y."""
    height, width = plane.shape
    row_step, column_step = warp[1, 0] * height / 2, warp[0, 0] * width / 2
    middle_row = (warp[1, 1] * y + warp[1, 2] + 1) * height / 2 - 0.5
    middle_column = (warp[0, 1] * y + warp[0, 2] + 1) * width / 2 - 0.5
    for j in range(len(xs)):
        row, column = middle_row + row_step * xs[j], middle_column + column_step * xs[j]
        if not (-0.01 <= row <= height - 0.99 and -0.01 <= column <= width - 0.99):
            drawn[0, j] = np.nan
            continue
        # Unsigned, so that Numba does not test for counting from the end.
        top, bottom = np.uintp(int(row)), np.uintp(min(int(row) + 1, height - 1))
        left, right = np.uintp(int(column)), np.uintp(min(int(column) + 1, width - 1))
        down, across = row - int(row), column - int(column)
        upper_slope = plane[top, right] - plane[top, left]
        lower_slope = plane[bottom, right] - plane[bottom, left]
        upper = plane[top, left] + across * upper_slope
        lower = plane[bottom, left] + across * lower_slope
        drawn[0, j] = upper + down * (lower - upper)
        drawn[1, j] = (upper_slope + down * (lower_slope - upper_slope)) * width / 2
        drawn[2, j] = (lower - upper) * height / 2


@compiled
def _centres(length: int, stride: int) -> NDArray[np.float64]:
    centres = np.empty(-(-length // stride))
    for i in range(len(centres)):
        centres[i] = (2 * i * stride + 1) / length - 1
    return centres


@compiled
def resample(planes: Planes, warps: Warps, height: int, width: int) -> Planes:
    """Draw each second picture on its first picture's grid, with NaN where it does not reach."""
    drawn, line = (
        np.empty((len(planes), height, width), np.float32),
        np.empty((3, width), np.float32),
    )
    xs, ys = _centres(width, 1), _centres(height, 1)
    for n in range(len(planes)):
        plane, warp = planes[n], warps[n]
        for i in range(height):
            _draw_row(plane, warp, ys[i], xs, line)
            for j in range(width):
                drawn[n, i, j] = line[0, j]
    return drawn


@compiled
def edge_agreement(firsts: Planes, drawn: Planes) -> NDArray[np.float64]:
    """The cosine between two pictures' gradients, each shortened to less than unit length.

    Every edge then has about one vote, so neither a watermark nor a horizon decides alone.
    """
    cosines = np.zeros(len(firsts))
    for n in range(len(firsts)):
        a, b = firsts[n], drawn[n]
        both = only_a = only_b = 1e-9
        for i in range(a.shape[0] - 1):
            for j in range(a.shape[1] - 1):
                ax, ay = a[i, j + 1] - a[i, j], a[i + 1, j] - a[i, j]
                bx, by = b[i, j + 1] - b[i, j], b[i + 1, j] - b[i, j]
                energy_a, energy_b = ax * ax + ay * ay, bx * bx + by * by
                if not np.isnan(energy_b):
                    both += (ax * bx + ay * by) / np.sqrt((energy_a + 16) * (energy_b + 16))
                    only_a += energy_a / (energy_a + 16)
                    only_b += energy_b / (energy_b + 16)
        cosines[n] = both / np.sqrt((only_a + 0.01) * (only_b + 0.01))
    return cosines


@compiled
def _solve(system: NDArray[np.float64]) -> None:
    """Reduce [A | b], for a positive semi-definite A, so that the last column holds A⁻¹b.

    LAPACK would cost more to call, and seconds to compile.
    """
    for i in range(_UNKNOWNS):
        system[i, i] = system[i, i] * 1.0001 + 1e-3  # damped, for a picture without edges
    for i in range(_UNKNOWNS):
        for j in range(_UNKNOWNS, i - 1, -1):
            system[i, j] /= system[i, i]
        for k in range(_UNKNOWNS):
            if k != i:
                for j in range(_UNKNOWNS, i - 1, -1):
                    system[k, j] -= system[k, i] * system[i, j]


@compiled
def refine(
    firsts: Planes, seconds: Planes, warps: Warps, n_steps: int, stride: int, play: float
) -> None:
    """Improve warps in place, by Gauss–Newton on every `stride`-th row and column.

    Minimises Σ ρ(second(warp · p) − gain · first(p) − offset), with Cauchy's ρ, so that what is
    drawn over a picture does not pull at it. The first two steps set the gain and offset alone.
    An edge that is `play` pixels out is no outlier, which sparse pictures need to settle exactly.
    """
    xs, ys = _centres(firsts.shape[2], stride), _centres(firsts.shape[1], stride)
    height, width = seconds.shape[1:]
    line = np.empty((3, len(xs)), np.float32)
    system, terms = np.empty((_UNKNOWNS, _UNKNOWNS + 1)), np.empty(_UNKNOWNS + 1)
    for n in range(len(firsts)):
        first, second, warp = firsts[n], seconds[n], warps[n]
        gain, offset, spread = 1.0, 0.0, 255.0
        for step in range(-1, n_steps + 1):
            system.fill(0.0)
            misfit = total = 1e-9
            for i, y in enumerate(ys):
                _draw_row(second, warp, y, xs, line)
                for j, x in enumerate(xs):
                    if np.isnan(line[0, j]):
                        continue
                    value = first[i * stride, j * stride]
                    across, down = (line[1, j], line[2, j]) if step > 0 else (0.0, 0.0)
                    error = gain * value + offset - line[0, j]
                    terms[0], terms[1], terms[2] = across * x, across * y, across
                    terms[3], terms[4], terms[5] = down * x, down * y, down
                    terms[6], terms[7], terms[8] = -value, -1.0, error
                    slack = spread**2 + 4 * play**2 * ((across / width) ** 2 + (down / height) ** 2)
                    # Banners and borders lie along the sides, so those count for little.
                    weight = slack / (slack + error**2) * (1 - max(x * x, y * y)) ** 2
                    misfit += weight * abs(error)
                    total += weight
                    for k in range(_UNKNOWNS):
                        weighted = weight * terms[k]
                        for m in range(_UNKNOWNS + 1):
                            system[k, m] += weighted * terms[m]
            _solve(system)
            for k in range(6):
                warp[k // 3, k % 3] += system[k, _UNKNOWNS]
            gain += system[6, _UNKNOWNS]
            offset += system[7, _UNKNOWNS]
            spread = 2 * misfit / total + 1
