"""Choosing, among many pictures, those that are worth scoring for a part."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from kinhash.index import HammingIndex
from kinhash.parts.layout import CODE_BITS, CODE_BYTES, N_REGIONS, Rows, Vectors, codes_in


class RegionIndex:
    """The codes of all regions, for the bit-sliced scan. It holds 864 bytes for each picture.

    Parameters
    ----------
    runs
        The pictures' rows, some at a time. Pictures are numbered in that order, from 0.
    """

    def __init__(self, runs: Iterable[Rows]) -> None:
        self._index = HammingIndex(CODE_BITS)
        for rows in runs:
            self._index.add(codes_in(rows).reshape(-1, CODE_BYTES))

    def nearest(
        self, part: Vectors, count: int, is_allowed: NDArray[np.bool_] | None = None
    ) -> NDArray[np.int64]:
        """The pictures that hold one of about `count` regions nearest to a part, rising.

        Parameters
        ----------
        part : (n_vectors, CODE_BITS), which share the count
        is_allowed : (n_pictures,), which to choose from; None is all
        """
        allowed = None if is_allowed is None else is_allowed.repeat(N_REGIONS)
        codes = np.packbits(part > 0, axis=1)
        regions = self._index.search(codes, -(-count // len(part)), allowed=allowed).ids
        return np.unique(regions // N_REGIONS)
