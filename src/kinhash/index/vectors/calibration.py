"""How much effort a recall takes, measured by searching an index for some of its own rows.

Recall is measured for the best 1, 10 and 100, at each rung of a ladder of rising efforts. An effort
between two rungs is interpolated.
"""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from math import log10
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from kinhash.index.arrays import Floats
from kinhash.index.vectors.probing import Effort

N_QUERIES = 1000
DEPTHS = (1, 10, 100)
_QUERIES_AT_THE_DEEPEST = N_QUERIES // 4

N_RUNGS = 20
RUNG = np.dtype([("nines", float), ("reach", float), ("doubt", float)])
_FIRST_REACH = 0.05
_REACH_A_RUNG = 1.5
_NINES_A_RUNG = 1.4  # about how they grow
_WIDEST_GAP = 0.4  # in nines
_ENOUGH_NINES = 2.1  # a recall above the last rung's visits every partition
_UTMOST = Effort(reach=1e30, doubt=4.0)
_USUAL_LEAD = 0.9  # errors of an estimate, by which most results beat the bar
# Other queries may be a little harder than the index's own rows.
_SHARE_OF_MISSES_TO_USE = 0.9
# Less would be hardly faster, and would leave unusual queries far short of it.
_LEAST_RECALL = 0.85

# Given a number of queries, k and an effort: the closeness of the k best, (n_queries, k). The
# queries are stored rows, which are left out of the search.
Search = Callable[[int, int, Effort], Floats]


@dataclass(frozen=True, eq=False)
class Calibration:
    """`ladders` has a `RUNG` for each depth and rung. `n_rows` is how many the index had."""

    n_rows: int
    ladders: NDArray[np.void]
    _last: dict[tuple[float, int], Effort] = field(default_factory=dict)

    def effort(self, recall: float, k: int) -> Effort:
        """The most that k's depth, or any greater one, takes.

        Stored rows often have close kin, such as frames of one video, which other queries lack and
        filters remove. The greater depths show what it takes to look past them.
        """
        shallowest = bisect_right(DEPTHS, k) - 1
        question = (recall, shallowest)
        effort = self._last.get(question)
        if effort is None:  # working it out takes half as long as a search
            efforts = [_effort(recall, ladder) for ladder in self.ladders[shallowest:]]
            effort = Effort(*map(float, np.max(efforts, axis=0)))
            self._last.clear()
            self._last[question] = effort
        return effort


UNTRIED = Calibration(0, np.zeros((len(DEPTHS), N_RUNGS), RUNG))  # any recall takes the utmost


def calibrated(n_rows: int, search: Search) -> Calibration:
    """Finding the true results takes longer than the ladders, so two depths share theirs."""
    shallow, middling, deep = DEPTHS
    truth = search(N_QUERIES, middling, _UTMOST)
    deep_truth = search(_QUERIES_AT_THE_DEEPEST, deep, _UTMOST)
    ladders = [_ladder(search, one) for one in (truth[:, :shallow], truth, deep_truth)]
    return Calibration(n_rows, np.array(ladders))


def _ladder(search: Search, truth: Floats) -> NDArray[np.void]:
    """Climb until the recall is high enough, and then halve the widest gaps between rungs."""
    n_queries, k = truth.shape
    true_bars = truth[:, -1:]

    def rung(effort: Effort) -> tuple[float, float, float]:
        recalls = (search(n_queries, k, effort) >= true_bars).mean(axis=1)
        one_miss = 1 / truth.size  # a sample may show none
        error = recalls.std() / np.sqrt(n_queries) + one_miss
        return _nines(min(1 - recalls.mean() + error, 1)), *effort

    rungs = [rung(Effort(reach=0.0, doubt=0.0))]
    while len(rungs) < N_RUNGS and rungs[-1][0] < _ENOUGH_NINES:
        nines, reach, doubt = rungs[-1]
        reach = max(_REACH_A_RUNG * reach, _FIRST_REACH)
        rungs.append(rung(Effort(reach, max(doubt, _doubt(10 ** -(_NINES_A_RUNG * nines))))))
    while len(rungs) < N_RUNGS:
        gaps = np.diff([min(nines, _ENOUGH_NINES) for nines, _, _ in rungs])
        if gaps.max(initial=0) <= _WIDEST_GAP:
            break
        below = int(gaps.argmax())
        _, reach, doubt = np.mean(rungs[below : below + 2], axis=0)
        rungs.insert(below + 1, rung(Effort(reach, doubt)))
    ladder = np.array(rungs + rungs[-1:] * (N_RUNGS - len(rungs)), RUNG)
    ladder["nines"] = np.maximum.accumulate(ladder["nines"])
    return ladder


def _effort(recall: float, ladder: NDArray[np.void]) -> Effort:
    misses = _SHARE_OF_MISSES_TO_USE * (1 - max(recall, _LEAST_RECALL))
    above = int(np.searchsorted(ladder["nines"], _nines(misses)))
    if above == N_RUNGS:
        return _UTMOST
    rungs = ladder[max(above - 1, 0) : above + 1]
    reach = np.interp(_nines(misses), rungs["nines"], rungs["reach"])
    doubt = np.interp(_nines(misses), rungs["nines"], rungs["doubt"])
    # A sample of queries that are all alike can be lucky in its estimates.
    return Effort(float(reach), max(float(doubt), _doubt(2 * misses)))


def _doubt(misses: float) -> float:
    """At which estimates lose a small part of that share of the results."""
    return max(-NormalDist().inv_cdf(min(misses, 0.5)) - _USUAL_LEAD, 0.0)


def _nines(misses: float) -> float:
    """2 for a hundredth. Effort is nearly linear in this."""
    return -log10(misses)
