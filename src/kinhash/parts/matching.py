"""Comparing a few vectors with every region of some pictures.

A vector is rounded to odd whole numbers, Σ 2ᵖ · (±1). Its product with a code is then a sum of
Hamming distances, one for each plane p of signs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash._util.jit import compiled, popcount, signed
from kinhash.parts.layout import CODE_BITS, CODE_BYTES, N_REGIONS, Rows, Vectors, codes_in

_PLANES = 4
_STEP = 0.17 / CODE_BITS**0.5  # half the gap between levels; the best for Gaussian values
_WORDS = CODE_BYTES // 8
_FAR = 2**30

Cosines = NDArray[np.float32]


class Matching(NamedTuple):
    """The best matches between some vectors and the regions of n pictures."""

    of_vectors: Cosines  # (n, n_vectors): each vector's cosine to its nearest region
    regions: NDArray[np.uint8]  # (n, n_vectors): which region that is
    of_regions: Cosines  # (n, N_REGIONS): each region's cosine to its nearest vector


def match_vectors(vectors: Vectors, rows: Rows) -> Matching:
    """Match unit vectors, (n_vectors, CODE_BITS), with pictures."""
    top = 2**_PLANES - 1
    levels = np.rint((vectors / _STEP + top) / 2).clip(0, top).astype(np.uint8)
    planes = np.stack([levels >> plane & 1 for plane in range(_PLANES)], axis=1)
    return _matched(np.packbits(planes, axis=2), _STEP, rows)


def match_row(row: NDArray[np.uint8], rows: Rows) -> Matching:
    """Match the regions of one picture with those of others."""
    planes = codes_in(row[None]).reshape(N_REGIONS, 1, CODE_BYTES)
    return _matched(planes, 1 / CODE_BITS**0.5, rows)


def _matched(planes: NDArray[np.uint8], step: float, rows: Rows) -> Matching:
    words = np.require(rows, requirements=["C", "W", "A"]).view(np.uint64)
    of_vectors, regions, of_regions = _nearest(planes.copy().view(np.uint64), words)
    farthest = CODE_BITS * (2 ** planes.shape[1] - 1)

    def cosines(distances: NDArray[np.int32]) -> Cosines:
        products = (farthest - 2 * distances).astype(np.float32)
        return np.asarray(products * np.float32(step / CODE_BITS**0.5))

    return Matching(cosines(of_vectors), regions, cosines(of_regions))


@compiled
def _nearest(
    planes: NDArray[np.uint64], rows: NDArray[np.uint64]
) -> tuple[NDArray[np.int32], NDArray[np.uint8], NDArray[np.int32]]:
    """`Matching`, in weighted bits. `planes` is (n_vectors, n_planes, _WORDS)."""
    n_vectors, n_planes, _ = planes.shape
    of_vectors = np.empty((len(rows), n_vectors), np.int32)
    regions = np.empty((len(rows), n_vectors), np.uint8)
    of_regions = np.full((len(rows), N_REGIONS), _FAR, np.int32)
    distances = np.empty(N_REGIONS, np.int32)
    for row in range(len(rows)):
        for vector in range(n_vectors):
            for region in range(N_REGIONS):
                distances[region] = 0
            for plane in range(n_planes):
                for region in range(N_REGIONS):
                    differing = 0
                    for word in range(_WORDS):
                        both = planes[vector, plane, word] ^ rows[row, region * _WORDS + word]
                        differing += signed(popcount(both))
                    distances[region] += differing << plane
            least = _FAR  # a distance and its region, in one number
            for region in range(N_REGIONS):
                least = min(least, distances[region] * 32 + region)
                of_regions[row, region] = min(of_regions[row, region], distances[region])
            of_vectors[row, vector] = least // 32
            regions[row, vector] = least % 32
    return of_vectors, regions, of_regions
