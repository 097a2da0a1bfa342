"""What both forms of a vector index have in common."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

from numpy.typing import NDArray

from kinhash.index.arrays import Floats, RowNumbers, divide_up
from kinhash.index.roster import Roster
from kinhash.index.vectors import metrics
from kinhash.index.vectors.metrics import Metric

V = TypeVar("V", bound="VectorState")

_VALUES_A_RUN = 1 << 21


@dataclass(frozen=True, kw_only=True, eq=False)
class VectorState(Roster):
    """One moment of a vector index."""

    n_features: int
    metric: Metric

    @property
    def rows_a_run(self) -> int:
        """How many rows to read at once."""
        return divide_up(_VALUES_A_RUN, self.n_features)

    def vectors_at(self, rows: RowNumbers) -> Floats:
        """The prepared vectors of rows (n,), as (n, n_features)."""
        raise NotImplementedError

    def prepared(self, vectors: NDArray[Any], name: str) -> Floats:
        """Checked rows, as `nearest` takes them. `name` is for the error."""
        return metrics.prepared(vectors, self.metric, name)

    def nearest(
        self, queries: Floats, k: int, recall: float, thread_limit: int | None
    ) -> tuple[RowNumbers, Floats]:
        """The best rows and their scores, each (n_queries, k), for prepared queries.

        k must be from 1 to the number of live rows.
        """
        raise NotImplementedError

    def _write(self, first_row: int, content: NDArray[Any]) -> None:
        for first in range(0, len(content), self.rows_a_run):
            run = content[first : first + self.rows_a_run]
            self._write_run(first_row + first, self.prepared(run, "vectors"))

    def _write_run(self, first_row: int, vectors: Floats) -> None:
        raise NotImplementedError

    def moved_into(self, empty: V, n_more: int = 0) -> V:
        """`empty`, with this state's live rows and room for `n_more`."""
        state = empty._with_room(self.n_live + n_more)
        rows = self.rows()
        for first in range(0, len(rows), self.rows_a_run):
            state._write_run(first, self.vectors_at(rows[first : first + self.rows_a_run]))
        state = replace(state, n_rows=len(rows), n_live=len(rows))
        if len(rows):
            state = state._with_last_ids(self.ids_at(rows))
        return replace(state, next_id=self.next_id)
