"""The linear algebra that several methods share."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from scipy import linalg

from kinhash._util.threads import single_threaded_blas
from kinhash.hashers.core.arrays import Doubles, Floats, Matrix, runs_of

Real = TypeVar("Real", bound=np.floating)

_SIZE_WORTH_THREADS = 1000
_WIDEST_FOR_EIGH = 2048


def gram(A: Floats, B: Floats | None = None) -> Doubles:
    """Return AᵀB, or AᵀA, summed in float64 over short runs of rows."""
    if B is None:
        B = A
    total = np.zeros((A.shape[1], B.shape[1]))
    for run in runs_of(len(A)):
        total += A[run].T @ B[run]
    return total


def top_eigenpairs(A: Floats, count: int, metric: Floats | None = None) -> tuple[Doubles, Doubles]:
    """Solve Aw = λ·metric·w for the largest λ.

    Parameters
    ----------
    A : ndarray of shape (size, size)
        Symmetric.
    count : int
        How many are wanted. No more than `size` come back.
    metric : ndarray of shape (size, size), optional
        Positive definite. By default, the identity.

    Returns
    -------
    values : ndarray of shape (count,)
        In falling order.
    vectors : ndarray of shape (size, count)
        With wᵀ·metric·w = 1, and the largest entry of each positive.
    """
    size = len(A)
    # NumPy and SciPy each bring a BLAS, and their idle threads fight for the cores.
    threads = single_threaded_blas() if size < _SIZE_WORTH_THREADS else nullcontext()
    with threads:
        values, vectors = linalg.eigh(A, metric, subset_by_index=(max(size - count, 0), size - 1))
    # LAPACK's signs are arbitrary; fixing them keeps codes the same from machine to machine.
    largest = vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))]
    vectors = vectors * np.sign(largest)
    return np.flip(values), np.flip(vectors, axis=1)


def top_eigenvectors(A: Floats, count: int) -> Doubles:
    """Return only the vectors of `top_eigenpairs`, of shape (size, count)."""
    _, vectors = top_eigenpairs(A, count)
    return vectors


def leading_subspace(apply: Callable[[Floats], Floats], start: Floats, depth: int) -> Doubles:
    """Approach a symmetric operator's top eigenvectors by block Krylov steps.

    Parameters
    ----------
    apply : callable
        Multiplies a matrix of `size` rows by the operator.
    start : ndarray of shape (size, count)
        The first guess.
    depth : int
        The number of steps.

    Returns
    -------
    ndarray of shape (size, count)
        Orthonormal columns, which capture no less than `start` did.
    """
    size, count = start.shape
    if size <= 2 * count * (depth + 1):  # the steps would span half of the space anyway
        return top_eigenvectors(apply(np.eye(size)), count)
    basis = np.empty((size, 0))
    images = np.empty((size, 0))  # of the basis, under the operator
    block = start
    for _ in range(depth + 1):
        for _ in range(2):  # once is not enough where the block nearly lies in the basis
            block = np.linalg.qr(block - basis @ (basis.T @ block)).Q
        basis = np.hstack([basis, block])
        block = apply(block)
        images = np.hstack([images, block])
    return basis @ top_eigenvectors(basis.T @ images, count)


def principal_axes(points: Floats, count: int, rng: RandomState) -> Matrix:
    """Return (n_features, count) or fewer: the directions in which `points` reach furthest."""
    if points.shape[1] <= _WIDEST_FOR_EIGH:
        return top_eigenvectors(gram(points), count).astype(np.float32)
    from sklearn.utils.extmath import randomized_svd

    _, _, axes = randomized_svd(points, count, random_state=rng)
    return np.asarray(axes.T, np.float32)


def unit_rows(X: NDArray[Real]) -> NDArray[Real]:
    """Return X with each row scaled to length 1. A row of zeros stays so."""
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    return np.asarray(X / lengths.clip(1e-12))


def ridged(A: Floats, share: float) -> Floats:
    """Return a copy of the square A, with that share of its mean diagonal added to the diagonal."""
    mean_diagonal = abs(np.trace(A)) / len(A) or 1
    copy = A.copy()
    copy[np.diag_indices(len(A))] += share * mean_diagonal
    return copy


def steady_cholesky(A: Doubles, share: float) -> Doubles:
    """Return the upper factor of `ridged(A, share)`, with more ridge if that is indefinite.

    A was summed in float32, whose errors can outweigh any fixed ridge when its rank is low.
    """
    while True:
        try:
            # The transpose is in Fortran order, which LAPACK can overwrite without a copy.
            return np.asarray(linalg.cholesky(ridged(A, share).T, overwrite_a=True))
        except linalg.LinAlgError:
            share *= 10


def filled_to(directions: Floats, n_bits: int, rng: RandomState) -> Floats:
    """Add random mixes of the columns of `directions`, until there are `n_bits` columns.

    Where the data span fewer directions than bits, this cuts their span by random hyperplanes.
    """
    count = directions.shape[1]
    mixes = rng.standard_normal((count, n_bits - count))
    mixes /= np.linalg.norm(mixes, axis=0).clip(1e-9)
    return np.hstack([directions, directions @ mixes])
