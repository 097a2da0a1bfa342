"""The three metrics, as two kinds of closeness: a dot product, or a squared distance negated.

The cosine is that distance between unit vectors. A zero vector stays zero, and is charged 1 more,
which makes its cosine with anything 0.
"""

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinhash.index.arrays import Floats

Metric = Literal["cosine", "dot", "euclidean"]
METRICS: tuple[Metric, ...] = get_args(Metric)

MAX_FEATURES = 16_384
_LONGEST = 1e18  # its square fits a float32
_LONGEST_DIRECTION = 1e150  # and this one's a float64
_SHORTEST = 1e-150


def checked_metric(metric: Any) -> Metric:
    if metric not in METRICS:
        raise ValueError(f"metric must be cosine, dot or euclidean, not {metric!r}.")
    return METRICS[METRICS.index(metric)]


def checked_shape(vectors: ArrayLike, n_features: int, name: str) -> NDArray[Any]:
    """Return numbers of shape (n, n_features), without reading or copying an array."""
    array = np.asarray(vectors)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} must be real numbers, not {array.dtype}.")
    if array.ndim != 2 or array.shape[1] != n_features:
        raise ValueError(f"{name} must have shape (n, {n_features}), not {array.shape}.")
    return array


def prepared(vectors: NDArray[Any], metric: Metric, name: str) -> Floats:
    """Return new float32 rows, of unit length under the cosine. `name` is for the error."""
    doubles = vectors.astype(np.float64, order="C")
    with np.errstate(over="ignore", invalid="ignore"):
        lengths = np.sqrt(np.vecdot(doubles, doubles))
    check_length(lengths.max(initial=0), metric, name)
    if metric == "cosine":
        doubles /= divisor(lengths)[:, None]
    return doubles.astype(np.float32)


def check_length(length: float, metric: Metric, name: str) -> None:
    """Refuse the longest of some rows if it is too long, or NaN."""
    most = _LONGEST_DIRECTION if metric == "cosine" else _LONGEST
    if not length <= most:
        raise ValueError(f"{name} contain NaN or infinity, or a row longer than {most:g}.")


def divisor(length: Any) -> Any:
    """What brings a row to unit length, and leaves one of zeros as it is."""
    return np.maximum(length, _SHORTEST)


def charges(vectors: Floats, metric: Metric) -> Floats:
    """What to take from each prepared row's closeness."""
    if metric != "cosine":
        return np.zeros(len(vectors), np.float32)
    return np.where(vectors.any(axis=1), np.float32(0), np.float32(1))


def as_scores(closeness: Floats, queries: Floats, metric: Metric) -> Floats:
    """From closeness (n_queries, k) to the metric's own scale."""
    has_length = queries.any(axis=1, keepdims=True)
    return np.asarray(score(closeness, has_length, metric == "cosine", metric == "dot"))


def score(closeness: Any, has_length: Any, is_cosine: bool, is_dot: bool) -> Any:
    """For numbers or for arrays. A query with no length has a cosine of 0."""
    if is_cosine:
        return np.maximum(1 + closeness / 2, -1) * has_length
    return closeness if is_dot else -np.sqrt(-closeness)
