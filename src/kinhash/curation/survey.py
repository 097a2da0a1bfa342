"""What is learnt of some rows with no labels, which every kind of curation starts from."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike
from scipy import sparse

from kinhash.hashers.core.arrays import Indices, Matrix, runs_of, sample_rows
from kinhash.hashers.core.linalg import unit_rows
from kinhash.hashers.kin.smoother import Smoother
from kinhash.index import VectorIndex

_RECALL = 0.95
_MOST_COMPANIONS = 15  # enough that a few strays of one kind do not vouch for each other


class Survey:
    """Rows, compared by their cosine after centring. Each part is made when it is first needed.

    The functions of this package take one in place of `X`, so that several calls share the work.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
    random_state : int
        For the samples that are drawn from many rows.

    Attributes
    ----------
    plain : ndarray of shape (n_rows, n_features)
        Centred, and of unit length.
    """

    def __init__(self, X: ArrayLike, *, random_state: int = 0) -> None:
        self.plain = _centred_directions(np.asarray(X))
        self.random_state = random_state

    def __len__(self) -> int:
        return len(self.plain)

    @property
    def whitened(self) -> Matrix:
        """Unit rows, shrunk along the directions in which neighbours differ."""
        whitened, _ = self._looks
        return whitened

    @property
    def smoothed(self) -> Matrix:
        """`whitened`, with each row drawn towards its neighbours."""
        _, smoothed = self._looks
        return smoothed

    @cached_property
    def isolation(self) -> Matrix:
        """0 where a row's nearest are as like it as is usual, and 1 where they are not like it."""
        if not self._has_neighbourhoods:
            return np.zeros(len(self), np.float32)
        k = min(round(len(self) ** 0.5), _MOST_COMPANIONS)
        likeness = neighbours(self.plain, k).cosines.mean(axis=1)
        usual = np.median(likeness)
        if usual <= 0:
            return np.zeros(len(self), np.float32)
        return np.asarray((1 - likeness / usual).clip(0, 1))

    def sample(self, most: int) -> Indices:
        """All the row numbers, or a random `most` of them."""
        return sample_rows(len(self), most, self.rng())

    def rng(self) -> RandomState:
        """A new generator each time, so that no result depends on what was asked before it."""
        return RandomState(self.random_state)

    @property
    def _has_neighbourhoods(self) -> bool:
        return len(self) > 2 and bool(self.plain.any())

    @cached_property
    def _looks(self) -> tuple[Matrix, Matrix]:
        if not self._has_neighbourhoods:
            return self.plain, self.plain
        smoother, looks = Smoother.fit(self.plain, self.rng())
        if len(looks.whitened) == len(self):
            return looks.whitened, looks.smoothed
        whitened = np.empty((len(self), smoother.axes.shape[1]), np.float32)
        smoothed = np.empty_like(whitened)
        for run in runs_of(len(self)):
            whitened[run], smoothed[run], _ = smoother.looks(self.plain[run])
        return whitened, smoothed


class Neighbours(NamedTuple):
    """Each row's nearest others, the nearest first. Both have the shape (n_rows, k)."""

    rows: Indices
    cosines: Matrix

    def graph(self, weights: Matrix) -> sparse.csr_array:
        """The (n_rows, n_rows) matrix with `weights`, of shape (n_rows, k), on these links."""
        n_rows, k = self.rows.shape
        starts = k * np.arange(n_rows + 1)
        return sparse.csr_array((weights.ravel(), self.rows.ravel(), starts), (n_rows, n_rows))


def neighbours(rows: Matrix, k: int, among: Indices | None = None) -> Neighbours:
    """Find each unit row's k nearest others, or as many as there are.

    Parameters
    ----------
    among
        Two or more rows, which alone can be neighbours. By default all can.
    """
    n_rows = len(rows)
    index = VectorIndex(rows.shape[1], metric="cosine")
    index.add(rows if among is None else rows[among], among)
    k = min(k, len(index) - 1)
    nearest = np.empty((n_rows, k), np.int64)
    cosines = np.empty((n_rows, k), np.float32)
    for run in runs_of(n_rows):
        found = index.search(rows[run], k + 1, recall=_RECALL)
        # Among copies a row need not come first, nor be found at all. Then the last gives way.
        is_itself = found.ids == np.arange(run.start, run.stop)[:, None]
        others = np.argsort(is_itself, axis=1, kind="stable")[:, :k]
        nearest[run] = np.take_along_axis(found.ids, others, axis=1)
        cosines[run] = np.take_along_axis(found.scores, others, axis=1)
    return Neighbours(nearest, cosines)


def as_survey(X: ArrayLike | Survey) -> Survey:
    return X if isinstance(X, Survey) else Survey(X)


def _centred_directions(X: np.ndarray[Any, Any]) -> Matrix:
    if X.ndim != 2 or not X.shape[1] or X.dtype.kind not in "biuf":
        raise ValueError(
            f"X must be numbers of shape (n_rows, n_features), not {X.dtype} of shape {X.shape}."
        )
    directions = np.empty(X.shape, np.float32)
    if not len(X):
        return directions
    mean = X.mean(axis=0, dtype=np.float64)
    if not np.isfinite(mean).all():
        raise ValueError("X contains NaN or infinity.")
    for run in runs_of(len(X)):
        directions[run] = unit_rows(X[run] - mean)
    return directions
