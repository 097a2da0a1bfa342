"""The best of all live rows of a partitioned index: for narrow filters, and for a recall of 1."""

import numpy as np

from kinhash._util.jit import compiled, inlined
from kinhash.index import heaps
from kinhash.index.arrays import Floats, RowNumbers
from kinhash.index.control import STOPPED, Control
from kinhash.index.heaps import Best
from kinhash.index.simd import lowest_place
from kinhash.index.vectors import packing, tiles
from kinhash.index.vectors.packing import Packed

_ROWS_AT_ONCE = 1024
_QUERIES_AT_ONCE = 32
_ROWS_AHEAD = 8
_QUERIES_WORTH_UNPACKING = 12


@compiled
def nearest(
    packed: Packed,
    centres: Floats,
    origin: Floats,
    is_dot: bool,
    rows: RowNumbers,
    queries: Floats,
    k: int,
    control: Control,
) -> Best:
    """The k best of `rows` for each padded query, the best first."""
    best = heaps.none_yet(len(queries), k)
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        if control[STOPPED]:
            break
        some = rows[first : first + _ROWS_AT_ONCE]
        if len(queries) < _QUERIES_WORTH_UNPACKING:
            _offer_all(packed, centres, is_dot, some, queries, best)
            continue
        row_tiles = tiles.tiled(packing.unpacked(packed, centres, some), origin, is_dot)
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            group = slice(start, start + _QUERIES_AT_ONCE)
            table = tiles.least_costs(queries[group], row_tiles)
            its_best = Best(best.scores[group], best.rows[group])
            _offer_hopeful(packed, centres, is_dot, some, queries[group], its_best, table)
    heaps.sort(best)
    return best


@inlined
def _offer_all(
    packed: Packed, centres: Floats, is_dot: bool, rows: RowNumbers, queries: Floats, best: Best
) -> None:
    for i in range(len(rows)):
        packing.prefetch_row(packed, rows[min(i + _ROWS_AHEAD, len(rows) - 1)])
        for q in range(len(queries)):
            closeness = packing.closeness(queries[q], packed, centres, rows[i], is_dot)
            heaps.offer(best, q, closeness, rows[i])


@inlined
def _offer_hopeful(
    packed: Packed,
    centres: Floats,
    is_dot: bool,
    rows: RowNumbers,
    queries: Floats,
    best: Best,
    least_costs: Floats,
) -> None:
    """Score rows in the order of their least costs, until none can be among the best."""
    for q in range(len(queries)):
        costs = least_costs[q]
        for _ in range(len(rows)):
            i = lowest_place(costs)
            if -costs[i] < best.scores[q, 0]:
                break
            costs[i] = np.inf
            closeness = packing.closeness(queries[q], packed, centres, rows[i], is_dot)
            heaps.offer(best, q, closeness, rows[i])
