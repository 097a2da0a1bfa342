"""An index of real vectors, which delivers the recall that it is asked for."""

from numbers import Real
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinhash._util.files import StrPath
from kinhash.index.arguments import whole_number
from kinhash.index.arrays import Floats, Ids
from kinhash.index.base import Index
from kinhash.index.results import Scored
from kinhash.index.vectors import files
from kinhash.index.vectors.exact import EXACT_ROWS, ExactState
from kinhash.index.vectors.metrics import (
    MAX_FEATURES,
    Metric,
    checked_metric,
    checked_shape,
)
from kinhash.index.vectors.state import VectorState

MAX_ROWS = 2_000_000_000  # each has up to two lanes, which are numbered in 32 bits


class VectorIndex(Index[VectorState]):
    """Nearest neighbours of real vectors, with nothing to train or tune.

    Up to 16,384 vectors it is exact. Past that it partitions them, keeps them in 12 bits a value,
    and measures on its own rows how much work each recall takes. Any threads may call any method
    at once; a search sees the index as it was when the search began.

    Parameters
    ----------
    n_features
        The length of a vector, from 1 to 16,384.
    metric
        "cosine", "dot" or "euclidean".
    n_threads
        The most threads that it may use. By default, all cores that the process may run on.
    """

    def __init__(
        self, n_features: int, metric: Metric = "cosine", *, n_threads: int | None = None
    ) -> None:
        n_features = whole_number(n_features, "n_features", most=MAX_FEATURES)
        super().__init__(ExactState.empty(n_features, checked_metric(metric)), n_threads)

    def __repr__(self) -> str:
        return f"<VectorIndex of {len(self):,} vectors of {self.n_features} values, {self.metric}>"

    @property
    def n_features(self) -> int:
        """The length of a vector."""
        return self._state.n_features

    @property
    def metric(self) -> Metric:
        """How vectors are compared."""
        return self._state.metric

    def add(self, vectors: ArrayLike, ids: ArrayLike | None = None) -> None:
        """Append vectors.

        Parameters
        ----------
        vectors
            Finite numbers of shape (n, n_features). A memory-mapped array is read in pieces.
        ids
            n distinct int64s that are not in the index. By default they count on from the largest
            yet, from 0.
        """
        self._append(checked_shape(vectors, self.n_features, "vectors"), ids, "vector")

    def search(
        self, queries: ArrayLike, k: int = 10, *, recall: float = 0.99, allowed: Any = None
    ) -> Scored:
        """Find the closest vectors to each query.

        Parameters
        ----------
        queries
            Finite numbers of shape (n_queries, n_features).
        k
            How many for each query. Where there are fewer vectors, all are given.
        recall
            The share of the true k closest to find, on average over queries: above 0, and up to 1,
            which scores every vector. Less is faster.
        allowed
            Search only among these ids, or where this boolean mask, indexed by id, is true.

        Returns
        -------
        `ids` and `scores`, each of shape (n_queries, k), the closest first. A score is the cosine,
        the dot product, or the distance negated.
        """
        recall = _checked_recall(recall)
        state = self._narrowed(allowed)
        values = state.prepared(checked_shape(queries, state.n_features, "queries"), "queries")
        k = min(whole_number(k, "k"), state.n_live)
        if k == 0 or len(values) == 0:
            shape = (len(values), k)
            return Scored(np.empty(shape, np.int64), np.empty(shape, np.float32))
        rows, scores = state.nearest(values, k, recall, self.n_threads)
        return Scored(state.ids_at(rows), scores)

    def items(self) -> tuple[Ids, Floats]:
        """All ids (n,) and vectors (n, n_features), in order of insertion.

        The vectors are as they are kept: of unit length under the cosine, and in a large index
        rounded.
        """
        state = self._state
        rows = state.rows()
        return state.ids_at(rows), state.vectors_at(rows)

    @staticmethod
    def _mapped(path: StrPath) -> VectorState:
        return files.mapped(path)

    @staticmethod
    def _write(file: BinaryIO, state: VectorState) -> None:
        files.write(file, state)

    def _compacted(self, state: VectorState) -> VectorState:
        if state.n_live <= EXACT_ROWS:
            return state.moved_into(ExactState.empty(self.n_features, self.metric))
        from kinhash.index.vectors import growing  # which loads the compiler

        no_vectors = np.empty((0, self.n_features), np.float32)
        return growing.partitioned(state, no_vectors, None, self.n_threads)

    def _grown(self, state: VectorState, content: NDArray[Any], ids: Ids | None) -> VectorState:
        if state.n_rows + len(content) > MAX_ROWS:
            raise ValueError(f"An index holds at most {MAX_ROWS:,} vectors.")
        if isinstance(state, ExactState) and state.n_live + len(content) <= EXACT_ROWS:
            return state.plus(content, ids)
        from kinhash.index.vectors import growing

        return growing.grown(state, content, ids, self.n_threads)


def _checked_recall(recall: Any) -> float:
    if isinstance(recall, bool) or not isinstance(recall, float | Real):
        raise TypeError(f"recall must be a number, not {recall!r}.")
    if not 0 < float(recall) <= 1:
        raise ValueError(f"recall must be above 0 and at most 1, not {recall}.")
    return float(recall)
