"""Two decoded pictures, laid exactly over each other at the coarser one's resolution."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from kinhash.copies.alignment import Plane, Planes, Warps, edge_agreement, refine, resample
from kinhash.media import Picture

Mask = NDArray[np.bool_]

_BLUR = 0.9  # pixels: hides how each was resampled, and leaves small print different
_SEAM = 3  # pixels along the overlap's edge, which resampling mixes with what lies outside
_FITTED_PIXELS = 8000  # sampled in each step of alignment


class Overlap(NamedTuple):
    first: Planes  # red, green and blue
    second: Planes
    shared: Mask
    warp: Warps


def lay_over(first: Picture, second: Picture, warp: Warps) -> Overlap | None:
    """Refine a rough warp, and draw both pictures on the first one's grid, if they meet."""
    if np.abs(warp - np.rint(warp)).max() < 0.02:
        warp = np.rint(warp)  # so that two whole frames shrink to the very same grid
    a, b = _no_finer(first, second, warp), _no_finer(second, first, np.linalg.inv(warp))
    warps = _aligned(a.convert("L"), b.convert("L"), warp)
    drawn = resample(blurred(b), warps.repeat(3, axis=0), a.height, a.width)
    shared = ndimage.minimum_filter(~np.isnan(drawn[0]), 2 * _SEAM + 1, mode="constant")
    if shared.mean() < 0.25 or not 0.2 < abs(np.linalg.det(warps[0])) < 5:
        return None
    return Overlap(blurred(a), np.nan_to_num(drawn, copy=False), shared, warps[0])


def in_pixels(first: Picture, second: Picture, warp: Warps) -> NDArray[np.float64]:
    """The warp's linear part, from the first picture's pixels to the second's."""
    scales = np.outer(second.shape[1::-1], 1 / np.array(first.shape[1::-1]))
    return np.asarray(warp[:2, :2] * scales, np.float64)


def luma(planes: Planes) -> Plane:
    plane: Plane = 0.299 * planes[0] + 0.587 * planes[1] + 0.114 * planes[2]
    return plane


def at(planes: Planes, samples: NDArray[np.intp]) -> Plane:
    """The values, (n_planes, n_samples), at pixels numbered row by row."""
    return planes.reshape(len(planes), -1)[:, samples]


def _aligned(first: Image.Image, second: Image.Image, warp: Warps) -> Warps:
    """Refine a warp from coarse to fine, and return it as a stack of one."""
    warps = warp[None].copy()
    for factor in (min(first.size) // 40, min(first.size) // 100):
        if factor > 1:
            ours, theirs = (blurred(_shrunk(grey, 1 / factor)) for grey in (first, second))
            _settle(ours, theirs, warps, 0.0)
    ours, theirs = blurred(first), blurred(second)
    _settle(ours, theirs, warps, 1.0)
    # Most copies show the whole frame, and a sparse page or a banner can lead the fit away from it.
    whole = np.rint(warps)
    if np.abs(whole - warps).max() > 0.15:
        return warps
    choices = [whole, warps]
    if np.abs(whole - warps).max() > 0.005:
        choices.append(whole.copy())
        _settle(ours, theirs, choices[-1], 0.5)
    drawn = (resample(theirs, choice, first.height, first.width) for choice in choices)
    return choices[int(np.argmax([edge_agreement(ours, each) for each in drawn]))]


def _settle(first: Planes, second: Planes, warps: Warps, play: float) -> None:
    refine(first, second, warps, 5, max(round((first.size / _FITTED_PIXELS) ** 0.5), 1), play)


def _no_finer(picture: Picture, other: Picture, warp: Warps) -> Image.Image:
    scales = np.linalg.norm(in_pixels(picture, other, warp), axis=0)
    return _shrunk(Image.fromarray(picture), np.where(scales < 0.97, scales, 1))


def _shrunk(image: Image.Image, scales: float | NDArray[np.float64]) -> Image.Image:
    width, height = np.maximum(np.rint(np.multiply(image.size, scales)), 1)
    return image.resize((int(width), int(height)), Image.Resampling.BICUBIC)


def blurred(image: Image.Image) -> Planes:
    planes = np.array(image.split(), np.float32)
    smooth: Planes = ndimage.gaussian_filter(planes, _BLUR, radius=2, axes=(1, 2))
    return smooth
