"""The formulas of `metrics` in compiled loops. NumPy's calls would double the time of one query."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinhash._util.jit import compiled, inlined, reordered
from kinhash.index.arrays import Floats
from kinhash.index.vectors import metrics
from kinhash.index.vectors.metrics import Metric

_divisor = inlined(metrics.divisor)
_score = inlined(metrics.score)


def prepared(vectors: NDArray[Any], width: int, metric: Metric, name: str) -> Floats:
    """As `metrics.prepared`, and padded with zeros to `width`."""
    rows = np.zeros((len(vectors), width), np.float32)
    longest = _prepare(vectors.astype(np.float64, order="C"), metric == "cosine", rows)
    metrics.check_length(longest, metric, name)
    return rows


@reordered
def _prepare(doubles: NDArray[np.float64], is_cosine: bool, rows: Floats) -> float:
    """Fill in `rows`, and return the greatest length, or else NaN."""
    longest = 0.0
    for i in range(len(doubles)):
        square = 0.0
        for j in range(doubles.shape[1]):
            square += doubles[i, j] * doubles[i, j]
        length = np.sqrt(square)
        longest = np.maximum(longest, length)
        scale = 1 / _divisor(length) if is_cosine else 1.0
        for j in range(doubles.shape[1]):
            rows[i, j] = doubles[i, j] * scale
    return longest


@compiled
def turn_into_scores(closeness: Floats, queries: Floats, is_cosine: bool, is_dot: bool) -> None:
    """As `metrics.as_scores`, in place."""
    for q in range(len(queries)):
        has_length = False
        for j in range(queries.shape[1]):
            has_length |= queries[q, j] != 0
        for i in range(closeness.shape[1]):
            closeness[q, i] = _score(closeness[q, i], has_length, is_cosine, is_dot)
