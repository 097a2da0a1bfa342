"""Words as a query: a direction among SigLIP's vectors of the pictures."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from kinhash.collection.search.ranking import UNLIKE_WEIGHT
from kinhash.collection.search.snapshot import Snapshot
from kinhash.collection.store.columns import Ids
from kinhash.collection.store.manifest import WORDS, Blob
from kinhash.collection.store.spaces import Scores, Vectors, unit_length
from kinhash.errors import CollectionError

if TYPE_CHECKING:
    from kinhash.descriptors.neural.siglip import Siglip


class Words(NamedTuple):
    """Words, ready to be compared."""

    direction: Vectors  # (1, width): the text's vector, less some of the unlike words'
    described_by: Blob

    def nearest(self, snapshot: Snapshot, allowed: Ids | None, count: int) -> Ids:
        """The `count` items that fit best, and the `count` long ones whose pieces do."""
        ids = snapshot.index_of(WORDS).nearest(self.direction, count, allowed)
        pieces = snapshot.pieces_with_words
        if not pieces:
            return ids
        return np.union1d(ids, pieces.nearest(self.direction, unit_length, count, allowed))

    def fits(self, snapshot: Snapshot, ids: Ids) -> Scores:
        """For each item, the cosine to the text, less some of that to the unlike words.

        A long picture fits as well as its best piece does, if that is better than the whole.
        """
        owners, rows = snapshot.table[WORDS].rows_of(ids)
        by_row = np.asarray(rows @ self.direction[0], np.float64)
        return np.maximum.reduceat(by_row, owners.searchsorted(ids))

    def require_same_model(self, snapshot: Snapshot) -> None:
        column = snapshot.manifest.column(WORDS)
        if not column or column.descriptors != self.described_by:
            raise CollectionError("The collection's model of words has just changed. Search again.")


class TextTower(NamedTuple):
    """A collection's model of words. Get it inside a transaction; it is slow, so use it outside."""

    siglip: "Siglip"
    stored_as: Blob

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        """Raises `CollectionError`, with what to run, if the collection has none."""
        from kinhash.descriptors.neural.siglip import Siglip

        if snapshot.manifest.recipe.source == "vectors":
            raise CollectionError("Words find pictures, and this collection holds vectors.")
        column = snapshot.manifest.column(WORDS)
        if not column or not column.descriptors:
            raise CollectionError(
                "This collection cannot be searched by words yet. Run `kinhash index --words` in "
                f"its folder, which downloads a model of {Siglip.published.megabytes} MB, once."
            )
        siglip = snapshot.descriptor_of(column)
        assert isinstance(siglip, Siglip)
        return cls(siglip, column.descriptors)

    def words(self, text: str | None, unlike: Sequence[str]) -> Words:
        direction = np.zeros((1, self.siglip.n_features), np.float32)
        if text is not None:
            direction += self.siglip.describe_queries([text])
        if unlike:
            direction -= UNLIKE_WEIGHT * self.siglip.describe_queries(unlike).mean(axis=0)
        return Words(direction, self.stored_as)
