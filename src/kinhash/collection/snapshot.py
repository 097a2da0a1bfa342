"""Searching one committed state of a collection."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinhash.collection.blobs import Blobs
from kinhash.collection.catalogue import Catalogue, Settings
from kinhash.collection.model import Model
from kinhash.collection.recipe import stored_descriptors
from kinhash.collection.results import Match
from kinhash.collection.rows import Rows, Stored
from kinhash.index import HammingIndex

SHORTLIST = 1000  # or ten times k, if that is more


class Snapshot:
    """Everything that a search needs from the blobs, opened during one transaction."""

    def __init__(
        self, store: Path, catalogue: Catalogue, settings: Settings, model_dir: str | None
    ) -> None:
        blobs = Blobs(store, catalogue.blob_sizes())
        self.settings = settings
        self.descriptors = stored_descriptors(settings, blobs, model_dir)
        self.model: Model | None = blobs.restore(settings.model) if settings.model else None
        self.rows = Rows(catalogue, blobs)
        self.index = HammingIndex(settings.bits)
        for part in self.rows.parts:
            self.index.add(part.codes[part.present], part.ids[part.present])

    def search(
        self, catalogue: Catalogue, query: Stored | int, k: int, own_path: str | None
    ) -> list[Match]:
        """Rank a Hamming shortlist by its stored views. `query` is one row, or an item's id."""
        if self.model is None or not len(self.index):
            return []
        if isinstance(query, int):
            views, code = self.rows.take(own := np.array([query]))
        else:
            views, code, own = query, self.model.encode(query), np.empty(0, np.int64)
        # The query's own item could lose its place to a thousand others of the same code.
        ids = np.union1d(self.index.search(code, max(SHORTLIST, 10 * k)).ids[0], own)
        candidates, codes = self.rows.take(ids)
        scores = self.model.scores(views, candidates)
        best = np.lexsort((~np.isin(ids, own), -scores))[:k]
        distances = np.bitwise_count(codes[best] ^ code).sum(axis=1)
        return _matches(catalogue, ids[best], distances.tolist(), scores[best].tolist(), own_path)[
            :k
        ]


def _matches(
    catalogue: Catalogue,
    items: NDArray[np.int64],
    distances: Sequence[int],
    scores: Sequence[float],
    own_path: str | None,
) -> list[Match]:
    """Copies of one file are one item and several matches, the query's own path first."""
    matches: list[Match] = []
    for item, distance, score in zip(items.tolist(), distances, scores, strict=True):
        for path, time in sorted(catalogue.places_of(item), key=lambda place: place[0] != own_path):
            matches.append(Match(len(matches) + 1, path, distance, score, time))
    return matches
