"""One committed state of a collection, opened for searching."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kinhash.collection.blobs import Blobs
from kinhash.collection.catalogue import Catalogue
from kinhash.collection.plain import Matrix, Plain
from kinhash.collection.rows import Ids, Rows, Stored
from kinhash.collection.settings import Settings
from kinhash.index import HammingIndex

if TYPE_CHECKING:
    from kinhash.collection.model import Model
    from kinhash.descriptors import Descriptor

_FOLDERS_KEPT = 16


class Snapshot:
    """Blobs are read when first needed, which must be inside a transaction on the same commit.

    So a search by a stored item of an untaught collection loads neither hasher nor descriptors.
    """

    def __init__(
        self, store: Path, catalogue: Catalogue, settings: Settings, model_dir: str | None
    ) -> None:
        self.settings, self._model_dir = settings, model_dir
        self._blobs = Blobs(store, catalogue.blob_sizes())
        self.rows = Rows(catalogue, self._blobs)
        self._frames, self._videos = np.array(catalogue.key_frames(), np.int64).reshape(-1, 2).T
        self._under: dict[str, Ids] = {}

    @cached_property
    def index(self) -> HammingIndex:
        index = HammingIndex(self.settings.bits)
        for ids, _, _, codes, present in self.rows.parts:
            index.add(*((codes, ids) if present.all() else (codes[present], ids[present])))
        return index

    @cached_property
    def descriptors(self) -> Sequence["Descriptor"]:
        from kinhash.collection.recipe import stored_descriptors

        return stored_descriptors(self.settings, self._blobs, self._model_dir)

    @cached_property
    def plain(self) -> Plain:
        plain: Plain = self._blobs.restore(self.settings.plain or "")
        return plain

    @cached_property
    def model(self) -> "Model":
        from kinhash.collection.model import Model

        return Model(self.settings, self.plain, self._blobs.restore(self.settings.hasher or ""))

    def similarity(self, queries: Stored, items: Stored) -> Matrix:
        if self.settings.is_taught:
            return self.model.similarity(queries, items)
        return self.plain.similarity(queries, items)

    def files_of(self, ids: Ids) -> NDArray[np.int64]:
        """A number that the key frames of one video share, and no other items do."""
        if not len(self._frames):
            return ids
        places = self._frames.searchsorted(ids).clip(max=len(self._frames) - 1)
        return np.where(self._frames[places] == ids, self._videos[places], ids)

    def ids_under(self, folder: str, catalogue: Catalogue) -> Ids:
        if (ids := self._under.get(folder)) is None:
            ids = np.unique(np.array(catalogue.ids_under(folder), np.int64))
            self._under = dict([*self._under.items(), (folder, ids)][-_FOLDERS_KEPT:])
        return ids
