"""The segments of one commit, seen as one table."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash.collection.blobs import Blobs
from kinhash.collection.catalogue import Catalogue

Stored = NDArray[np.float16]  # the views of some items, side by side
_ROWS_AT_ONCE = 4096


class Part(NamedTuple):
    """One segment's memory-mapped arrays, and which of its items some file still shows."""

    ids: NDArray[np.int64]
    views: Stored
    codes: NDArray[np.uint8]
    present: NDArray[np.bool_]


class Rows:
    """Item ids rise within a segment and from one segment to the next."""

    def __init__(self, catalogue: Catalogue, blobs: Blobs) -> None:
        self.segments = catalogue.segments()
        absent = np.array(catalogue.absent_items(), np.int64)
        self.parts = []
        for segment in self.segments:
            ids, views, codes = map(blobs.array, (segment.ids, segment.views, segment.codes))
            self.parts.append(Part(ids, views, codes, ~np.isin(ids, absent)))

    def present_ids(self) -> NDArray[np.int64]:
        return np.hstack([np.empty(0, np.int64), *(part.ids[part.present] for part in self.parts)])

    def take(self, ids: NDArray[np.int64]) -> tuple[Stored, NDArray[np.uint8]]:
        """The views and codes of items whose `ids` rise."""
        starts = np.searchsorted(ids, [segment.first_item for segment in self.segments[1:]])
        views, codes = [], []
        for part, wanted in zip(self.parts, np.split(ids, starts), strict=True):
            rows = np.searchsorted(part.ids, wanted)
            views.append(part.views[rows])
            codes.append(part.codes[rows])
        return np.vstack(views), np.vstack(codes)


def in_runs(array: NDArray[Any], keep: NDArray[np.bool_] | None = None) -> Iterator[NDArray[Any]]:
    """Yield a mapped array's rows a few thousand at a time."""
    for start in range(0, len(array), _ROWS_AT_ONCE):
        run = slice(start, start + _ROWS_AT_ONCE)
        yield array[run] if keep is None else array[run][keep[run]]
