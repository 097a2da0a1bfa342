"""Two decoded pictures, laid exactly over each other at the coarser one's resolution."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kinhash.copies.alignment import Planes, Warps, edge_agreement, refine, resample
from kinhash.copies.filters import Mask, blurred, grown

_SEAM = 3  # pixels along the overlap's edge, which resampling mixes with what lies outside
_FITTED_PIXELS = 4000  # sampled in each step of alignment
_LEAST_AGREEMENT = 0.7  # of the edges. Below it, nothing more is worth measuring.
_GRID = 96  # points along each side at which a surround is measured
_SMALLEST_SIDE = 4 * _SEAM


class Overlap(NamedTuple):
    """Both pictures, blurred, on one grid."""

    first: Planes  # (3, height, width): red, green and blue
    second: Planes
    shared: Mask
    warp: Warps  # from the first picture to the second
    agreement: float  # of their edges, up to 1


class Surround(NamedTuple):
    """What a picture shows outside another, as shares of its area."""

    scene: float
    blank: float  # a frame, padding, or the corners that a tilt left empty
    content: float  # of the surround itself, the share that differs from its usual colour


def lay_over(first: Image.Image, second: Image.Image, warp: Warps) -> Overlap | None:
    """Refine a rough warp from `first` to `second`. Return None if they do not fit."""
    if abs(np.linalg.det(warp)) <= 1:
        return _lay_on_first(first, second, warp)
    # The grid is that of the picture that shows less, so that the other covers it.
    overlap = _lay_on_first(second, first, np.linalg.inv(warp))
    if overlap is None:
        return None
    back = np.linalg.inv(overlap.warp)
    return overlap._replace(first=overlap.second, second=overlap.first, warp=back)


def in_pixels(first: Image.Image, second: Image.Image, warp: Warps) -> NDArray[np.float64]:
    """The warp's linear part, (2, 2), from the first picture's pixels to the second's."""
    return np.asarray(warp[:2, :2] * np.outer(second.size, 1 / np.array(first.size)), np.float64)


def surround_of(image: Image.Image, warp: Warps) -> Surround:
    """Measure what `image` shows outside the picture that `warp` leads to."""
    xs = np.linspace(-1, 1, 2 * _GRID + 1)[1::2]
    ys = xs[:, None]
    reach = np.maximum(*(np.abs(row[0] * xs + row[1] * ys + row[2]) for row in warp[:2]))
    outside = reach > 1.005
    rim = grown(outside, 2) & (reach < 0.995)
    if not rim.any():
        return Surround(float(outside.mean()), 0, 1)
    colours = np.array(image.resize((_GRID, _GRID), Image.Resampling.NEAREST).split(), np.float32)
    tone = np.median(colours[:, outside], axis=1)
    departures = np.abs(colours - tone[:, None, None]).max(axis=0)
    is_plain = departures < 10
    content = float(1 - is_plain[outside].mean())
    # A plain sky has grain, and goes on across the other picture's edge. A frame stops there.
    has_edge = is_plain[outside].mean() > (1 + is_plain[rim].mean()) / 2
    if has_edge:
        return Surround(0, float(outside.mean()), content)
    if np.mean(departures[outside] < 1.5) > 0.85:
        return Surround(0, 0, content)  # more of a plain ground, as often cut off as added
    return Surround(float(outside.mean()), 0, content)


def _lay_on_first(first: Image.Image, second: Image.Image, warp: Warps) -> Overlap | None:
    if np.abs(warp - np.rint(warp)).max() < 0.02:
        warp = np.rint(warp)  # so that two whole frames shrink to the very same grid
    ours = _no_finer(first, second, warp)
    theirs = _no_finer(second, first, np.linalg.inv(warp))
    if min(*ours.size, *theirs.size) < _SMALLEST_SIDE:
        return None
    warps, agreement = _aligned(ours.convert("L"), theirs.convert("L"), warp)
    if agreement < _LEAST_AGREEMENT:
        return None
    drawn = blurred(theirs)
    if theirs.size != ours.size or (warps != np.eye(3)).any():
        drawn = resample(drawn, warps.repeat(3, axis=0), ours.height, ours.width)
    shared = ~grown(np.isnan(drawn[0]), _SEAM)
    shared &= np.pad(np.ones(np.subtract(shared.shape, 2 * _SEAM), bool), _SEAM)
    if shared.mean() < 0.2:
        return None
    return Overlap(blurred(ours), np.nan_to_num(drawn, copy=False), shared, warps[0], agreement)


def _aligned(first: Image.Image, second: Image.Image, warp: Warps) -> tuple[Warps, float]:
    """Refine a warp from coarse to fine. Return it as a stack of one, and how the edges agree."""
    warps = warp[None].copy()
    for factor in (min(first.size) // 40, min(first.size) // 100):
        if factor > 1:
            ours, theirs = (blurred(_shrunk(grey, 1 / factor)) for grey in (first, second))
            _settle(ours, theirs, warps, 0.0)
    ours = blurred(first)
    theirs = blurred(second)
    _settle(ours, theirs, warps, 1.0)

    # Most copies show the whole frame, and a sparse page or a banner can lead the fit away from it.
    whole = np.rint(warps)
    distance = np.abs(whole - warps).max()
    choices = [whole, warps] if distance < 0.15 else [warps]
    if 0.005 < distance < 0.15:
        choices.append(whole.copy())
        _settle(ours, theirs, choices[-1], 0.5)
    agreements = [
        float(edge_agreement(ours, resample(theirs, choice, first.height, first.width))[0])
        for choice in choices
    ]
    return choices[np.argmax(agreements)], max(agreements)


def _settle(first: Planes, second: Planes, warps: Warps, play: float) -> None:
    stride = max(round((first.size / _FITTED_PIXELS) ** 0.5), 1)
    refine(first, second, warps, 5, stride, play)


def _no_finer(image: Image.Image, other: Image.Image, warp: Warps) -> Image.Image:
    scales = np.linalg.norm(in_pixels(image, other, warp), axis=0)
    return _shrunk(image, np.where(scales < 0.97, scales, 1))


def _shrunk(image: Image.Image, scales: float | NDArray[np.float64]) -> Image.Image:
    width, height = np.maximum(np.rint(np.multiply(image.size, scales)), 1)
    return image.resize((int(width), int(height)), Image.Resampling.BICUBIC)
