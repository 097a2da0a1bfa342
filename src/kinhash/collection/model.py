"""What a collection learns from its pictures: how to compare views, and how to hash them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinhash._archive import Storable
from kinhash.collection.rows import Stored
from kinhash.descriptors import Descriptor
from kinhash.hashers import Hasher
from kinhash.hashers.views import Matrix
from kinhash.media import Picture

# A handful of pictures is mostly its own mean, so the mean is pulled towards zero as if by this
# many more.
_PRIOR_ROWS = 10


def describe(descriptors: Sequence[Descriptor], pictures: Sequence[Picture]) -> Stored:
    """Queries are rounded as stored views are, so a picture scores exactly 1 against itself."""
    views = np.hstack([descriptor.describe(pictures) for descriptor in descriptors])
    return views.clip(-np.finfo(np.float16).max, np.finfo(np.float16).max).astype(np.float16)


@dataclass
class Direction(Storable):
    """Turns one view into a centred vector whose squared length is the view's weight."""

    root: bool  # of a histogram, so that its fullest bins do not drown the rest
    mean: Matrix
    gain: Matrix
    weight: float

    @classmethod
    def fit(cls, descriptor: Descriptor, view: Matrix, weight: float) -> Self:
        view = np.sqrt(view) if descriptor.is_histogram else view
        mean = view.sum(axis=0, dtype=np.float64) / (len(view) + _PRIOR_ROWS)
        gain = np.ones(len(mean))
        if descriptor.has_mixed_units:
            variance = np.square(view - mean).mean(axis=0)
            gain = (variance + 0.01 * (variance.mean() or 1)) ** -0.5
        return cls(
            descriptor.is_histogram, mean.astype(np.float32), gain.astype(np.float32), weight
        )

    def __call__(self, view: Matrix) -> Matrix:
        vectors: Matrix = ((np.sqrt(view) if self.root else view) - self.mean) * self.gain
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors) / self.weight)
        vectors /= lengths.clip(1e-12)[:, None]
        return vectors


@dataclass
class Model(Storable):
    directions: list[Direction]
    hasher: Hasher

    @classmethod
    def fit(cls, descriptors: Sequence[Descriptor], hasher: Hasher, stored: Stored) -> Self:
        views = _split(stored, [descriptor.n_features for descriptor in descriptors])
        total = sum(descriptor.weight for descriptor in descriptors)
        weights = [descriptor.weight / total for descriptor in descriptors]
        model = cls(list(map(Direction.fit, descriptors, views, weights)), hasher)
        hasher.fit(model._for_hasher(stored))
        return model

    def encode(self, stored: Stored) -> NDArray[np.uint8]:
        return self.hasher.transform(self._for_hasher(stored))

    def scores(self, query: Stored, candidates: Stored) -> Matrix:
        """The weighted mean of the views' centred cosines.

        It is taken from the distance, so that rounding never lifts another picture above a copy.
        """
        gaps = np.hstack(self._vectors(candidates)) - np.hstack(self._vectors(query))
        return np.asarray(1 - np.einsum("ij,ij->i", gaps, gaps) / 2)

    def _vectors(self, stored: Stored) -> list[Matrix]:
        views = _split(stored, [len(direction.mean) for direction in self.directions])
        return [direction(view) for direction, view in zip(self.directions, views, strict=True)]

    def _for_hasher(self, stored: Stored) -> list[Matrix] | Matrix:
        vectors = self._vectors(stored)
        return vectors if self.hasher.fuses_views else np.hstack(vectors)


def _split(stored: Stored, widths: list[int]) -> list[Matrix]:
    return np.split(stored.astype(np.float32), np.cumsum(widths)[:-1], axis=1)
