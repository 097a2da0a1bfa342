"""Visiting a partition: the adders find the rows that may be among a query's best.

A row goes on the shortlist if its estimate, plus `doubt` times the error, would beat the bar.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash._util.jit import compiled, inlined, signed
from kinhash.index.adders import PLANES_A_ROUND
from kinhash.index.arrays import LANES, Floats, Integers, Planes
from kinhash.index.bit_planes import PLANE_WORDS
from kinhash.index.sums import highest_lane, lowest_bit, reaching, sum_of
from kinhash.index.vectors import shortlists
from kinhash.index.vectors.layout import LONGEST, SHORTEST, length_of
from kinhash.index.vectors.rounding import ERROR, N_LISTS, SUM_A_BIT, round_query
from kinhash.index.vectors.shortlists import Asked, Stored
from kinhash.index.weighted_sums import MOST_DIGITS, as_threshold, digits_for, weigh

_SEEDS = 2 * PLANE_WORDS
_TINY = np.float32(1e-36)
_UNBEATABLE = np.inf


class Visit(NamedTuple):
    """One query in one partition, once it is rounded."""

    q: int
    base: float  # the query's closeness to the centre
    length: float  # of what was rounded
    least_sum: float  # that a row needs, at a cosine of 0
    sum_a_cosine: float  # how much more it needs, at a cosine of 1
    n_digits: int


class Scratch(NamedTuple):
    residual: Floats
    lists: NDArray[np.uint32]
    n_rounds: Integers
    thresholds: Integers
    out: Planes
    stream: Integers
    this_query: Integers  # (1,)


@compiled
def new_scratch(n_bits: int) -> Scratch:
    return Scratch(
        np.empty(n_bits, np.float32),
        np.empty((N_LISTS, n_bits + PLANES_A_ROUND), np.uint32),
        np.empty(N_LISTS, np.int64),
        np.empty(PLANE_WORDS, np.int64),
        np.empty((MOST_DIGITS + 1, PLANE_WORDS), np.uint64),
        np.zeros(2, np.int64),
        np.empty(1, np.int64),
    )


@inlined
def begin(
    stored: Stored,
    turned: Floats,
    scratch: Scratch,
    q: int,
    partition: int,
    doubt: float,
    doubt_of_an_equal: float,
) -> Visit:
    """Round query q for a partition. The doubts are for a cosine of 0, and of 1."""
    scratch.this_query[0] = q
    query = turned[q]
    centre = stored.turned_centres[partition]
    residual = scratch.residual
    base: Any = np.float32(0)
    if stored.is_dot:
        for j in range(len(residual)):
            residual[j] = query[j]
            base += query[j] * centre[j]
    else:
        for j in range(len(residual)):
            residual[j] = query[j] - centre[j]
            base -= residual[j] * residual[j]
    length = length_of(residual) if stored.is_dot else np.sqrt(-base)

    blocks = stored.layout.blocks
    positive, negative = round_query(residual, length, blocks, scratch.lists, scratch.n_rounds)
    sum_an_error = ERROR * SUM_A_BIT * np.sqrt(len(residual)) / 2
    least_sum = (positive - negative) / 2 - doubt * sum_an_error
    sum_a_cosine = SUM_A_BIT * len(residual) / 2 - (doubt_of_an_equal - doubt) * sum_an_error
    return Visit(q, base, length, least_sum, sum_a_cosine, digits_for(max(positive, negative)))


@inlined
def set_thresholds(stored: Stored, scratch: Scratch, visit: Visit, block: int, bar: float) -> None:
    """For each word, the sum that a row needs if it is to come closer than `bar`.

    With r its residual's length, a row's closeness is base + length · r · cosine for a dot product,
    and base + 2 · length · r · cosine - r² for a distance. Each word is given the r in its range
    that needs the least cosine.
    """
    curve = np.float32(0 if stored.is_dot else 0.5)
    gap = np.float32(bar - visit.base) * (np.float32(1) - curve)
    easiest = np.sqrt(gap / curve) if gap > 0 else np.float32(0)
    lengths = stored.layout.lengths
    for word in range(PLANE_WORDS):
        r = min(max(easiest, lengths[block, SHORTEST, word]), lengths[block, LONGEST, word])
        cosine = (gap + curve * r * r) / max(np.float32(visit.length) * r, _TINY)
        least_sum = np.float32(visit.least_sum) + np.float32(visit.sum_a_cosine) * cosine
        scratch.thresholds[word] = as_threshold(least_sum, visit.n_digits)


@inlined
def add_up(stored: Stored, scratch: Scratch, visit: Visit, block: int, n_lanes: int) -> bool:
    """Whether any of a block's first lanes reaches its threshold."""
    out = scratch.out[: visit.n_digits + 1]
    blocks = stored.layout.blocks
    lists = scratch.lists
    thresholds = scratch.thresholds
    if not weigh(blocks, block, scratch.stream, n_lanes, lists, scratch.n_rounds, thresholds, out):
        return False
    for word in range(n_lanes // 64, PLANE_WORDS):
        n_used = max(n_lanes - 64 * word, 0)
        out[0, word] &= (np.uint64(1) << np.uint64(n_used)) - np.uint64(1)
    return True


@inlined
def score_seeds(stored: Stored, asked: Asked, scratch: Scratch, visit: Visit, block: int) -> None:
    """Give a query its first bar, from the best hits of each word in turn. Drop hits below it."""
    out = scratch.out[: visit.n_digits + 1]
    is_any_left = True
    while is_any_left and asked.best.scores[visit.q, 0] == -np.inf:
        for turn in range(_SEEDS):
            word = turn % PLANE_WORDS
            if out[0, word]:
                lane = highest_lane(out, word)
                out[0, word] ^= np.uint64(1) << np.uint64(lane)
                shortlists.append(asked, visit.q, LANES * block + 64 * word + lane, _UNBEATABLE)
        is_any_left = asked.counts[visit.q] > 0
        shortlists.settle(stored, asked, scratch.this_query, signed(_SEEDS))
    set_thresholds(stored, scratch, visit, block, asked.best.scores[visit.q, 0])
    for word in range(PLANE_WORDS):
        out[0, word] &= reaching(out, word, scratch.thresholds[word])


@inlined
def list_hits(stored: Stored, asked: Asked, scratch: Scratch, visit: Visit, block: int) -> None:
    """Put the hits on the shortlist, by the formulas of `set_thresholds`."""
    out = scratch.out[: visit.n_digits + 1]
    sum_at_zero = np.float32(visit.least_sum + (1 << (visit.n_digits - 1)))
    length_a_sum = np.float32(visit.length / visit.sum_a_cosine)
    words = 0
    for word in range(PLANE_WORDS):
        words |= (1 if out[0, word] else 0) << word
    while words:
        word = lowest_bit(words)
        words &= words - 1
        if asked.counts[visit.q] > shortlists.ROOM - 64:
            shortlists.settle(stored, asked, scratch.this_query, signed(64))
        shortest = stored.layout.lengths[block, SHORTEST, word]
        longest = stored.layout.lengths[block, LONGEST, word]
        lanes = out[0, word]
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - np.uint64(1)
            along = length_a_sum * (np.float32(sum_of(out, word, lane)) - sum_at_zero)
            if stored.is_dot:
                gain = max(along * shortest, along * longest)
            else:
                r = min(max(along, shortest), longest)
                gain = (along + along - r) * r
            shortlists.append(asked, visit.q, LANES * block + 64 * word + lane, visit.base + gain)
