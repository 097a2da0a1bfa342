"""Blurs and local statistics of planes of pixels."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kinhash._util.jit import reordered
from kinhash.copies.alignment import Floats, Plane, Planes

Mask = NDArray[np.bool_]  # (height, width)

# A Gaussian of 0.9 pixels: it hides how a picture was resampled, and leaves small print different.
_BLUR = np.array([0.038, 0.24, 0.444, 0.24, 0.038], np.float32)
_DRAWS = np.sort(np.random.default_rng(0).random(700))
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@reordered
def _convolve(plane: Plane, kernel: Floats) -> Plane:
    """Filter down and across, repeating the edges. SciPy's filters take several times as long."""
    height, width = plane.shape
    reach = len(kernel) // 2
    result = np.zeros((height, width), np.float32)
    padded = np.empty(width + 2 * reach, np.float32)
    line = padded[reach:]
    for row in range(height):
        padded.fill(0)
        for tap in range(len(kernel)):
            source = plane[min(max(row + tap - reach, 0), height - 1)]
            for column in range(width):
                line[column] += kernel[tap] * source[column]
        for column in range(reach):
            padded[column] = line[0]
            line[width + column] = line[width - 1]
        target = result[row]
        for tap in range(len(kernel)):
            source = padded[tap:]
            for column in range(width):
                target[column] += kernel[tap] * source[column]
    return result


@reordered
def blurred_plane(plane: Plane) -> Planes:
    """One plane, slightly blurred, as a stack of one."""
    return _convolve(plane, _BLUR.copy()).reshape(1, *plane.shape)


def blurred(image: Image.Image) -> Planes:
    """An image's channels, slightly blurred, as (n_channels, height, width)."""
    return np.array([_convolve(np.array(band, np.float32), _BLUR) for band in image.split()])


def local_mean(plane: Plane | Mask, side: int) -> Plane:
    """The mean of the square around each pixel. `side` is odd."""
    return _convolve(np.require(plane, np.float32, ["C", "W"]), np.full(side, 1 / side, np.float32))


def local_contrast(plane: Plane, side: int = 7) -> Plane:
    """The standard deviation of the square around each pixel."""
    variance = local_mean(plane**2, side) - local_mean(plane, side) ** 2
    deviation: Plane = np.sqrt(np.maximum(variance, 0))
    return deviation


def fine_detail(plane: Plane) -> Plane:
    """What each pixel has beyond the mean of its neighbours."""
    return plane - local_mean(plane, 3)


def slopes(plane: Plane) -> Planes:
    """The gradient at each pixel, down and across: (2, height, width). It is 0 along the edges."""
    gradient = np.zeros((2, *plane.shape), np.float32)
    np.subtract(plane[2:], plane[:-2], out=gradient[0, 1:-1])
    np.subtract(plane[:, 2:], plane[:, :-2], out=gradient[1, :, 1:-1])
    gradient /= 2
    return gradient


def squared_slope(plane: Plane) -> Plane:
    """The squared length of the gradient at each pixel."""
    gradient = slopes(plane)
    return np.asarray(np.einsum("kij,kij->ij", gradient, gradient))


def grown(mask: Mask, reach: int) -> Mask:
    """The pixels within `reach` rows and columns of the mask."""
    return local_mean(mask, 2 * reach + 1) > 0


def luma(planes: Planes) -> Plane:
    """The grey of red, green and blue, which lie along the first axis."""
    return np.asarray(_LUMA @ planes.reshape(3, -1)).reshape(planes.shape[1:])


def sample_of(weights: Plane | Mask) -> NDArray[np.intp]:
    """Draw pixels in proportion to their weights, the same each time. They count row by row."""
    if weights.dtype == bool:  # the same, and several times as fast
        places = np.flatnonzero(weights)
        return places[(_DRAWS * len(places)).astype(np.intp)]
    totals = np.cumsum(weights, dtype=np.float64)
    return np.asarray(np.searchsorted(totals, _DRAWS * totals[-1]))


def at(planes: Planes, samples: NDArray[np.intp]) -> Plane:
    """The values, (n_planes, n_samples), at pixels numbered row by row."""
    return planes.reshape(len(planes), -1).take(samples, axis=1)
