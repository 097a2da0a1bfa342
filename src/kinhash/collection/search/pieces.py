"""The pieces of long pictures, which follow the whole picture's row in each column of views.

No index holds them. A search scans them all by their plain cosine, and an item then scores as the
best of its whole and its pieces.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from kinhash.collection.store.columns import Ids, Table, Views, as_ids, is_among
from kinhash.collection.store.spaces import Scores, Vectors

_MOST_PIECES = 1024  # far more than a picture has

# From views, (n, width), to a vector for each.
Mapping = Callable[[Views], Vectors]


class Pieces:
    """The pieces of some items. Make it inside a transaction.

    Parameters
    ----------
    table
    columns
        A piece's views are its rows of these, side by side.
    among
        The items, rising.

    Attributes
    ----------
    owners : (n_pieces,)
        The item of each piece. They never fall.
    """

    def __init__(self, table: Table, columns: Sequence[str], among: Ids) -> None:
        self._columns = [table[name] for name in columns]
        long_ones = among
        for column in self._columns:
            long_ones = column.with_several_rows[is_among(column.with_several_rows, long_ones)]
        self.owners = as_ids([])
        self._views: Views = np.empty((0, 0), np.float16)
        if len(long_ones):
            self._read(long_ones)
        self._directions: Vectors | None = None
        self._vectors: dict[int, Vectors] = {}

    def __len__(self) -> int:
        return len(self.owners)

    def nearest(self, queries: Views, scale: Mapping, count: int, allowed: Ids | None) -> Ids:
        """For each query, the `count` items that have the nearest pieces; all of those, rising.

        Parameters
        ----------
        queries : (n_queries, width)
        scale
            It gives unit rows, and is the same at every call.
        count
        allowed
            The items to choose from, rising; None is all.
        """
        if self._directions is None:
            self._directions = scale(self._views)
        cosines = scale(queries) @ self._directions.T
        owners, starts = np.unique(self.owners, return_index=True)
        cosines = np.maximum.reduceat(cosines, starts, axis=1)
        if allowed is not None:
            is_allowed = is_among(owners, allowed)
            cosines = cosines[:, is_allowed]
            owners = owners[is_allowed]
        if count < len(owners):
            owners = owners[np.argpartition(-cosines, count)[:, :count]]
        return np.unique(owners)

    def raise_to_best(
        self, scores: Scores, ids: Ids, embed: Mapping, compare: Callable[[Vectors], Scores]
    ) -> None:
        """Raise each item's scores to those of its best piece.

        Parameters
        ----------
        scores : (n_queries, len(ids))
            Of the whole pictures. It is changed in place.
        ids
        embed
            It is the same at every call, as its results are kept.
        compare
            From n embedded pieces to their scores, (n_queries, n).
        """
        places = np.flatnonzero(is_among(ids, self.owners))
        if not len(places):
            return
        vectors = self._embedded(ids[places].tolist(), embed)
        starts = np.cumsum([0, *map(len, vectors[:-1])])
        best = np.maximum.reduceat(compare(np.vstack(vectors)), starts, axis=1)
        scores[:, places] = np.maximum(scores[:, places], best)

    def _embedded(self, items: list[int], embed: Mapping) -> list[Vectors]:
        new = as_ids(sorted(item for item in set(items) if item not in self._vectors))
        if len(new):
            rows = np.flatnonzero(is_among(self.owners, new))
            starts = self.owners[rows].searchsorted(new)
            by_item = np.split(embed(self._views[rows]), starts[1:])
            self._vectors.update(zip(new.tolist(), by_item, strict=True))
        return [self._vectors[item] for item in items]

    def _read(self, items: Ids) -> None:
        """Keep the pieces that all columns have, as another decoder may have cut one fewer."""
        keys = []
        views = []
        for column in self._columns:
            owners, rows = column.rows_of(items)
            numbers = np.arange(len(owners)) - owners.searchsorted(owners)
            is_piece = numbers > 0
            keys.append((owners * _MOST_PIECES + numbers)[is_piece])
            views.append(rows[is_piece])
        shared = reduce(np.intersect1d, keys)
        self.owners = shared // _MOST_PIECES
        self._views = np.hstack(
            [rows[is_among(own, shared)] for own, rows in zip(keys, views, strict=True)]
        )
