"""A small index: the vectors as they are, and a search that misses nothing. It compiles nothing."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kinhash.index.arrays import Floats, RowNumbers, divide_up, resized
from kinhash.index.vectors.metrics import Metric, as_scores, charges
from kinhash.index.vectors.state import VectorState

EXACT_ROWS = 16_384
_SCORES_AT_ONCE = 1 << 21
_VALUES_AT_ONCE = 1 << 18
_ROUNDING = 2.0**-23
_SHARE_TO_GATHER = 1 / 4


@dataclass(frozen=True, kw_only=True, eq=False)
class ExactState(VectorState):
    """`vectors` has the prepared rows, and `squares` their squared lengths, with any charge."""

    vectors: Floats
    squares: Floats

    @classmethod
    def empty(cls, n_features: int, metric: Metric) -> Self:
        return cls(
            n_features=n_features,
            metric=metric,
            vectors=np.empty((0, n_features), np.float32),
            squares=np.empty(0, np.float32),
        )

    def vectors_at(self, rows: RowNumbers) -> Floats:
        return self.vectors[rows]

    def nearest(
        self, queries: Floats, k: int, recall: float, thread_limit: int | None
    ) -> tuple[RowNumbers, Floats]:
        rows = self.rows()
        if len(rows) < _SHARE_TO_GATHER * self.n_rows:
            gathered = self.moved_into(self.empty(self.n_features, self.metric))
            places, scores = gathered.nearest(queries, k, recall, thread_limit)
            return rows[places], scores
        n_at_once = divide_up(_SCORES_AT_ONCE, self.n_rows)
        found = [
            self._nearest(queries[first : first + n_at_once], rows, k)
            for first in range(0, len(queries), n_at_once)
        ]
        best_rows, best_closeness = zip(*found, strict=True)
        return np.vstack(best_rows), as_scores(np.vstack(best_closeness), queries, self.metric)

    def _nearest(self, queries: Floats, rows: RowNumbers, k: int) -> tuple[RowNumbers, Floats]:
        """One product in float32 rules most rows out. The rest are compared in float64."""
        squares = self.squares[: self.n_rows]
        rough = queries @ self.vectors[: self.n_rows].T
        if self.metric != "dot":
            rough -= squares / 2
        if len(rows) < self.n_rows:
            rough = rough[:, rows]
            squares = squares[rows]

        # A product is wrong by at most this share of |q||x|, which is under (|q|² + |x|²) / 2.
        error = (self.n_features + 4) * _ROUNDING
        query_errors = error * np.einsum("ij,ij->i", queries, queries)
        at_least = rough - error * squares
        at_least.partition(len(rows) - k, axis=1)
        rough += error * squares
        may_win = rough >= (at_least[:, -k] - 2 * query_errors)[:, None]
        askers, places = np.divmod(np.flatnonzero(may_win), len(rows))

        candidates = rows[places]
        closeness = self._closeness(queries, askers, candidates)
        order = np.lexsort((-closeness, askers))  # stable, so ties go by row
        firsts = np.searchsorted(askers, np.arange(len(queries)))
        best = order[firsts[:, None] + np.arange(k)]
        return candidates[best], closeness[best].astype(np.float32)

    def _closeness(self, queries: Floats, askers: RowNumbers, rows: RowNumbers) -> NDArray[Any]:
        """Of each of `rows` to the query that `askers` numbers."""
        closeness = np.empty(len(rows))
        n_at_once = divide_up(_VALUES_AT_ONCE, self.n_features)
        for first in range(0, len(rows), n_at_once):
            some = slice(first, first + n_at_once)
            asked = queries[askers[some]].astype(np.float64)
            stored = self.vectors[rows[some]]
            if self.metric == "dot":
                closeness[some] = np.vecdot(asked, stored)
            else:
                asked -= stored
                closeness[some] = -np.vecdot(asked, asked) - charges(stored, self.metric)
        return closeness

    def _write_run(self, first_row: int, vectors: Floats) -> None:
        rows = slice(first_row, first_row + len(vectors))
        self.vectors[rows] = vectors
        self.squares[rows] = np.vecdot(vectors, vectors) + charges(vectors, self.metric)

    def _resized(self, room: int) -> Self:
        vectors = resized(self.vectors, room)
        return replace(super()._resized(room), vectors=vectors, squares=resized(self.squares, room))
