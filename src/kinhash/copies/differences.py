"""Where two aligned pictures differ by more than tone, sharpness and compression explain."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kinhash.copies.alignment import Plane, Planes
from kinhash.copies.overlap import Mask, Overlap, at, luma
from kinhash.copies.tones import retoned

_SAMPLES = 2000
# Noise is a floor plus a share of the local contrast. Each pair's own is measured, so that
# clean files are held to more than battered ones. Beyond the most, it is not noise.
_LEAST_FLOOR, _MOST_FLOOR = 0.7, 6.0
_LEAST_SHARE, _MOST_SHARE = 0.012, 0.2
_MOST_FORGIVEN = (3.0, 0.09)
_SIGNIFICANT = 5  # times the noise
_MOST_BENDING = 0.4  # of the local contrast, forgiven after a change of tone
_PLAY = 0.3  # pixels
_TINT = 25  # the least change of colour that counts
_BOLD, _BOLD_TINT = 15, 35  # further beyond the noise than a palette or a codec strays
_SPECK = 12  # pixels: a smaller change to a photograph is ignored
_SPECK_IN_GRAPHIC = 4
_GREY = 1.5  # the most colour in a black-and-white picture, as a root mean square
_LEAST_HUE_COSINE = 0.7
_MOST_GAIN, _MOST_GAIN_IN_GRAPHIC, _MOST_SHIFT = 5.0, 2.0, 75  # of luma
_SAME_COLOUR = 3  # for a background that is nearly all of the picture


class Differences(NamedTuple):
    first: Planes  # after one picture has been given the other's tones
    second: Planes
    changed: Mask
    bold: Mask  # the patches of `changed` that are not faint throughout
    is_graphic: bool  # text or a drawing on a plain ground, rather than a photograph
    is_noisy: bool  # beyond what clean copies show
    more_colour: int  # 1 if only the first is in colour, -1 if only the second, else 0


def find_differences(overlap: Overlap) -> Differences | None:
    """Return None if the pictures differ all over."""
    first, second, shared, _ = overlap
    places = np.flatnonzero(shared)
    samples = places[np.random.default_rng(0).integers(len(places), size=_SAMPLES)]
    ours, theirs = at(first, samples), at(second, samples)
    more_colour = int(_is_grey(theirs)) - int(_is_grey(ours))
    # Colour that was dropped and tones that were clipped cannot be mapped back.
    if (more_colour or _clipped(theirs) - _clipped(ours)) < 0:
        second = retoned(second, first, samples)
    else:
        first = retoned(first, second, samples)
    a, b = luma(first), luma(second)
    contrasts = contrast_of(a), contrast_of(b)
    is_graphic = any(map(_is_graphic, (a, b), contrasts, [samples] * 2))
    if not _tones_agree(ours, theirs, is_graphic):
        return None
    misfit = np.abs(at(first, samples) - at(second, samples)).sum(axis=0)
    bare = misfit <= np.quantile(misfit, 0.9)  # or a small, vivid logo would decide
    if (is_graphic or not more_colour) and not _hues_agree(
        ours[:, bare], theirs[:, bare], is_graphic
    ):
        return None

    gap, contrast = np.abs(b - a), np.minimum(*contrasts)
    floor, share = _noise(gap.ravel()[samples], contrast.ravel()[samples])
    if floor > _MOST_FLOOR or share > _MOST_SHARE:
        return None
    is_noisy = floor > _MOST_FORGIVEN[0] or share > _MOST_FORGIVEN[1]
    floor, share = min(floor, _MOST_FORGIVEN[0]), min(share, _MOST_FORGIVEN[1])
    # A tone curve applied after blurring errs along edges, the more as it bends.
    bending = min(float(np.quantile(np.abs(luma(ours - theirs)), 0.75)) / 50, _MOST_BENDING)
    excess = gap - _SIGNIFICANT * (floor + share * contrast) - bending * (contrast + 15)
    if is_graphic:  # each resizing puts a hard edge a little elsewhere
        excess -= _PLAY * np.minimum(*(np.hypot(*np.gradient(plane)) for plane in (a, b)))
    changed, bold = excess > 0, excess > _BOLD

    for gap, contrast in tints_of(first, second, shared, side=5, least=_TINT):
        excess = gap - _TINT - 0.5 * contrast
        changed |= excess > 0
        bold |= excess > _BOLD_TINT

    changed &= shared
    patches = ndimage.label(changed)[0]
    speck = _SPECK_IN_GRAPHIC if is_graphic else _SPECK
    changed &= (np.bincount(patches.ravel()) >= speck)[patches]
    bold = changed & np.isin(patches, patches[bold])
    # Much noise that no change of tone explains, and a change besides: the camera moved.
    if is_noisy and bending < _MOST_BENDING / 2 and changed.any():
        return None
    return Differences(first, second, changed, bold, is_graphic, is_noisy, more_colour)


def tints_of(
    first: Planes, second: Planes, shared: Mask, side: int, least: float
) -> Iterator[tuple[Plane, Plane]]:
    """The gap in red and in blue where it passes `least` somewhere, with the contrast there.

    Compression keeps colour coarsely, so the gap is averaged over squares of that `side`.
    """
    a, b = luma(first), luma(second)
    for channel in (0, 2):
        tints = first[channel] - a, second[channel] - b
        gap = np.abs(ndimage.uniform_filter((tints[1] - tints[0]) * shared, side))
        if gap.max() > least:
            yield gap, np.maximum(*(contrast_of(tint, 9) for tint in tints))


def _is_grey(colours: Plane) -> bool:
    return bool(np.mean((colours - luma(colours)) ** 2) < _GREY**2)


def _clipped(colours: Plane) -> int:
    return int(np.count_nonzero(np.abs(colours - 127.5) > 123))


def _is_ground(greys: NDArray[np.float32]) -> Mask:
    """Which values lie near the commonest."""
    counts = np.convolve(np.bincount(greys.astype(np.intp), minlength=256), np.hanning(9), "same")
    near: Mask = np.abs(greys - counts.argmax()) < 8
    return near


def _is_graphic(plane: Plane, contrast: Plane, samples: NDArray[np.intp]) -> bool:
    """A plain ground, and next to none of the gentle shading that a photographed thing has."""
    greys = plane.ravel()
    # The edge of a box slopes one way only.
    slopes = np.minimum(*(np.abs(greys[samples - n] - greys[samples]) for n in (1, plane.shape[1])))
    ground = _is_ground(greys[samples])
    shaded = ~ground & (slopes > 0.3) & (contrast.ravel()[samples] < 12)
    return bool(ground.mean() > 0.3 and shaded.mean() < 0.035)


def _tones_agree(ours: Plane, theirs: Plane, is_graphic: bool) -> bool:
    """Could an ordinary adjustment turn one set of colours, (3, n), into the other?"""
    a, b = luma(ours), luma(theirs)
    if max(_is_ground(a).mean(), _is_ground(b).mean()) > 0.93:
        return bool(np.abs(np.median(ours - theirs, axis=1)).max() <= _SAME_COLOUR)
    gain = _MOST_GAIN_IN_GRAPHIC if is_graphic else _MOST_GAIN
    return bool(1 / gain < a.std() / b.std() < gain and abs(np.median(a - b)) <= _MOST_SHIFT)


def _hues_agree(ours: Plane, theirs: Plane, is_graphic: bool) -> bool:
    tints = np.stack([ours - luma(ours), theirs - luma(theirs)])
    if not is_graphic:
        tints -= tints.mean(axis=2, keepdims=True)  # a cast over everything is white balance
    tints = tints.reshape(2, -1)
    products = tints @ tints.T / tints.shape[1] + 16  # faint tints have no hue to speak of
    return bool(products[0, 1] >= _LEAST_HUE_COSINE * np.sqrt(products[0, 0] * products[1, 1]))


def contrast_of(plane: Plane, side: int = 7) -> Plane:
    """The standard deviation around each pixel."""
    variance = ndimage.uniform_filter(plane**2, side) - ndimage.uniform_filter(plane, side) ** 2
    deviation: Plane = np.sqrt(np.maximum(variance, 0))
    return deviation


def _noise(gaps: NDArray[np.float32], contrasts: NDArray[np.float32]) -> tuple[float, float]:
    floor = float(np.quantile(gaps, 0.6))
    edges = contrasts >= np.quantile(contrasts, 0.9)
    share = float(np.quantile(gaps[edges] / (contrasts[edges] + 4), 0.6))
    return max(floor, _LEAST_FLOOR), max(share, _LEAST_SHARE)
