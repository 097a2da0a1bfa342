"""Which partitions each query visits, and in what order.

A query visits its nearest partitions until it has k results. How far it then goes depends on
what it has found, so a query that is unlike the stored rows goes farther by itself. It goes part of
the way, which raises the bar, and then the rest, as often as that moves the goal. In each of these
stages a batch goes partition by partition, so that codes are read from memory once. No query
affects another, so each gets the same results in any batch.

By distance, the goal is m + reach · s · r. Here m is the mean squared distance to the centres of
the results so far, r is the squared distance of the k-th, and s, from 0 to 1, is how well the
centres' distances tell them apart. By dot product, a partition is visited if its longest residual
would beat the k-th result at a cosine of `reach`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash._util.jit import compiled, inlined, signed
from kinhash.index import heaps
from kinhash.index.arrays import LANES, Floats, Integers, RowNumbers
from kinhash.index.control import STOPPED, Control
from kinhash.index.heaps import Best
from kinhash.index.prefetching import prefetch_item, prefetch_whole
from kinhash.index.simd import bits_above, lowest_place, mean_of_lowest
from kinhash.index.sums import lowest_bit
from kinhash.index.vectors import shortlists, tiles, turning, visiting
from kinhash.index.vectors.layout import length_of
from kinhash.index.vectors.shortlists import Asked, Stored
from kinhash.index.vectors.tiles import Tiles
from kinhash.index.vectors.visiting import Scratch
from kinhash.index.weighted_sums import has_run_dry, stream_blocks

Visits = NDArray[np.uint32]  # each is query << 16 | partition

_SHARES_OF_THE_WAY = (0.3, 1.0, 1.0)
_SCORED_A_STAGE = 16
_LEAST_DOUBT_OF_AN_EQUAL = 1.5  # in its nearest partition, a query must find itself
_WHOLE_REACH = 2.0  # by dot product, 1 would miss nothing if keys were exact
_VISITED = np.float32(np.inf)
_FARTHEST = np.finfo(np.float32).max


class Effort(NamedTuple):
    reach: float  # how far to go
    doubt: float  # how many errors of an estimate to allow for


class Map(NamedTuple):
    """What places a query among the partitions."""

    centre_tiles: Tiles
    radii: Floats  # (n_centres,): the longest residuals
    signs: Floats


class _Plan(NamedTuple):
    """How far a batch has come. The first two are (n_queries, n_centres or more)."""

    keys: Floats  # less is nearer
    unvisited_keys: Floats
    nearest_keys: Floats  # this and the rest are (n_queries,)
    goal_bases: Floats  # the farthest key to visit is base - slope * bar
    goal_slopes: Floats
    stages: Integers  # how many shares of the way have been planned
    movers: Integers  # the queries that have visits in this stage, and then spare room


@compiled
def nearest(
    stored: Stored, places: Map, queries: Floats, k: int, effort: Effort, control: Control
) -> Best:
    """The k best rows for each padded query, the best first."""
    n_centres = len(stored.centres)
    turned = turning.turned(queries, places.centre_tiles.origin, places.signs)
    plan = _new_plan(stored, places, queries, effort)
    asked = shortlists.new_batch(queries, k)
    scratch = visiting.new_scratch(turned.shape[1])
    wanted = np.empty(len(queries) * n_centres + 1, np.uint32)
    is_over = False
    while not is_over:
        n_visits, n_movers = _plan_stage(stored, plan, asked.best, wanted)
        is_over = n_visits == 0 or control[STOPPED] != 0
        visits = _by_partition(wanted[:n_visits], n_centres)
        _visit_all(stored, asked, turned, plan, effort, visits, scratch, control)
        shortlists.settle(stored, asked, plan.movers[:n_movers], signed(_SCORED_A_STAGE))
    shortlists.settle(stored, asked, np.arange(len(queries)), signed(shortlists.ROOM))
    strays = stored.recent_rows[stored.first_recent[n_centres] :]
    for q in range(len(queries) if len(strays) else 0):
        shortlists.score_rows(stored, asked, q, strays)
    heaps.sort(asked.best)
    return asked.best


@compiled
def _new_plan(stored: Stored, places: Map, queries: Floats, effort: Effort) -> _Plan:
    """A key is a squared distance, or else the dot product that a row might reach, negated."""
    keys = tiles.costs(queries, places.centre_tiles, stored.centres)
    numbers = np.zeros((3, len(queries)), np.float32)
    counts = np.zeros((2, len(queries)), np.int64)
    plan = _Plan(
        keys,
        np.empty_like(keys),
        numbers[0],
        numbers[1],
        numbers[2],
        counts[0],
        counts[1],
    )
    _start(plan, stored.is_dot, places.radii, queries, effort.reach)
    return plan


@inlined
def _start(plan: _Plan, is_dot: bool, radii: Floats, queries: Floats, reach: float) -> None:
    for q in range(len(queries)):
        keys = plan.keys[q]
        if is_dot:
            bonus = min(reach, _WHOLE_REACH) * length_of(queries[q])
            for partition in range(len(radii)):
                keys[partition] -= bonus * radii[partition]
        for partition in range(len(keys)):
            plan.unvisited_keys[q, partition] = keys[partition]
        nearest_key = keys[lowest_place(keys)]
        plan.nearest_keys[q] = nearest_key
        plan.goal_slopes[q] = 1 if is_dot else reach * _separation(keys, nearest_key)


@inlined
def _separation(keys: Floats, nearest_key: float) -> Any:
    """From how much farther than the nearest centre the next few dozen are."""
    farther = mean_of_lowest(keys) - nearest_key
    return np.sqrt(max(farther / nearest_key, 1e-12)) if farther < nearest_key else 1.0


@inlined
def _goal(plan: _Plan, q: int, bar: float) -> Any:
    """The farthest key that query q must visit, while its k-th best has a closeness of `bar`."""
    return plan.goal_bases[q] - plan.goal_slopes[q] * bar


@inlined
def _plan_stage(stored: Stored, plan: _Plan, best: Best, wanted: Visits) -> tuple[int, int]:
    """List each query's next visits. Count them, and the queries that have any."""
    count = 0
    n_movers = 0
    for q in range(len(plan.keys)):
        next_rows = best.rows[min(q + 1, len(plan.keys) - 1)]
        for i in range(len(next_rows)):
            prefetch_item(stored.packed.facts, next_rows[i])
        keys = plan.unvisited_keys[q]
        bar = best.scores[q, 0]
        first = count
        if bar == -np.inf:
            partition = lowest_place(keys)
            wanted[count] = q << 16 | partition
            count += 1 if keys[partition] < _VISITED else 0
        while bar > -np.inf and count == first and plan.stages[q] < len(_SHARES_OF_THE_WAY):
            if not stored.is_dot:
                plan.goal_bases[q] = _mean_key(stored, plan.keys[q], best.rows[q])
            way = _goal(plan, q, bar) - plan.nearest_keys[q]
            limit = np.float32(plan.nearest_keys[q] + _SHARES_OF_THE_WAY[plan.stages[q]] * way)
            plan.stages[q] += 1
            for start in range(0, len(keys), 64):
                near = ~bits_above(keys, start, min(limit, _FARTHEST))
                while near:
                    wanted[count] = q << 16 | start + lowest_bit(near)
                    near &= near - np.uint64(1)
                    count += 1
        if count > first:
            plan.movers[n_movers] = q
            n_movers += 1
    return count, n_movers


@inlined
def _mean_key(stored: Stored, keys: Floats, rows: RowNumbers) -> float:
    total = 0.0
    for i in range(len(rows)):
        facts = stored.packed.facts[rows[i]]
        total += min(keys[facts.home], keys[facts.second])
    return total / len(rows)


@compiled
def _by_partition(visits: Visits, n_centres: int) -> Visits:
    """A counting sort."""
    places = np.zeros(n_centres + 1, np.int64)
    for visit in visits:
        places[(visit & 0xFFFF) + 1] += 1
    for partition in range(n_centres):
        places[partition + 1] += places[partition]
    ordered = np.empty_like(visits)
    for visit in visits:
        ordered[places[visit & 0xFFFF]] = visit
        places[visit & 0xFFFF] += 1
    return ordered


@inlined
def _visit_all(
    stored: Stored,
    asked: Asked,
    turned: Floats,
    plan: _Plan,
    effort: Effort,
    visits: Visits,
    scratch: Scratch,
    control: Control,
) -> None:
    layout = stored.layout
    bars = asked.best.scores[:, 0]
    streamed = 0  # the first visit to the partition that is being prefetched
    _stream(stored, scratch, visits, streamed)
    for i in range(len(visits)):
        if control[STOPPED]:
            return
        q = signed(visits[i] >> 16)
        partition = signed(visits[i] & 0xFFFF)
        plan.unvisited_keys[q, partition] = _VISITED
        recent = slice(stored.first_recent[partition], stored.first_recent[partition + 1])
        if recent.start < recent.stop:
            shortlists.score_rows(stored, asked, q, stored.recent_rows[recent])

        doubt_of_an_equal = effort.doubt
        if plan.keys[q, partition] <= plan.nearest_keys[q]:
            doubt_of_an_equal = max(effort.doubt, _LEAST_DOUBT_OF_AN_EQUAL)
        visit = visiting.begin(
            stored, turned, scratch, q, partition, effort.doubt, doubt_of_an_equal
        )
        prefetch_whole(turned, signed(visits[min(i + 1, len(visits) - 1)] >> 16))
        n_left = layout.sizes[partition]
        for block in range(layout.first_blocks[partition], layout.first_blocks[partition + 1]):
            while streamed <= i and (
                has_run_dry(scratch.stream) or visits[streamed] & 0xFFFF < partition
            ):
                streamed = _next_partition(visits, streamed)
                _stream(stored, scratch, visits, streamed)
            visiting.set_thresholds(stored, scratch, visit, block, bars[q])
            if visiting.add_up(stored, scratch, visit, block, min(n_left, LANES)):
                if bars[q] == -np.inf:
                    visiting.score_seeds(stored, asked, scratch, visit, block)
                visiting.list_hits(stored, asked, scratch, visit, block)
            n_left -= LANES


@inlined
def _next_partition(visits: Visits, i: int) -> int:
    """The first visit after the i-th that is to another partition, or else their number."""
    partition = visits[i] & 0xFFFF
    while i < len(visits) and visits[i] & 0xFFFF == partition:
        i += 1
    return i


@inlined
def _stream(stored: Stored, scratch: Scratch, visits: Visits, i: int) -> None:
    """Start to prefetch the partition of the i-th visit, if there is one."""
    if i < len(visits):
        partition = signed(visits[i] & 0xFFFF)
        first = stored.layout.first_blocks[partition]
        stop = stored.layout.first_blocks[partition + 1]
        stream_blocks(scratch.stream, stored.layout.blocks, first, stop)
        for block in range(first, stop):
            prefetch_whole(stored.layout.lengths, block)
