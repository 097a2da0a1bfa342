"""A large index: packed vectors in partitions, and codes by which to choose among them."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kinhash.index import parallel
from kinhash.index.arrays import Floats, RowNumbers, resized
from kinhash.index.control import Control
from kinhash.index.heaps import Best
from kinhash.index.vectors import converting, exhaustive, packing, probing, tiles, turning
from kinhash.index.vectors.calibration import Calibration
from kinhash.index.vectors.centres import Centres
from kinhash.index.vectors.layout import Layout
from kinhash.index.vectors.metrics import charges
from kinhash.index.vectors.packing import Packed
from kinhash.index.vectors.probing import Effort, Map
from kinhash.index.vectors.shortlists import Stored
from kinhash.index.vectors.state import VectorState
from kinhash.index.vectors.tiles import Tiles

# With a smaller share of the rows allowed, scoring them all is quicker than finding them by codes.
_SHARE_TO_SCORE_ALL = 0.03
_MOST_TO_PROBE_FOR = 4096  # each result is checked against the others, as a row may come twice
_QUERIES_A_TASK = 512
_RESULTS_A_TASK = 1 << 20
_SHARE_VISITED = 8  # roughly: one part in so many


@dataclass(frozen=True, eq=False)
class Partitions:
    """Where the partitions are. It stays the same while rows come and go."""

    centres: Floats  # (n_centres, width)
    signs: Floats  # of the rotation
    is_dot: bool

    @cached_property
    def by_distance(self) -> Centres:
        """For placing rows."""
        return Centres(self.centres)

    @cached_property
    def centre_tiles(self) -> Tiles:
        """For placing queries. An origin amid the vectors keeps their precision."""
        middle = np.median(self.centres, axis=0)
        return tiles.tiled(
            self.centres, np.zeros_like(middle) if self.is_dot else middle, self.is_dot
        )

    @cached_property
    def turned_centres(self) -> Floats:
        return turning.turned(self.centres, self.centre_tiles.origin, self.signs)

    @property
    def nbytes(self) -> int:
        """With whatever has been worked out so far."""
        return sum(getattr(part, "nbytes", 0) for part in list(vars(self).values()))


@dataclass(frozen=True, eq=False)
class Arrangement:
    """The codes of the first `n_laid_out` rows, and lists of the rest, which have none yet."""

    layout: Layout
    n_laid_out: int
    recent_rows: RowNumbers  # by partition, and then the strays
    first_recent: RowNumbers  # (n_centres + 2,)
    radii: Floats  # (n_centres,): the longest residuals

    @property
    def nbytes(self) -> int:
        return self.layout.nbytes + self.recent_rows.nbytes


@dataclass(frozen=True, kw_only=True, eq=False)
class PartitionedState(VectorState):
    """One moment of a large index.

    `n_fitted` is how many rows there were when the partitions were chosen, and nearly all their
    residuals were within `stray_length`. `thread_limit` is for storing more.
    """

    partitions: Partitions
    packed: Packed
    n_fitted: int
    arrangement: Arrangement
    calibration: Calibration
    stray_length: float = 0.0
    thread_limit: int | None = None

    @cached_property
    def width(self) -> int:
        return len(self.partitions.centres[0])

    def padded_at(self, rows: RowNumbers) -> Floats:
        return packing.unpacked(self.packed, self.partitions.centres, rows)

    def vectors_at(self, rows: RowNumbers) -> Floats:
        vectors = self.padded_at(rows)
        vectors[self.packed.facts["charge"][rows] > 0] = 0  # exactly, as they came
        return vectors[:, : self.n_features]

    def prepared(self, vectors: NDArray[Any], name: str) -> Floats:
        return converting.prepared(vectors, self.width, self.metric, name)

    def nearest(
        self, queries: Floats, k: int, recall: float, thread_limit: int | None
    ) -> tuple[RowNumbers, Floats]:
        share_allowed = self.n_live / self.n_rows
        if recall == 1 or k > _MOST_TO_PROBE_FOR or share_allowed < _SHARE_TO_SCORE_ALL:
            rows, scores = self._best_of_all(queries, k, thread_limit)
        else:
            rows, scores = self.probe(queries, k, self.calibration.effort(recall, k), thread_limit)
        converting.turn_into_scores(scores, queries, self.metric == "cosine", self.metric == "dot")
        return rows, scores

    def probe(
        self, queries: Floats, k: int, effort: Effort, thread_limit: int | None
    ) -> tuple[RowNumbers, Floats]:
        """As `nearest`, with an effort in place of a recall, and closeness in place of scores."""
        stored, places = self._for_probing

        def search(some: Floats, control: Control) -> Best:
            return probing.nearest(stored, places, some, k, effort, control)

        work_each = stored.layout.blocks.nbytes // _SHARE_VISITED
        return self._shared_out(search, queries, k, work_each, thread_limit)

    def copied(self) -> Self:
        parts = deepcopy((self.partitions, self.arrangement, self.calibration))
        partitions, arrangement, calibration = parts
        blocks = arrangement.layout.blocks
        layout = arrangement.layout._replace(blocks=resized(blocks, len(blocks)))  # aligned
        return replace(
            super().copied(),
            partitions=partitions,
            arrangement=replace(arrangement, layout=layout),
            calibration=calibration,
        )

    @cached_property
    def _for_probing(self) -> tuple[Stored, Map]:
        partitions = self.partitions
        stored = Stored(
            partitions.is_dot,
            self.alive,
            self.packed,
            partitions.centres,
            partitions.turned_centres,
            self.arrangement.layout,
            self.arrangement.recent_rows,
            self.arrangement.first_recent,
        )
        radii = self.arrangement.radii
        return stored, Map(partitions.centre_tiles, radii, partitions.signs)

    def _best_of_all(
        self, queries: Floats, k: int, thread_limit: int | None
    ) -> tuple[RowNumbers, Floats]:
        rows = self.rows()
        centres = self.partitions.centres
        origin = self.partitions.centre_tiles.origin
        is_dot = self.partitions.is_dot

        def search(some: Floats, control: Control) -> Best:
            return exhaustive.nearest(self.packed, centres, origin, is_dot, rows, some, k, control)

        return self._shared_out(search, queries, k, len(rows) * self.width, thread_limit)

    def _shared_out(
        self,
        search: Callable[[Floats, Control], Best],
        queries: Floats,
        k: int,
        work_each: int,
        thread_limit: int | None,
    ) -> tuple[RowNumbers, Floats]:
        most_queries = min(_RESULTS_A_TASK // k + 1, _QUERIES_A_TASK)
        found = parallel.in_runs(
            lambda some, control: search(queries[some], control),
            len(queries),
            work_each,
            thread_limit,
            most_queries,
        )
        if len(found) == 1:
            return found[0].rows, found[0].scores
        return np.vstack([best.rows for best in found]), np.vstack([best.scores for best in found])

    def _write_run(self, first_row: int, vectors: Floats) -> None:
        centres = self.partitions.centres
        rows = first_row + np.arange(len(vectors))
        self.packed.facts["charge"][rows] = charges(vectors, self.metric)
        vectors = packing.padded(vectors, self.width)

        def store(some: slice, _: Control) -> None:
            homes = self.partitions.by_distance.homes_of(vectors[some])
            packing.pack(vectors[some], homes, centres, self.packed, rows[some])

        parallel.in_runs(store, len(vectors), centres.size, self.thread_limit)

    def _resized(self, room: int) -> Self:
        return replace(super()._resized(room), packed=self.packed.resized(room))
