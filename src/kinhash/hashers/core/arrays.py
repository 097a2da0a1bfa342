"""The array types that the hashers name, and small helpers on rows. It needs NumPy alone."""

from typing import Any

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Doubles = NDArray[np.float64]
Floats = NDArray[np.floating]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Pairs = NDArray[np.int64]  # (n_pairs, 2) row numbers

_ROWS_FOR_MOMENTS = 1024


def runs_of(n_rows: int, size: int = 4096) -> list[slice]:
    """Cut `n_rows` rows into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def sample_rows(n_rows: int, most: int, rng: RandomState) -> Indices:
    """Return all row numbers or, where there are more, a random `most` of them. They rise."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(rng.choice(n_rows, most, replace=False))


def no_pairs() -> Pairs:
    """Return an empty array of pairs."""
    return np.empty((0, 2), np.int64)


def pair_keys(pairs: Pairs) -> Indices:
    """Return one number for each pair, which sorts as the pair does and is far quicker to sort."""
    return (pairs[:, 0].astype(np.int64) << 31) + pairs[:, 1]


def row_dots(A: NDArray[Any], B: NDArray[Any]) -> NDArray[Any]:
    """Return the inner product of each row of A with the same row of B."""
    return np.asarray(np.einsum("ij,ij->i", A, B))


def column_dots(A: NDArray[Any], B: NDArray[Any]) -> NDArray[Any]:
    """Return the inner product of each column of A with the same column of B."""
    return np.asarray(np.einsum("ij,ij->j", A, B))


def column_moments(X: NDArray[Any]) -> tuple[Doubles, Doubles]:
    """Return each column's mean and variance in float64, without a full copy of X."""
    runs = runs_of(len(X), _ROWS_FOR_MOMENTS)
    # Measured from the first row, a constant column has a variance of exactly 0.
    origin = X[0].astype(np.float64)
    total_offset = sum((X[run] - origin).sum(axis=0) for run in runs)
    mean = origin + total_offset / len(X)
    deviations = (X[run] - mean for run in runs)
    squares = [column_dots(deviation, deviation) for deviation in deviations]
    return mean, np.sum(squares, axis=0) / len(X)
