"""The measures of two aligned pictures on which the verdict rests."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from kinhash.copies.alignment import Plane, Warps
from kinhash.copies.differences import find_differences
from kinhash.copies.filters import Mask, at, grown, local_contrast, luma, sample_of, slopes
from kinhash.copies.overlap import Surround, in_pixels, lay_over, surround_of
from kinhash.copies.overlays import Change, describe_change
from kinhash.copies.tones import retoned

DRAWN = 0.5  # from here on, `Residuals.drawn` means text or a drawing
_GREY = 1.5  # the most colour in a black-and-white picture, as a root mean square
_FLAT = 1.5  # local contrasts, in levels
_GENTLE = 12
_SQUARE = 12  # pixels: no more than the smallest overlap has


class Residuals(NamedTuple):
    """What is left between two pictures after aligning them. Pairs are (first, second)."""

    warp: Warps  # from the first to the second
    agreement: float  # of their edges, up to 1
    scale: float  # the second's pixels to one of the first's
    surrounds: tuple[Surround, Surround]
    tone_gap: float  # levels, before the tones are matched
    hue_gap: float  # 1 less the cosine between their tints
    are_monochrome: tuple[bool, bool]  # grey, or grey with a tint
    noise_floor: float  # these two are after the tones are matched
    noise_share: float
    drift: float  # pixels by which parts have moved against the whole
    peak: float  # the most levels by which a pixel passes the noise
    change: Change
    drawn: float  # from 0, a photograph, to 1, text or a drawing on a plain ground
    flat: float  # the share of the pixels that have no contrast around them
    plain_border: float  # the share of the outermost pixels in one colour, as an icon's are
    intricacy: float  # about the most edges that a line across the picture meets
    side: int  # the shorter, in pixels, at which they were compared


def measure(first: Image.Image, second: Image.Image, warp: Warps) -> Residuals | None:
    """Measure two RGB pictures, given a rough warp between them. None if they do not fit."""
    overlap = lay_over(first, second, warp)
    if overlap is None:
        return None
    ours, theirs, shared, warp, agreement = overlap
    samples = sample_of(shared)
    our_colours = at(ours, samples)
    their_colours = at(theirs, samples)
    are_grey = _is_grey(our_colours), _is_grey(their_colours)
    are_monochrome = _is_monochrome(our_colours), _is_monochrome(their_colours)
    if are_monochrome[0] != are_monochrome[1]:  # sepia drops colour, as black and white does
        are_grey = are_monochrome
    clipped = _clipped(our_colours), _clipped(their_colours)
    greys = luma(ours), luma(theirs)
    contrasts = [local_contrast(grey, 5) for grey in greys]

    # On a sparse page, pixels drawn evenly would miss the ink.
    samples = np.append(samples, sample_of(shared * np.minimum(*contrasts)))
    # Colour that was dropped and tones that were clipped cannot be mapped back.
    if (are_grey[0], clipped[0]) > (are_grey[1], clipped[1]):
        theirs = retoned(theirs, ours, samples)
    else:
        ours = retoned(ours, theirs, samples)
    tone_gap = float(np.quantile(np.abs(our_colours - their_colours).mean(axis=0), 0.75))
    differences = find_differences(ours, theirs, shared, min(tone_gap / 60, 0.4))

    # Without the worst tenth, or a small and vivid logo would decide the hue.
    misfit = np.abs(at(ours - theirs, sample_of(shared))).sum(axis=0)
    bare = misfit <= np.quantile(misfit, 0.9)
    return Residuals(
        warp=warp,
        agreement=agreement,
        scale=abs(np.linalg.det(in_pixels(first, second, warp))) ** 0.5,
        surrounds=(surround_of(first, warp), surround_of(second, np.linalg.inv(warp))),
        tone_gap=tone_gap,
        hue_gap=0 if any(are_grey) else _hue_gap(our_colours[:, bare], their_colours[:, bare]),
        are_monochrome=are_monochrome,
        noise_floor=differences.floor,
        noise_share=differences.share,
        drift=_drift(luma(ours), luma(theirs), shared & (differences.excess == 0)),
        peak=float(differences.excess.max()),
        change=describe_change(ours, theirs, differences.excess, shared),
        drawn=max(map(_drawn, greys, contrasts, [shared] * 2)),
        flat=float(np.mean(np.minimum(*contrasts)[shared] < _FLAT)),
        plain_border=min(_plain_border(first), _plain_border(second)),
        intricacy=min(map(_intricacy, greys)),
        side=min(shared.shape),
    )


def _is_grey(colours: Plane) -> bool:
    return bool(np.mean((colours - luma(colours)) ** 2) < _GREY**2)


def _is_monochrome(colours: Plane) -> bool:
    """Whether each channel follows from the luma."""
    powers = np.vander(luma(colours) / 255, 2)
    weights = np.linalg.lstsq(powers, colours.T)[0]
    return bool(np.mean((powers @ weights - colours.T) ** 2) < _GREY**2)


def _clipped(colours: Plane) -> float:
    """The share of values that are nearly 0 or 255."""
    return float(np.mean(np.abs(colours - 127.5) > 123))


def _hue_gap(ours: Plane, theirs: Plane) -> float:
    tints = np.stack([ours - luma(ours), theirs - luma(theirs)])
    tints -= tints.mean(axis=2, keepdims=True)  # a cast over everything is white balance
    tints = tints.reshape(2, -1)
    products = tints @ tints.T / tints.shape[1] + 16  # faint tints have no hue to speak of
    return float(1 - products[0, 1] / np.sqrt(products[0, 0] * products[1, 1]))


def _drift(ours: Plane, theirs: Plane, counted: Mask) -> float:
    """The typical shift that fits a small square best, by one step of Lucas and Kanade's method."""
    gradient = slopes((ours + theirs) / 2) * counted
    height, width = np.array(ours.shape) // _SQUARE
    products = np.array([gradient * (theirs - ours), gradient**2])
    squares = products[..., : height * _SQUARE, : width * _SQUARE]
    pulls, stiffnesses = squares.reshape(2, 2, height, _SQUARE, width, _SQUARE).sum(axis=3).sum(4)
    weights = np.sqrt(stiffnesses) + 1e-6
    return float(np.average(np.abs(pulls) / (stiffnesses + _SQUARE**2), weights=weights))


def _drawn(grey: Plane, contrast: Plane, shared: Mask) -> float:
    """Flat pixels, against those with the gentle shading that a photographed thing has."""
    is_flat = contrast < _FLAT
    slopes_both_ways = np.abs(slopes(grey)).min(axis=0) > 0.3  # the edge of a box does not
    is_shaded = slopes_both_ways & ~is_flat & ~grown(contrast > _GENTLE, 2)
    n_flat = np.count_nonzero(is_flat & shared)
    n_shaded = np.count_nonzero(is_shaded & shared)
    return n_flat / (n_flat + 20 * n_shaded + 0.05 * shared.size)


def _plain_border(image: Image.Image) -> float:
    pixels = np.asarray(image)
    border = np.vstack([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    return float(np.mean(np.abs(border - np.median(border, axis=0)).max(axis=1) < 8))


def _intricacy(grey: Plane) -> float:
    """How far the tone rises and falls along a line, in units of its whole range."""
    travels = [np.abs(np.diff(grey, axis=axis)).sum(axis=axis).max() for axis in (0, 1)]
    return float(np.mean(travels) / (np.ptp(grey) + 1))
