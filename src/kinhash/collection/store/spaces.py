"""The spaces in which items are compared: which columns, scaled how, and by what metric."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from kinhash.collection.store.columns import Ids, Table, Views
from kinhash.collection.store.manifest import DEFAULT_METHOD, EMBEDDING, VECTORS, WORDS
from kinhash.index.vectors.metrics import MAX_FEATURES, Metric, checked_metric

Vectors = NDArray[np.float32]
Scores = NDArray[np.float64]

# The views that are also searched alone, by their plain cosine.
SEARCHED_VIEWS = (WORDS,)

_VALUES_AT_ONCE = 1 << 17  # larger arrays are slow to allocate, and leave the processor's cache


@dataclass(frozen=True)
class Space:
    """A vector for each item, and how two of them compare.

    Attributes
    ----------
    columns
        An item's vector is its rows of these, side by side, after any `scale`.
    """

    table: Table
    columns: tuple[str, ...]
    metric: Metric
    scale: Callable[[Views], Vectors] | None = None

    def scaled(self, rows: Views) -> Vectors:
        """Turn rows of the columns, (n, width), into vectors of the same shape."""
        return self.scale(rows) if self.scale else np.asarray(rows, np.float32)

    def vectors(self, ids: Ids) -> Vectors:
        """Of stored items: (len(ids), width)."""
        return self.scaled(self.table.views(self.columns, ids))

    def scores(self, queries: Vectors, ids: Ids) -> Scores:
        """How close each query is to each of some stored items: (len(queries), len(ids))."""
        rows = self.table.views(self.columns, ids)
        step = max(_VALUES_AT_ONCE // rows.shape[1], 1)
        runs = (self.scaled(rows[start : start + step]) for start in range(0, len(ids), step))
        return np.hstack([self.compare(queries, items) for items in runs])

    def compare(self, queries: Vectors, items: Vectors) -> Scores:
        """Score (..., n_queries, width) against (..., n_items, width). Higher is closer.

        Doubles tell apart the members of a tight cluster, whose cosines are all but 1.
        """
        ours = queries.astype(np.float64)
        theirs = items.astype(np.float64)
        if self.metric == "euclidean":
            each_query = np.split(ours, ours.shape[-2], axis=-2)
            distances = np.stack([lengths_of(theirs - query) for query in each_query], axis=-2)
            return 0.0 - distances  # a plain minus would give -0.0
        products: Scores = ours @ theirs.mT
        if self.metric == "dot":
            return products
        lengths = lengths_of(ours)[..., :, None] * lengths_of(theirs)[..., None, :]
        return (products / np.where(lengths > 0, lengths, 1)).clip(-1, 1)


def model_space(table: Table) -> Space:
    """Where the model in force compares items.

    A taught model of format 1 has no such space. It gets the one that it had before teaching.
    """
    manifest = table.manifest
    fit = manifest.fit
    assert fit
    if manifest.column(EMBEDDING):
        return Space(table, (EMBEDDING,), "cosine")
    if fit.metric == "centred":
        return Space(table, fit.columns, "cosine", table.blobs.restore(fit.scaler))
    widths = manifest.recipe.widths
    if fit.metric == "cosine" and len(widths) > 1:
        return Space(table, fit.columns, "cosine", partial(_with_unit_views, widths))
    return Space(table, fit.columns, checked_metric(fit.metric))


def model_column(table: Table) -> str | None:
    """The one column of the model's space, or None if the shortlist comes from the codes."""
    fit = table.manifest.fit
    if not fit or fit.method != DEFAULT_METHOD:
        return None
    if table.manifest.column(EMBEDDING):
        name = EMBEDDING
    elif fit.columns == (VECTORS,) and not fit.is_taught:
        name = VECTORS
    else:
        return None
    is_too_wide = any(one.values.shape[1] > MAX_FEATURES for one in table[name].segments)
    return None if is_too_wide else name


def column_space(table: Table, name: str) -> Space:
    """The model's space if this is its column, and else the plain cosine of the column's rows."""
    if name == model_column(table):
        return model_space(table)
    return Space(table, (name,), "cosine")


def lengths_of(rows: NDArray[np.floating]) -> Scores:
    """Along the last axis, in doubles, whose squares do not overflow."""
    return np.asarray(np.sqrt(np.einsum("...i,...i->...", rows, rows, dtype=np.float64)))


def unit_length(rows: NDArray[np.floating]) -> Vectors:
    """Scale (n, width) to rows of length 1. A row of zeros stays."""
    lengths = lengths_of(rows)[:, None]
    return np.asarray(rows / np.where(lengths > 0, lengths, 1), np.float32)


def _with_unit_views(widths: tuple[int, ...], rows: Views) -> Vectors:
    """The cosine of two such rows is the mean of their views' cosines, whatever their units."""
    views = np.split(rows, np.cumsum(widths[:-1]), axis=1)
    return np.hstack([unit_length(view) for view in views])
