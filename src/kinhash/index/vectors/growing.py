"""Keeping a large index in shape as rows come and go.

New rows join their nearest partitions at once. As they mount up, the codes are laid out again, then
the recall is calibrated again, and at last the partitions are chosen anew. Each of these waits for
growth by a fixed share, so a row's cost stays bounded.

A stray is a new row that is farther from its centre than nearly all were at first, so that its
neighbours may be anywhere. Every search scores the strays until they are given codes, and where
they are more than chance would bring, they then get centres of their own.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinhash.index.arrays import Floats, Ids, RowNumbers, divide_up
from kinhash.index.vectors import calibration, packing, turning
from kinhash.index.vectors.centres import SAMPLE_A_CENTRE, Centres, centres_for
from kinhash.index.vectors.layout import LONGEST, laid_out, residual_lengths
from kinhash.index.vectors.metrics import prepared
from kinhash.index.vectors.packing import Packed
from kinhash.index.vectors.partitioned import Arrangement, PartitionedState, Partitions
from kinhash.index.vectors.probing import Effort
from kinhash.index.vectors.state import VectorState

_GROWTH_TO_LAY_OUT = 1 + 1 / 128
_GROWTH_TO_CALIBRATE = 1 + 1 / 4
_GROWTH_TO_PARTITION = 2
_STRAYS_BY_CHANCE = 0.01
_STRAYS_FOR_NEW_CENTRES = 0.04
_ROWS_A_PARTITION = 384  # at least, and nearly as many for which it is the second
_CENTRES_A_ROOT = 1.5  # of the number of rows
_MOST_AT_FIRST = packing.MOST_CENTRES * 3 // 4
_FEWEST_BITS = 128


def grown(
    state: VectorState, vectors: NDArray[Any], ids: Ids | None, thread_limit: int | None
) -> PartitionedState:
    """The state with more vectors, which are not yet prepared."""
    n_rows = state.n_rows + len(vectors)
    if not isinstance(state, PartitionedState) or n_rows > _GROWTH_TO_PARTITION * state.n_fitted:
        return partitioned(state, vectors, ids, thread_limit)
    after = _with_recent_rows(replace(state, thread_limit=thread_limit).plus(vectors, ids))
    if n_rows > _GROWTH_TO_LAY_OUT * state.arrangement.n_laid_out:
        after = _arranged(_with_centres_for_strays(after))
    if n_rows > _GROWTH_TO_CALIBRATE * state.calibration.n_rows:
        after = _calibrated(after)
    return after


def partitioned(
    state: VectorState, vectors: NDArray[Any], ids: Ids | None, thread_limit: int | None
) -> PartitionedState:
    """The state's live rows and any more vectors, in new partitions."""
    random = np.random.default_rng(0)
    n_rows = state.n_live + len(vectors)
    n_centres = min(n_rows // _ROWS_A_PARTITION, int(_CENTRES_A_ROOT * n_rows**0.5), _MOST_AT_FIRST)
    width = packing.width_for(state.n_features)
    sample = _sample(state, vectors, SAMPLE_A_CENTRE * n_centres, random)
    centres = centres_for(packing.padded(sample, width), n_centres, thread_limit)
    n_bits = max(64 * divide_up(width, 64), _FEWEST_BITS)
    partitions = Partitions(centres, turning.random_signs(n_bits, random), state.metric == "dot")
    no_rows = packing.no_rows(width)
    empty = PartitionedState(
        n_features=state.n_features,
        metric=state.metric,
        partitions=partitions,
        packed=no_rows,
        arrangement=_arrangement(partitions, no_rows, np.empty(0, np.int64), 0, thread_limit),
        calibration=calibration.UNTRIED,
        n_fitted=n_rows,
        thread_limit=thread_limit,
    )
    filled = state.moved_into(empty, n_more=len(vectors))
    if len(vectors):
        filled = filled.plus(vectors, ids)
    lengths = residual_lengths(filled.packed, random.choice(n_rows, len(sample)), width)
    stray_length = float(np.quantile(lengths, 1 - _STRAYS_BY_CHANCE))
    lean = replace(filled.partitions)  # without the table that only adding needs
    return _calibrated(_arranged(replace(filled, partitions=lean, stray_length=stray_length)))


def _sample(
    state: VectorState, vectors: NDArray[Any], size: int, random: np.random.Generator
) -> Floats:
    """Prepared rows in random order, from the state and the new vectors alike."""
    n_rows = state.n_live + len(vectors)
    chosen = np.sort(random.choice(n_rows, min(size, n_rows), replace=False))
    old = state.vectors_at(state.rows()[chosen[chosen < state.n_live]])
    new = prepared(vectors[chosen[chosen >= state.n_live] - state.n_live], state.metric, "vectors")
    return random.permutation(np.vstack([old, new]))


def _arranged(state: PartitionedState) -> PartitionedState:
    """With a code for every live row."""
    rows = state.rows()
    arrangement = _arrangement(
        state.partitions, state.packed, rows, state.n_rows, state.thread_limit
    )
    return replace(state, arrangement=arrangement)


def _arrangement(
    partitions: Partitions, packed: Packed, live: RowNumbers, n_rows: int, thread_limit: int | None
) -> Arrangement:
    centres = partitions.centres
    layout = laid_out(packed, live, centres, partitions.signs, thread_limit)
    is_used = layout.sizes > 0
    last_blocks = layout.first_blocks[1:][is_used] - 1
    radii = np.zeros(len(centres), np.float32)
    radii[is_used] = layout.lengths[last_blocks, LONGEST, -1]
    return Arrangement(
        layout,
        n_rows,
        recent_rows=np.empty(0, np.int64),
        first_recent=np.zeros(len(centres) + 2, np.int64),
        radii=radii,
    )


def _with_recent_rows(state: PartitionedState) -> PartitionedState:
    """With the newest rows listed under their partitions, or after them all as strays."""
    before = state.arrangement
    n_lists = len(before.radii) + 1
    new_rows = np.arange(before.n_laid_out + len(before.recent_rows), state.n_rows)
    homes = state.packed.facts["home"][new_rows].astype(np.int64)
    lengths = residual_lengths(state.packed, new_rows, state.width)
    radii = before.radii.copy()
    np.maximum.at(radii, homes, lengths)

    earlier_lists = np.repeat(np.arange(n_lists), np.diff(before.first_recent))
    lists = np.append(earlier_lists, np.where(lengths > state.stray_length, n_lists - 1, homes))
    arrangement = replace(
        before,
        recent_rows=np.append(before.recent_rows, new_rows)[np.argsort(lists, kind="stable")],
        first_recent=np.append(0, np.bincount(lists, minlength=n_lists).cumsum()),
        radii=radii,
    )
    return replace(state, arrangement=arrangement)


def _with_centres_for_strays(state: PartitionedState) -> PartitionedState:
    """Every row that is nearer to a new centre moves there. The result must be arranged."""
    recent_rows = state.arrangement.recent_rows
    strays = recent_rows[state.arrangement.first_recent[-2] :]
    old_centres = state.partitions.centres
    count = divide_up(len(strays) * len(old_centres), state.n_rows)
    count = min(count, packing.MOST_CENTRES - len(old_centres))
    if len(strays) <= _STRAYS_FOR_NEW_CENTRES * len(recent_rows) or count == 0:
        return state
    sample = np.random.default_rng(0).permutation(strays)[: SAMPLE_A_CENTRE * count]
    new_centres = centres_for(state.padded_at(sample), count, state.thread_limit)
    ready = Centres(new_centres)
    partitions = replace(state.partitions, centres=np.vstack([old_centres, new_centres]))
    moved = replace(state, partitions=partitions, packed=state.packed.resized(state.room))
    for first in range(0, state.n_rows, state.rows_a_run):
        rows = np.arange(first, min(first + state.rows_a_run, state.n_rows))
        vectors = state.padded_at(rows)
        to_new = np.concatenate([table.min(axis=1) for _, table in ready.distances(vectors)])
        from_home = vectors - old_centres[state.packed.facts["home"][rows]]
        is_nearer = to_new < np.vecdot(from_home, from_home)
        homes = partitions.by_distance.homes_of(vectors[is_nearer])
        packing.pack(vectors[is_nearer], homes, partitions.centres, moved.packed, rows[is_nearer])
    return moved


def _calibrated(state: PartitionedState) -> PartitionedState:
    own_rows = np.random.default_rng(1).choice(state.rows(), calibration.N_QUERIES, replace=False)
    queries = state.padded_at(own_rows)
    others = state.minus(own_rows)

    def search(n_queries: int, k: int, effort: Effort) -> Floats:
        return others.probe(queries[:n_queries], k, effort, state.thread_limit)[1]

    return replace(state, calibration=calibration.calibrated(state.n_rows, search))
