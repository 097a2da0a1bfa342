"""Choosing the centres of partitions, by k-means on a sample, and the partitions of each row."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from kinhash._util.jit import compiled
from kinhash.index import parallel
from kinhash.index.arrays import Floats, Integers, divide_up
from kinhash.index.control import Control
from kinhash.index.simd import lowest_place
from kinhash.index.vectors import tiles

SAMPLE_A_CENTRE = 64
_ROUNDS = 6
_COST_OF_ALIGNMENT = 2
_MOST_COST = 3  # of a second centre, in squared distances to the first
_DISTANCES_AT_ONCE = 1 << 17


class Centres:
    """Padded vectors (n_centres, width), ready to be compared with others by distance."""

    def __init__(self, vectors: Floats) -> None:
        self.vectors = vectors
        self.tiles = tiles.tiled(vectors, np.median(vectors, axis=0), False)

    def distances(self, rows: Floats) -> Iterator[tuple[slice, Floats]]:
        """Squared distances, for as many rows at a time as leaves them in the cache.

        Spare columns are infinite.
        """
        n_at_once = 4 * divide_up(_DISTANCES_AT_ONCE, 4 * len(self.vectors))
        for first in range(0, len(rows), n_at_once):
            some = slice(first, first + n_at_once)
            yield some, tiles.costs(rows[some], self.tiles, self.vectors)

    def homes_of(self, rows: Floats) -> Integers:
        """For each padded row, its nearest centre and a second: (n, 2).

        A query misses a row when it lies along the row's residual, so the second centre is a near
        one whose residual points another way (SOAR: Sun et al., 2023). If none serves, it is the
        first.
        """
        homes = np.empty((len(rows), 2), np.int64)
        for some, distances in self.distances(rows):
            _choose(distances, self._between, homes[some])
        return homes

    @cached_property
    def _between(self) -> Floats:
        return tiles.costs(self.vectors, self.tiles, self.vectors)

    @property
    def nbytes(self) -> int:
        """Of what it has worked out so far."""
        return sum(part.nbytes for part in list(vars(self).values())) - self.vectors.nbytes


@compiled
def _choose(distances: Floats, between: Floats, homes: Integers) -> None:
    n_centres = len(between)
    for i in range(len(distances)):
        costs = distances[i]
        home = lowest_place(costs)
        square = costs[home]
        weight = np.float32(_COST_OF_ALIGNMENT / 4 / max(square, 1e-30))
        for centre in range(n_centres):
            twice_the_product = square + costs[centre] - between[home, centre]  # of the residuals
            costs[centre] += weight * twice_the_product * twice_the_product
        costs[home] = np.inf
        second = lowest_place(costs)
        homes[i, 0] = home
        homes[i, 1] = second if costs[second] < _MOST_COST * square else home


def centres_for(sample: Floats, count: int, thread_limit: int | None) -> Floats:
    """At most `count` centres, none without a member, for a shuffled sample (n, width)."""
    random = np.random.default_rng(0)
    centres = sample[:count]
    for _ in range(_ROUNDS):
        homes = _nearest_centres(sample, centres, thread_limit)
        means = _means(sample, homes, len(centres))
        # Rows drawn at random start anew the centres that lost every member, mostly in large cells.
        centres = np.vstack([means, sample[random.choice(len(sample), count - len(means))]])
    return means


def _nearest_centres(sample: Floats, centres: Floats, thread_limit: int | None) -> Integers:
    ready = Centres(centres)
    homes = np.empty(len(sample), np.int64)

    def assign(run: slice, _: Control) -> None:
        for some, distances in ready.distances(sample[run]):
            homes[run][some] = distances.argmin(axis=1)

    parallel.in_runs(assign, len(sample), centres.size, thread_limit)
    return homes


@compiled
def _means(sample: Floats, homes: Integers, count: int) -> Floats:
    """The mean of each cell that has members."""
    sums = np.zeros((count, sample.shape[1]))
    sizes = np.zeros(count)
    for i, home in enumerate(homes):
        sizes[home] += 1
        for j in range(sample.shape[1]):
            sums[home, j] += sample[i, j]
    means = np.empty(sums.shape, np.float32)
    n_used = 0
    for home in range(count):
        if sizes[home]:
            for j in range(sample.shape[1]):
                means[n_used, j] = sums[home, j] / sizes[home]
            n_used += 1
    return means[:n_used]
