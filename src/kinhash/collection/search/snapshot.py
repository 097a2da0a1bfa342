"""One commit of a collection, opened for searching."""

import logging
from collections.abc import Sequence
from functools import cached_property, partial
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kinhash.collection.search.pieces import Pieces
from kinhash.collection.store.blobs import Blobs
from kinhash.collection.store.catalogue import Catalogue
from kinhash.collection.store.columns import Ids, Table, Views, as_ids, is_among
from kinhash.collection.store.manifest import CODES, EMBEDDING, FINGERPRINT, WORDS, Column
from kinhash.collection.store.spaces import (
    Scores,
    Space,
    Vectors,
    column_space,
    model_column,
    model_space,
    unit_length,
)
from kinhash.collection.store.store import Commit, Store

if TYPE_CHECKING:
    from kinhash.collection.learning.model import Model
    from kinhash.collection.store.indexes import ColumnIndex
    from kinhash.descriptors import Descriptor
    from kinhash.hashers.core.arrays import Matrix
    from kinhash.index import HammingIndex

_FOLDERS_KEPT = 16

_log = logging.getLogger(__name__)


class Snapshot:
    """Blobs are read when first needed, which must be inside a transaction on the same commit.

    So a search by a stored item loads neither hasher nor descriptors.
    """

    def __init__(self, store: Store, commit: Commit, model_dir: str | None) -> None:
        self.manifest = commit.manifest
        self.table = Table(commit.manifest, Blobs(store.path))
        self._model_dir = self.manifest.recipe.model_dir if model_dir is None else model_dir
        self._columns = self.manifest.fit.columns if self.manifest.fit else ()
        self.has_embedding = self.manifest.column(EMBEDDING) is not None
        self._absent = as_ids(commit.catalogue.absent_items())
        sequences = np.array(commit.catalogue.sequences(), np.int64).reshape(-1, 2)
        self._frames = sequences[:, 0]
        self._first_frames = sequences[:, 1]
        self._under: dict[str, Ids] = {}
        self._indexes: dict[str, ColumnIndex] = {}
        self._making_index = Lock()
        # Whether a search misses some of what is in the folder.
        self.is_partial = not self.manifest.complete
        if self.manifest.complete and not self.manifest.is_filled:
            self.is_partial = len(self.ids) < commit.catalogue.count_items()

    @cached_property
    def ids(self) -> Ids:
        """The items that a search can find, rising."""
        ids = self.table[CODES].ids
        if len(self._absent):
            ids = ids[~is_among(ids, self._absent)]
        if self.manifest.is_filled:
            return ids
        return self.table.having([*self._columns, *self.manifest.model_columns], ids)

    @cached_property
    def ids_with_words(self) -> Ids:
        """Those of `ids` that a search by words can find. It warns if they are not all."""
        covered = self.table.having([WORDS], self.ids)
        if len(covered) < len(self.ids):
            _log.warning(
                "Words reach only %s of %s pictures and frames until `kinhash index` has finished.",
                f"{len(covered):,}",
                f"{len(self.ids):,}",
            )
        return covered

    @cached_property
    def space(self) -> Space:
        """Where the model compares items."""
        return model_space(self.table)

    @cached_property
    def pieces(self) -> Pieces:
        """Those of the long pictures among `ids`, with the views that the model reads."""
        return Pieces(self.table, self._columns, self.ids)

    @cached_property
    def pieces_with_words(self) -> Pieces:
        return Pieces(self.table, [WORDS], self.ids)

    def near_by_a_piece(self, views: Views, count: int, allowed: Ids | None) -> Ids:
        """The `count` long pictures with the pieces nearest to each of `views`, (n, width)."""
        if not self.pieces:
            return as_ids([])
        return self.pieces.nearest(views, self.model.scaler, count, allowed)

    def index_of(self, name: str) -> "ColumnIndex":
        """The index of a column of vectors, over the searchable items that have a row in it."""
        from kinhash.collection.store.indexes import ColumnIndex

        with self._making_index:
            if name not in self._indexes:
                ids = self.table.having([name], self.ids)
                self._indexes[name] = ColumnIndex(column_space(self.table, name), ids)
            return self._indexes[name]

    @cached_property
    def index(self) -> "ColumnIndex | None":
        """That of the model's space, or None if the codes choose the shortlist.

        They do so for another method, and while too many rows have yet to be indexed.
        """
        from kinhash.index import EXACT_ROWS

        name = model_column(self.table)
        if not name or len(self.ids) - len(self.table.indexed(name)) > EXACT_ROWS:
            return None
        return self.index_of(name)

    @cached_property
    def code_index(self) -> "HammingIndex":
        from kinhash.index import HammingIndex

        assert self.manifest.fit
        index = HammingIndex(self.manifest.fit.bits)
        index.add(self.codes(self.ids), self.ids)
        return index

    @cached_property
    def descriptors(self) -> Sequence["Descriptor"]:
        columns = filter(None, map(self.manifest.column, self._columns))
        return [self.descriptor_of(column) for column in columns if column.descriptors]

    def descriptor_of(self, column: Column) -> "Descriptor":
        """The one that made a column of views."""
        from kinhash.collection.ingest.makers import stored_descriptor

        return stored_descriptor(column, self.table.blobs, self._model_dir)

    @cached_property
    def model(self) -> "Model":
        from kinhash.collection.learning.model import stored_model

        return stored_model(self.table)

    def is_searchable(self, ids: Ids) -> NDArray[np.bool_]:
        return is_among(ids, self.ids)

    def views(self, ids: Ids) -> Views:
        return self.table.views(self._columns, ids)

    def codes(self, ids: Ids) -> NDArray[np.uint8]:
        return self.table[CODES].take(ids)

    def fingerprints(self, ids: Ids) -> tuple[Ids, NDArray[np.uint8]]:
        """Those of `ids` that have a fingerprint, and theirs."""
        return self.table[FINGERPRINT].rows_of(ids)

    def embedding(self, ids: Ids) -> Vectors:
        """The items as searches compare them: (len(ids), width). Under a cosine, unit rows."""
        if self._has_no_space:
            return self.model.embed(self.views(ids))
        vectors = self.space.vectors(ids)
        return unit_length(vectors) if self.space.metric == "cosine" else vectors

    def vectors(self, ids: Ids) -> Vectors:
        """Stored items, as queries for `scores` and `index`."""
        if self._has_no_space:
            return np.asarray(self.views(ids), np.float32)
        return self.space.vectors(ids)

    def vectors_and_codes(self, views: Views) -> tuple[Vectors, NDArray[np.uint8]]:
        """`vectors` and `codes`, for what is not stored."""
        if self.has_embedding:
            return self.model.embed_and_encode(views)
        return self._vectors_of(views), self.model.encode(views)

    def scores(self, queries: Vectors, ids: Ids) -> Scores:
        """(len(queries), len(ids)); higher is closer. A long picture's best piece counts too."""
        compare = partial(self._compare, queries)
        if self._has_no_space:
            scores = compare(self.vectors(ids))
        else:
            scores = self.space.scores(queries, ids)
        self.pieces.raise_to_best(scores, ids, self._vectors_of, compare)
        return scores

    def similarity_among(self, ids: Ids) -> "Matrix":
        """The model's own, from -1 to 1 whatever the metric, between some scattered items."""
        if self.has_embedding:
            embedding = np.asarray(self.table.sample((EMBEDDING,), ids), np.float32)
            return embedding @ embedding.T
        views = self.table.sample(self._columns, ids)
        return self.model.similarity(views, views)

    def files_of(self, ids: Ids) -> Ids:
        """A number that the key frames or pages of one file share, and no other items do."""
        if not len(self._frames):
            return ids
        places = self._frames.searchsorted(ids).clip(max=len(self._frames) - 1)
        return np.where(self._frames[places] == ids, self._first_frames[places], ids)

    def ids_under(self, folder: str, catalogue: Catalogue) -> Ids:
        ids = self._under.get(folder)
        if ids is None:
            ids = np.unique(as_ids(catalogue.ids_under(folder)))
            ids = ids[self.is_searchable(ids)]
            # Replaced whole, as other threads are reading it.
            recent = [*self._under.items(), (folder, ids)]
            self._under = dict(recent[-_FOLDERS_KEPT:])
        return ids

    def _vectors_of(self, views: Views) -> Vectors:
        if self.has_embedding:
            return self.model.embed(views)
        return np.asarray(views, np.float32) if self._has_no_space else self.space.scaled(views)

    def _compare(self, queries: Vectors, items: Vectors) -> Scores:
        if self._has_no_space:
            return self.model.similarity(queries, items).astype(np.float64).clip(-1, 1)
        return self.space.compare(queries, items)

    @cached_property
    def _has_no_space(self) -> bool:
        """A taught model of format 1 compares views, by more than an inner product."""
        fit = self.manifest.fit
        return bool(fit and fit.is_taught and not self.has_embedding)
