"""Reading a column's segments as one array."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash._util.mapped import let_go
from kinhash.collection.store.blobs import Blobs
from kinhash.collection.store.manifest import Blob, Column, Manifest, Segment
from kinhash.errors import DamageError

Ids = NDArray[np.int64]
# The views of some items, side by side: float16 from pictures, float32 from the user's vectors.
Views = NDArray[np.floating]

ITEMS_A_RUN = 4096
_ITEMS_A_SAMPLE = 512  # each may bring in many pages around it


class OpenSegment(NamedTuple):
    """Memory-mapped. An id is repeated for each further row of its item."""

    ids: Ids
    values: NDArray[Any]
    is_range: bool  # the ids rise by one, so that none need be searched for

    def find(self, ids: Ids, *, first_only: bool) -> tuple[Ids, Ids]:
        """For each row here that belongs to one of `ids`: that id's place, and the row's number."""
        if self.is_range:
            rows = ids - self.ids[0]
            (places,) = ((rows >= 0) & (rows < len(self.ids))).nonzero()
            return places, rows[places]
        starts = self.ids.searchsorted(ids)
        counts = self.ids.searchsorted(ids, side="right") - starts
        if first_only:
            counts = counts.clip(max=1)
        places = np.arange(len(ids)).repeat(counts)
        rows_before = counts.cumsum() - counts
        return places, (starts - rows_before)[places] + np.arange(len(places))


class OpenColumn:
    """The rows of absent items stay in a column until its segments are merged."""

    def __init__(self, name: str, segments: Sequence[OpenSegment]) -> None:
        self.name = name
        self.segments = segments

    @cached_property
    def ids(self) -> Ids:
        """The items that have rows, rising."""
        ids = np.concatenate([np.empty(0, np.int64), *(one.ids for one in self.segments)])
        return ids if (ids[1:] > ids[:-1]).all() else np.unique(ids)

    @cached_property
    def with_several_rows(self) -> Ids:
        """The items that have more than one row in some segment, rising."""
        repeated = [one.ids[1:][np.diff(one.ids) == 0] for one in self.segments if not one.is_range]
        return np.unique(np.concatenate([np.empty(0, np.int64), *repeated]))

    def rows_of(self, ids: Ids, *, first_only: bool = False) -> tuple[Ids, NDArray[Any]]:
        """All the rows of these items, in their order, and for each row the id of its item."""
        found: list[tuple[Ids, NDArray[Any]]] = []
        wanted = np.arange(len(ids))
        for segment in reversed(self.segments):
            places, rows = segment.find(ids[wanted], first_only=first_only)
            if not len(rows):
                continue
            found.insert(0, (wanted[places], segment.values[rows]))
            if segment is not self.segments[0]:
                wanted = np.delete(wanted, places)
        if len(found) == 1:
            places, values = found[0]
            return ids[places], values

        all_places = np.concatenate([np.empty(0, np.int64), *(places for places, _ in found)])
        like = self.segments[0].values if self.segments else np.empty(0)
        values = np.concatenate([like[:0], *(some for _, some in found)])
        if (all_places[1:] >= all_places[:-1]).all():
            return ids[all_places], values
        order = all_places.argsort(kind="stable")
        return ids[all_places[order]], values[order]

    def take(self, ids: Ids) -> NDArray[Any]:
        """The first row of each of these items. Of a view, that describes the whole picture."""
        owners, values = self.rows_of(ids, first_only=True)
        if len(owners) != len(ids):
            raise DamageError(f"the column {self.name} lacks rows that it should have")
        return values

    def let_go(self) -> None:
        for segment in self.segments:
            let_go(segment.values)


class MappedBlobs:
    """Maps each blob once, for all the columns and tables that share it."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._ids: dict[Blob, tuple[Ids, bool]] = {}
        self._values: dict[Blob, NDArray[Any]] = {}

    def ids(self, blob: Blob) -> Ids:
        if blob not in self._ids:
            self.keep_ids(blob, self._blobs.array(blob))
        return self._ids[blob][0]

    def segment(self, segment: Segment) -> OpenSegment:
        ids = self.ids(segment.ids)
        if segment.values not in self._values:
            self._values[segment.values] = self._blobs.array(segment.values)
        _, is_range = self._ids[segment.ids]
        values = self._values[segment.values]
        if len(values) != len(ids):
            raise DamageError(f"{segment.ids.name} and {segment.values.name} differ in length")
        return OpenSegment(ids, values, is_range)

    def keep_ids(self, blob: Blob, ids: Ids) -> None:
        """Ids that were just written need not be read back."""
        steps = np.diff(ids)
        if not len(ids) or (steps < 0).any():
            raise DamageError(f"{blob.name} is out of order")
        self._ids[blob] = ids, bool((steps == 1).all())

    def keep_only(self, blobs: set[Blob]) -> None:
        """Windows deletes no file that is still mapped."""
        self._ids = {blob: ids for blob, ids in self._ids.items() if blob in blobs}
        self._values = {blob: rows for blob, rows in self._values.items() if blob in blobs}


class Table:
    """The columns of one manifest, each opened when first asked for.

    A reader must ask inside a transaction on that commit, or the blobs may have been deleted.
    """

    def __init__(self, manifest: Manifest, blobs: Blobs, mapped: MappedBlobs | None = None) -> None:
        self.manifest = manifest
        self.blobs = blobs
        self._columns: dict[str, OpenColumn] = {}
        self._mapped = mapped or MappedBlobs(blobs)

    def __getitem__(self, name: str) -> OpenColumn:
        """A column that does not exist has no rows."""
        if name not in self._columns:
            column = self.manifest.column(name)
            segments = [self._open(column, one) for one in column.segments] if column else []
            self._columns[name] = OpenColumn(name, segments)
        return self._columns[name]

    def indexed(self, name: str) -> Ids:
        """The items in a column's stored index, rising. Some may have gone since."""
        column = self.manifest.column(name)
        return self._mapped.ids(column.index.ids) if column and column.index else as_ids([])

    def having(self, names: Iterable[str], among: Ids) -> Ids:
        """Those of some items that have rows in all these columns."""
        for name in names:
            held = self[name].ids
            if not np.array_equal(among, held):
                among = among[is_among(among, held)]
        return among

    def lacking(self, name: str, among: Ids) -> Ids:
        """Those of some items that have no rows in a column."""
        return without(among, self[name].ids)

    def views(self, names: Sequence[str], ids: Ids) -> Views:
        """These columns side by side: (len(ids), their total width)."""
        arrays = [self[name].take(ids) for name in names]
        return arrays[0] if len(arrays) == 1 else np.hstack(arrays)

    def runs(self, names: Sequence[str], ids: Ids, size: int | None = None) -> Iterator[Any]:
        """`views`, a few thousand at a time, without keeping the files' pages in memory."""
        size = size or ITEMS_A_RUN
        for start in range(0, len(ids), size):
            yield self.views(names, ids[start : start + size])
            for name in names:
                self[name].let_go()

    def sample(self, names: Sequence[str], ids: Ids) -> Views:
        """`views`, for at least one id, and for ids from all over."""
        return np.vstack(list(self.runs(names, ids, _ITEMS_A_SAMPLE)))

    def _open(self, column: Column, segment: Segment) -> OpenSegment:
        opened = self._mapped.segment(segment)
        if not column.views:
            return opened
        own_part = opened.values[:, segment.offset : segment.offset + column.width]
        return opened._replace(values=own_part)


def as_ids(ids: Iterable[int]) -> Ids:
    return np.fromiter(ids, np.int64)


def evenly(ids: Ids, most: int) -> Ids:
    """At most so many of `ids`, evenly spaced."""
    return ids[np.linspace(0, len(ids) - 1, min(len(ids), most), dtype=int)]


def without(ids: Ids, rising: Ids) -> Ids:
    """Those of `ids` that are not among `rising`. It is quick where they start alike."""
    n_shared = min(len(ids), len(rising))
    if np.array_equal(ids[:n_shared], rising[:n_shared]):
        ids = ids[n_shared:]
    return ids[~is_among(ids, rising)]


def is_among(ids: Ids, rising: Ids) -> NDArray[np.bool_]:
    """`np.isin`, in time that hardly grows with `rising`."""
    if not len(rising):
        return np.zeros(len(ids), bool)
    return np.asarray(rising.take(rising.searchsorted(ids), mode="clip") == ids)
