"""Ranking stored bits by a real-valued query: the sum of its values, negated where a bit is 0.

The adders score every code by a rounded query. That is wrong by at most the sum of what was rounded
away, so only codes that come within that of the k-th best are scored exactly.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash._util.jit import compiled, inlined
from kinhash.index import bit_planes, heaps, parallel
from kinhash.index.adders import PLANES_A_ROUND
from kinhash.index.arrays import LANES, Blocks, Floats, Integers, Planes, RowMask, RowNumbers
from kinhash.index.bit_planes import PLANE_BYTES, PLANE_WORDS
from kinhash.index.control import STOPPED, Control
from kinhash.index.heaps import Best
from kinhash.index.simd import signed_sum
from kinhash.index.state import State
from kinhash.index.sums import lowest_bit
from kinhash.index.weighted_sums import (
    MOST_DIGITS,
    as_threshold,
    close_list,
    digits_for,
    stream_blocks,
    weigh,
)

# What rounding may cost, in standard deviations of a score. Less takes more planes, and more lets
# more codes through. Short codes have few planes, so for them less is best.
_SLACK = 1.4
_SHORT_BITS = 256
_MOST_POWERS = 7
_FLOAT_ERROR = 1e-5  # of a sum, as a share of its terms' sizes
_TIMES_THE_HAMMING_SCAN = 3
_QUERIES_A_TASK = 128


class _Rounded(NamedTuple):
    """For each query, weights such that a score is at most `bases + 2 * steps * (weighted sum)`."""

    lists: NDArray[np.uint32]  # (n_queries, n_lists, room)
    n_rounds: Integers  # (n_queries, n_lists)
    n_lists: Integers  # this and the rest are (n_queries,)
    n_digits: Integers
    steps: NDArray[np.float64]
    bases: NDArray[np.float64]


def highest(
    state: State, queries: Floats, k: int, thread_limit: int | None
) -> tuple[RowNumbers, Floats]:
    """The rows and the scores, each (n_queries, k), of the best for `queries` (n_queries, n_bits).

    k must be from 1 to the number of live rows.
    """
    padded = np.zeros((len(queries), state.n_bits + -state.n_bits % 64), np.float32)
    padded[:, : state.n_bits] = queries
    by_plane = padded.reshape(-1, 8)[:, ::-1].reshape(padded.shape)  # a byte's lowest bit first

    def search(task: parallel.Task, control: Control) -> Best:
        some, start, stop = task
        values = by_plane[some]
        return _scan(state.blocks, state.n_bytes, state.alive, start, stop, values, k, control)

    work = _TIMES_THE_HAMMING_SCAN * len(queries) * state.n_rows * state.n_bytes
    n_threads = parallel.thread_count(work, thread_limit)
    tasks = parallel.split(0, state.n_rows, len(queries), n_threads, _QUERIES_A_TASK)
    results = parallel.run(search, tasks, n_threads, work)

    found_rows = []
    found_scores = []
    for group in parallel.by_queries(tasks, results):
        rows = np.hstack([best.rows for best in group])
        scores = np.hstack([best.scores for best in group])
        order = np.lexsort((rows, -scores))[:, :k]
        found_rows.append(np.take_along_axis(rows, order, axis=1))
        found_scores.append(np.take_along_axis(scores, order, axis=1))
    return np.vstack(found_rows), np.vstack(found_scores)


@compiled
def _rounded(queries: Floats, n_bits: int, blocks: Blocks) -> _Rounded:
    n_queries = len(queries)
    rounded = _Rounded(
        np.empty((n_queries, 2 * _MOST_POWERS, n_bits + PLANES_A_ROUND), np.uint32),
        np.empty((n_queries, 2 * _MOST_POWERS), np.int64),
        np.empty(n_queries, np.int64),
        np.empty(n_queries, np.int64),
        np.empty(n_queries),
        np.empty(n_queries),
    )
    for q in range(n_queries):
        _round(queries[q, :n_bits], blocks, rounded, q)
    return rounded


@compiled
def _round(values: Floats, blocks: Blocks, rounded: _Rounded, q: int) -> None:
    """Fill in query q's share of `rounded`."""
    total = 0.0
    squares = 0.0
    largest = 0.0
    for value in values:
        total += abs(value)
        squares += np.float64(value) ** 2
        largest = max(largest, abs(value))
    allowed = _SLACK * np.sqrt(squares * min(len(values) / _SHORT_BITS, 1))
    step = 4 * allowed / len(values)  # a value is wrong by a quarter of a step
    step = max(step, largest / 2 ** (_MOST_POWERS - 1), total / 2 ** (MOST_DIGITS - 2), 1e-300)
    n_powers = 1
    while 2**n_powers - 0.5 < largest / step:
        n_powers += 1

    weights = np.zeros(len(values), np.int64)
    for which in range(2 * n_powers):
        power = 1 << (n_powers - 1 - which // 2)
        sign = 1 if which % 2 else -1
        least = 2 / 3 * power * step if power > 1 else step / 2
        length = 0
        for bit in range(len(values)):
            is_taken = sign * (values[bit] - step * weights[bit]) > least
            rounded.lists[q, which, length] = PLANE_BYTES * bit  # either way, with no branch
            length += 1 if is_taken else 0
            weights[bit] += sign * power if is_taken else 0
        rounded.n_rounds[q, which] = close_list(rounded.lists[q], which, length, blocks)

    slack = _FLOAT_ERROR * total
    positive = 0
    negative = 0
    for bit in range(len(values)):
        slack += abs(values[bit] - step * weights[bit])
        positive += max(weights[bit], 0)
        negative += max(-weights[bit], 0)
    rounded.n_lists[q] = 2 * n_powers
    rounded.n_digits[q] = digits_for(max(positive, negative))
    rounded.steps[q] = step
    rounded.bases[q] = slack - step * (positive - negative)


@compiled
def _scan(
    blocks: Blocks,
    n_bytes: int,
    alive: RowMask,
    start: int,
    stop: int,
    queries: Floats,
    k: int,
    control: Control,
) -> Best:
    """Each query's best among the rows from `start`, a block's first, up to `stop`."""
    rounded = _rounded(queries, 8 * n_bytes, blocks)
    best = heaps.none_yet(len(queries), k)
    thresholds = np.empty(PLANE_WORDS, np.int64)
    stream = np.empty(2, np.int64)
    out = np.empty((MOST_DIGITS + 1, PLANE_WORDS), np.uint64)
    hits = np.empty((len(queries), PLANE_WORDS), np.uint64)
    rows = np.empty(LANES, np.int64)
    places = np.empty(LANES, np.int64)
    for block in range(start // LANES, (stop + LANES - 1) // LANES):
        if control[STOPPED]:
            break
        stream_blocks(stream, blocks, block + 1, block + 2)
        _find_hits(blocks, block, stream, alive, rounded, best, thresholds, out, hits)
        n_rows = _rows_hit(hits, block, stop, rows, places)
        if n_rows:  # the codes are read once for all queries
            codes = bit_planes.read(blocks, n_bytes, rows[:n_rows])
            _score_hits(hits, block, stop, codes, places, queries, best)
    return best


@inlined
def _find_hits(
    blocks: Blocks,
    block: int,
    stream: Integers,
    alive: RowMask,
    rounded: _Rounded,
    best: Best,
    thresholds: Integers,
    out: Planes,
    hits: Planes,
) -> None:
    """Mark, for each query, the live lanes that may be among its best."""
    for q in range(len(hits)):
        n_digits = rounded.n_digits[q]
        least_sum = (best.scores[q, 0] - rounded.bases[q]) / (2 * rounded.steps[q])
        threshold = as_threshold(least_sum, n_digits)
        for word in range(PLANE_WORDS):
            thresholds[word] = threshold
        n_rounds = rounded.n_rounds[q, : rounded.n_lists[q]]
        lists = rounded.lists[q]
        weigh(blocks, block, stream, LANES, lists, n_rounds, thresholds, out[: n_digits + 1])
        for word in range(PLANE_WORDS):
            hits[q, word] = out[0, word] & alive[PLANE_WORDS * block + word]


@inlined
def _rows_hit(hits: Planes, block: int, stop: int, rows: RowNumbers, places: Integers) -> int:
    """List the rows that any query hit, note each lane's place in the list, and count them."""
    count = 0
    for word in range(PLANE_WORDS):
        lanes = np.uint64(0)
        for q in range(len(hits)):
            lanes |= hits[q, word]
        while lanes:
            lane = 64 * word + lowest_bit(lanes)
            lanes &= lanes - np.uint64(1)
            if LANES * block + lane < stop:
                rows[count] = LANES * block + lane
                places[lane] = count
                count += 1
    return count


@inlined
def _score_hits(
    hits: Planes,
    block: int,
    stop: int,
    codes: NDArray[np.uint64],
    places: Integers,
    queries: Floats,
    best: Best,
) -> None:
    for q in range(len(hits)):
        for word in range(PLANE_WORDS):
            lanes = hits[q, word]
            while lanes:
                lane = 64 * word + lowest_bit(lanes)
                lanes &= lanes - np.uint64(1)
                row = LANES * block + lane
                if row < stop:
                    heaps.offer(best, q, signed_sum(queries[q], codes[places[lane]]), row)
