"""The rows that wait to be scored in full, each with the most that its estimate allows.

Scoring a row means fetching it from memory, which costs more than estimating a hundred. So the most
promising are scored first, to raise the bar: the k-th best so far. By the end of a search, most of
the others can no longer reach it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash._util.jit import called, compiled, inlined, signed
from kinhash.index import heaps
from kinhash.index.arrays import Floats, Integers, RowMask, RowNumbers
from kinhash.index.heaps import Best
from kinhash.index.prefetching import prefetch_item
from kinhash.index.simd import WIDTH, count_below
from kinhash.index.vectors import packing
from kinhash.index.vectors.layout import Layout
from kinhash.index.vectors.packing import Packed

ROOM = 256

_TURN = np.dtype([("q", "i4"), ("cost", "f4"), ("place", "i8")])  # a lane, and later its row
_NOBODY = -1
_LANES_AHEAD = 24
_ROWS_AHEAD = 8


class Stored(NamedTuple):
    """All that a search reads of an index."""

    is_dot: bool
    alive: RowMask
    packed: Packed
    centres: Floats  # (n_centres, width)
    turned_centres: Floats  # (n_centres, n_bits)
    layout: Layout
    recent_rows: RowNumbers  # those that came after the layout, by partition, and then strays
    first_recent: Integers  # (n_centres + 2,)


class Asked(NamedTuple):
    """A batch of queries, and what they have found."""

    queries: Floats  # (n_queries, width)
    best: Best
    counts: Integers  # (n_queries,): how many rows wait
    costs: Floats  # (n_queries, ROOM): the greatest closeness of each, negated
    lanes: NDArray[np.uint32]  # (n_queries, ROOM): where each is in the layout
    queue: NDArray[np.void]  # a `_TURN` for each row that is about to be scored
    ranks: Integers  # (ROOM,): of one query's rows


@compiled
def new_batch(queries: Floats, k: int) -> Asked:
    return Asked(
        queries,
        heaps.none_yet(len(queries), k),
        np.zeros(len(queries), np.int64),
        np.empty((len(queries), ROOM), np.float32),
        np.empty((len(queries), ROOM), np.uint32),
        np.empty(2 * ROOM, _TURN),
        np.empty(ROOM, np.int64),
    )


@inlined
def append(asked: Asked, q: int, lane: int, most: float) -> None:
    """There must be room."""
    count = asked.counts[q]
    asked.costs[q, count] = -most
    asked.lanes[q, count] = lane
    asked.counts[q] = count + 1


@called
def settle(stored: Stored, asked: Asked, chosen: Integers, most: int) -> None:
    """For each chosen query, take up to `most` of the most promising rows off its list."""
    length = 0
    for i in range(len(chosen)):
        length = _queue_in_order(asked, chosen[i], most, length)
        if length > len(asked.queue) - ROOM or i == len(chosen) - 1:
            _score_queue(stored, asked, length)
            length = 0


@inlined
def _queue_in_order(asked: Asked, q: int, most: int, length: int) -> int:
    """Move query q's most promising rows to the end of the queue, and return its new length."""
    count = _drop_the_beaten(asked, q)
    costs = asked.costs[q, : (count + WIDTH - 1) // WIDTH * WIDTH]
    for spare in range(count, len(costs)):
        costs[spare] = np.inf
    n_queued = min(count, most)
    turns = asked.queue[length : length + n_queued]
    for rank in range(n_queued):
        turns[rank].q = _NOBODY

    for i in range(count):
        rank = count_below(costs, costs[i])
        while rank < n_queued and turns[rank].q != _NOBODY:  # a tie
            rank += 1
        asked.ranks[i] = rank
        if rank < n_queued:
            turns[rank].q = q
            turns[rank].cost = costs[i]
            turns[rank].place = asked.lanes[q, i]
    for i in range(count):
        costs[i] = np.inf if asked.ranks[i] < n_queued else costs[i]
    asked.counts[q] = _drop_the_beaten(asked, q) if count > n_queued else 0
    return length + n_queued


@inlined
def _drop_the_beaten(asked: Asked, q: int) -> int:
    highest_cost = -asked.best.scores[q, 0]
    n_kept = 0
    for i in range(asked.counts[q]):
        cost = asked.costs[q, i]
        asked.costs[q, np.uint64(n_kept)] = cost  # written either way, which needs no branch
        asked.lanes[q, np.uint64(n_kept)] = asked.lanes[q, i]
        n_kept += 1 if cost < highest_cost else 0
    asked.counts[q] = n_kept
    return n_kept


@inlined
def _score_queue(stored: Stored, asked: Asked, length: int) -> None:
    """Look up each lane's row, fetch it if it still has a hope, and score it a few turns later."""
    queue = asked.queue
    rows = stored.layout.rows
    n_fetched = 0
    n_scored = 0
    for i in range(-_LANES_AHEAD, length):
        if i + _LANES_AHEAD < length and _has_a_hope(asked, i + _LANES_AHEAD):
            prefetch_item(rows, queue[i + _LANES_AHEAD].place)
        if i >= 0 and _has_a_hope(asked, i):
            q = queue[i].q
            row = signed(rows[queue[i].place])
            if _is_new(stored, asked, q, row):
                packing.prefetch_row(stored.packed, row)
                queue[n_fetched].q = q
                queue[n_fetched].place = row
                n_fetched += 1
        n_due = n_fetched if i == length - 1 else n_fetched - _ROWS_AHEAD
        while n_scored < n_due:
            _score(stored, asked, queue[n_scored].q, queue[n_scored].place)
            n_scored += 1


@inlined
def _has_a_hope(asked: Asked, turn: int) -> bool:
    return bool(asked.queue[turn].cost < -asked.best.scores[asked.queue[turn].q, 0])


@called
def score_rows(stored: Stored, asked: Asked, q: int, rows: RowNumbers) -> None:
    """Offer query q rows that have no codes."""
    for i in range(len(rows)):
        if _is_alive(stored.alive, rows[i]):
            _score(stored, asked, q, rows[i])


@inlined
def _score(stored: Stored, asked: Asked, q: int, row: int) -> None:
    query = asked.queries[q]
    closeness = packing.closeness(query, stored.packed, stored.centres, row, stored.is_dot)
    if closeness >= asked.best.scores[q, 0] and not heaps.holds(asked.best, q, row):
        heaps.offer(asked.best, q, closeness, row)


@inlined
def _is_new(stored: Stored, asked: Asked, q: int, row: int) -> bool:
    """A row may come from both its partitions."""
    return _is_alive(stored.alive, row) and not heaps.holds(asked.best, q, row)


@inlined
def _is_alive(alive: RowMask, row: int) -> bool:
    return bool((alive[row >> 6] >> np.uint64(row & 63)) & np.uint64(1))
