"""Labels, tags and pairs: checked once, and offered to each method in the form it needs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Pairs = NDArray[np.int64]  # (m, 2) row numbers


@dataclass
class Supervision:
    tags: sparse.csr_array  # 0/1, (n_rows, n_classes); an unlabelled row is empty
    similar: Pairs
    dissimilar: Pairs
    affinity: sparse.csr_array | None  # the user's own (n_rows, n_rows) similarities

    @classmethod
    def parse(
        cls,
        n_rows: int,
        y: ArrayLike | None = None,
        similar: ArrayLike | None = None,
        dissimilar: ArrayLike | None = None,
        affinity: Any = None,
    ) -> Self:
        return cls(
            _as_tags(y, n_rows),
            _as_pairs(similar, "similar", n_rows),
            _as_pairs(dissimilar, "dissimilar", n_rows),
            None if affinity is None else _as_affinity(affinity, n_rows),
        )

    @property
    def labelled(self) -> NDArray[np.int64]:
        return np.flatnonzero(np.diff(self.tags.indptr))


def _as_tags(y: Any, n_rows: int) -> sparse.csr_array:
    if y is None:
        return sparse.csr_array((n_rows, 0), dtype=np.float32)
    values = y if sparse.issparse(y) else np.asarray(y)
    if values.ndim not in (1, 2) or values.shape[0] != n_rows:
        raise ValueError(f"y must have a row for each of X's {n_rows}, not shape {values.shape}.")
    if values.ndim == 2 and values.shape[1] > 1:
        tags = sparse.csr_array(values, dtype=np.float32, copy=True)
        tags.eliminate_zeros()
        if (tags.data != 1).any():
            raise ValueError("y as a matrix of tags must hold only 0 and 1.")
    else:
        tags = _one_hot(values.ravel())
    tags = tags[:, np.unique(tags.indices)]
    if tags.shape[1] == 1:
        raise ValueError("y has only one class, so it says nothing of what differs.")
    return tags


def _one_hot(labels: NDArray[Any]) -> sparse.csr_array:
    if (labels != labels).any():
        raise ValueError("y contains NaN; mark an unlabelled row with -1.")
    if labels.dtype.kind == "f" and (labels != np.rint(labels)).any():
        raise ValueError("y must hold class labels, not continuous values.")
    # In a list with words, NumPy has already turned -1 into text.
    labels = labels.astype(str) if labels.dtype.kind in "OS" else labels
    rows = np.flatnonzero(labels != ("-1" if labels.dtype.kind == "U" else -1))
    names, classes = np.unique(labels[rows], return_inverse=True)
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_array((ones, (rows, classes)), shape=(len(labels), len(names)))


def _as_pairs(pairs: ArrayLike | None, name: str, n_rows: int) -> Pairs:
    array = np.asarray(() if pairs is None else pairs)
    if not array.size:
        return np.empty((0, 2), np.int64)
    if array.ndim != 2 or array.shape[1] != 2 or array.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must be an (m, 2) array of integer row numbers, "
            f"not {array.dtype} of shape {array.shape}."
        )
    if (outside := (array < 0) | (array >= n_rows)).any():
        raise ValueError(
            f"{name} holds row {array[outside][0]}, which is out of range: X has {n_rows} rows."
        )
    return array.astype(np.int64)


def _as_affinity(affinity: Any, n_rows: int) -> sparse.csr_array:
    matrix = sparse.csr_array(affinity, dtype=np.float64)
    if matrix.shape != (n_rows, n_rows):
        raise ValueError(f"affinity must have shape {n_rows, n_rows}, not {matrix.shape}.")
    if not (np.isfinite(matrix.data).all() and (matrix.data >= 0).all() and matrix.data.any()):
        raise ValueError("affinity must be finite, non-negative and not all zero.")
    return (matrix + matrix.T) / 2
