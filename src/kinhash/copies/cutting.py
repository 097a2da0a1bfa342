"""What two pictures must have, beyond agreeing, when one shows only a part of the other."""

from typing import Literal

import numpy as np
from PIL import Image

from kinhash.copies.alignment import Plane, Warps, resample
from kinhash.copies.overlap import Surround
from kinhash.copies.residuals import DRAWN, Residuals

NEARLY_ALL = 0.6  # of the outer picture's area
_LEAST_AGREEMENT = 0.9  # of the edges, for less than that: other pictures may share a logo
_LEAST_DETAIL = 300  # pixels with contrast around them; a stroke on a blank ground proves nothing
_SAME_TONE = 5  # levels
_REACH = 8  # pixels to either side of the inner picture's edge, in which a seam is looked for
_SAMPLES = 64  # along that edge
_ALONG = 0.9  # of its length, which leaves out the corners
_SEAM = 2.0  # times the usual step from one line of pixels to the next
_CARRIED_ON = 0.4  # the correlation of the lines on either side of a cut
_FAINT = 10  # the variance of a line that shows nothing
_MUCH_MORE = 0.27  # of the outer picture lies outside the inner one
_BARE = 0.02  # of a plain surround may differ from its ground

# A scene goes on across a cut. A pasted picture ends in a seam. A blank gap tells nothing.
Edge = Literal["cut", "seam", "blank"]


def share_of_outer(warp: Warps) -> float:
    """The area of the picture that shows less, as a share of the other's."""
    area = float(abs(np.linalg.det(warp)))
    return min(area, 1 / area)


def is_telling(residuals: Residuals) -> bool:
    """Whether two pictures that pass for copies share enough to be sure of it."""
    if share_of_outer(residuals.warp) >= NEARLY_ALL:
        return True
    detail = (1 - residuals.flat) * residuals.side**2
    if residuals.drawn >= DRAWN and detail < _LEAST_DETAIL:
        return False
    is_untouched = residuals.peak == 0 and residuals.tone_gap < _SAME_TONE
    return is_untouched or residuals.agreement >= _LEAST_AGREEMENT


def with_crop_settled(
    first: Image.Image, second: Image.Image, residuals: Residuals
) -> Residuals | None:
    """Where one picture shows much more, tell from the other's edges whether that is a crop of it.

    Returns the residuals, corrected if it is. None if the larger only holds the smaller, as a
    collage does: those are no copies.
    """
    outside = 1 - share_of_outer(residuals.warp)
    if outside < _MUCH_MORE:
        return residuals
    if abs(np.linalg.det(residuals.warp)) < 1:
        inner_surround, surround = residuals.surrounds
        edges = _edges(second, residuals.warp)
        as_crop = inner_surround, Surround(outside, 0, surround.content)
    else:
        surround, inner_surround = residuals.surrounds
        edges = _edges(first, np.linalg.inv(residuals.warp))
        as_crop = Surround(outside, 0, surround.content), inner_surround

    if edges.count("cut") > edges.count("seam"):
        return residuals._replace(surrounds=as_crop) if is_telling(residuals) else None
    # Around a drawing, further lettering makes another picture.
    is_framed = surround.blank > 0 and "seam" in edges and residuals.drawn < DRAWN
    return residuals if is_framed or surround.content < _BARE else None


def _edges(outer: Image.Image, warp: Warps) -> list[Edge]:
    """What `outer` shows along each edge of an inner picture, from which `warp` leads."""
    grey = np.array(outer.convert("L"), np.float32)[None]
    edges = []
    for axis, side in [(0, -1), (0, 1), (1, -1), (1, 1)]:
        half_across = np.linalg.norm(warp[:2, axis] * outer.size) / 2  # in pixels
        band = np.zeros((3, 3))  # its x runs across the edge, and its y along it
        band[axis] = _REACH / half_across, 0, side
        band[1 - axis, 1] = _ALONG
        band[2, 2] = 1
        (drawn,) = resample(grey, (warp @ band)[None], _SAMPLES, 2 * _REACH)
        drawn = drawn[~np.isnan(drawn).any(axis=1)]
        if len(drawn) > _SAMPLES / 2:  # or else the outer picture ends there too
            edges.append(_edge(drawn))
    return edges


def _edge(band: Plane) -> Edge:
    """The edge runs down the middle of the band."""
    steps = np.abs(band[:, 2:] - band[:, :-2]).mean(axis=0)
    if steps[_REACH - 2 : _REACH].max() > _SEAM * (np.median(steps) + 1):
        return "seam"
    covariances = np.cov(band[:, _REACH - 2], band[:, _REACH + 1])
    is_carried_on = covariances[0, 1] > _CARRIED_ON * (covariances.diagonal().mean() + _FAINT)
    return "cut" if is_carried_on else "blank"
