"""Dividing a picture's patches into regions that look alike, wherever they lie.

A sky then takes one code, and a small sign keeps its own, which a fixed grid would blur.
"""

import numpy as np
from numpy.typing import NDArray

from kinhash.descriptors.base import Features
from kinhash.hashers.core.linalg import unit_rows

_ROUNDS = 3


def divide(patches: Features, n_regions: int) -> NDArray[np.intp]:
    """Give each patch the number of its region, by spherical k-means.

    Parameters
    ----------
    patches : (rows, columns, width)
    n_regions
        At most as many as there are patches. None is left empty.

    Returns
    -------
    (rows · columns,), row by row.
    """
    tokens = patches.reshape(-1, patches.shape[-1])
    directions = unit_rows(tokens - tokens.mean(axis=0))
    cosines = directions @ directions.T
    seeds = _far_apart(cosines, n_regions)
    closeness = cosines[seeds]
    for _ in range(_ROUNDS - 1):
        shares = shares_of(_nearest(closeness, seeds), n_regions)
        closeness = shares @ cosines
        lengths = np.sqrt(np.sum(closeness * shares, axis=1, keepdims=True).clip(1e-12))
        closeness /= lengths
    return _nearest(closeness, seeds)


def shares_of(members: NDArray[np.intp], n_regions: int) -> Features:
    """The weight of each patch in each region's mean: (n_regions, n_patches)."""
    is_member = np.asarray(members == np.arange(n_regions)[:, None], np.float32)
    return np.asarray(is_member / is_member.sum(axis=1, keepdims=True))


def _far_apart(cosines: Features, count: int) -> list[int]:
    """The most typical patch, and then always the one that is least like those before it."""
    seeds = [int(cosines.clip(0).sum(axis=1).argmax())]
    closeness = cosines[seeds[0]].copy()
    while len(seeds) < count:
        closeness[seeds[-1]] = np.inf
        seeds.append(int(closeness.argmin()))
        np.maximum(closeness, cosines[seeds[-1]], out=closeness)
    return seeds


def _nearest(closeness: Features, seeds: list[int]) -> NDArray[np.intp]:
    members: NDArray[np.intp] = closeness.argmax(axis=0)
    members[seeds] = np.arange(len(seeds))  # so that no region empties
    return members
