"""What a collection learns from its items: how to compare them, and how to hash them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kinhash.collection.knowledge import Knowledge
from kinhash.collection.plain import Matrix, Plain
from kinhash.collection.rows import Ids, Stored
from kinhash.collection.settings import Settings
from kinhash.hashers import Hasher, KinHash, make_hasher


@dataclass
class Model:
    plain: Plain
    hasher: Hasher

    @classmethod
    def fit(
        cls, settings: Settings, ids: Ids, stored: Stored, knowledge: Knowledge, **options: Any
    ) -> Self:
        """`ids` rise, and hold every item that `knowledge` names. `options` go to the hasher."""
        plain = Plain.fit(settings.forms, stored)
        hasher = make_hasher(
            settings.method, **{"n_bits": settings.bits, "random_state": 0} | options
        )
        supervision = {}
        if isinstance(hasher, KinHash):
            # A folder always holds, or will hold, things that nobody has said anything about.
            hasher.set_params(view_weights=plain.weights, open_set=True)
            supervision = _supervision(knowledge, ids)
        model = cls(plain, hasher)
        hasher.fit(model._for_hasher(stored), **supervision)
        return model

    @property
    def is_taught(self) -> bool:
        return getattr(self.hasher, "taught_", None) is not None

    @property
    def view_weights(self) -> list[float]:
        return list(map(float, self.hasher.view_weights_ if self.is_taught else self.plain.weights))

    def encode(self, stored: Stored) -> NDArray[np.uint8]:
        return self.hasher.transform(self._for_hasher(stored))

    def similarity(self, queries: Stored, items: Stored) -> Matrix:
        if isinstance(self.hasher, KinHash) and self.is_taught:
            return self.hasher.similarity(self._for_hasher(queries), self._for_hasher(items))
        return self.plain.similarity(queries, items)

    def _for_hasher(self, stored: Stored) -> list[Matrix] | Matrix:
        vectors = self.plain(stored)
        return self.plain.split(vectors) if self.hasher.fuses_views else vectors


def tags_of(labels: dict[int, set[str]], ids: Ids) -> sparse.csr_array:
    """A 0/1 row for each of `ids`, which rise."""
    items = [item for item, names in labels.items() for _ in names]
    names, columns = np.unique([n for some in labels.values() for n in some], return_inverse=True)
    places = np.searchsorted(ids, items), columns
    return sparse.csr_array((np.ones(len(items), np.float32), places), shape=(len(ids), len(names)))


def _supervision(knowledge: Knowledge, ids: Ids) -> dict[str, Any]:
    rows = np.searchsorted(ids, np.array(list(knowledge.pairs), np.int64).reshape(-1, 2))
    alike = np.array(list(knowledge.pairs.values()), bool)
    similar, tags = rows[alike], tags_of(knowledge.labels, ids)
    if tags.shape[1] == 1:  # one class is no classification, but its members are alike
        members = np.random.default_rng(0).permutation(tags.nonzero()[0])
        similar = np.vstack([similar, np.column_stack([members[:-1], members[1:]])])
    return {
        "y": tags if tags.shape[1] > 1 else None,
        "similar": similar,
        "dissimilar": rows[~alike],
    }
