"""Kernel features of the training rows, and the directions on which alike items agree."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import RandomState
from scipy import linalg

from kinhash._util.threads import single_threaded_blas
from kinhash.hashers.core.arrays import Doubles, Matrix, runs_of
from kinhash.hashers.core.linalg import gram, steady_cholesky
from kinhash.hashers.kin.metric import JITTER
from kinhash.hashers.kin.training_set import TrainingSet

_SUBSPACE_ROUNDS = 4
_SPARE_DIRECTIONS = 8


@dataclass
class Basis:
    """Centred kernel values, with their scatter under the training set's row weights W.

    Attributes
    ----------
    K : ndarray of shape (n_rows, n_landmarks)
    mean : ndarray of shape (n_landmarks,)
        What was taken from each row of K.
    scatter : ndarray of shape (n_landmarks, n_landmarks)
        KᵀWK, plus the ridge times the kernel among the landmarks.
    """

    K: Matrix
    mean: Matrix
    scatter: Doubles

    @classmethod
    def of(cls, K: Matrix, among_landmarks: Matrix, training: TrainingSet, ridge: float) -> Self:
        """Centre K in place, and take its scatter."""
        penalty = ridge * (among_landmarks + JITTER * np.eye(len(among_landmarks)))
        weights = training.row_weights()
        mean = weights @ K / weights.sum()
        K -= mean
        return cls(K, mean, penalty + _scatter(K, weights))

    @contextmanager
    def for_fold(self, training: TrainingSet, rest: TrainingSet) -> Iterator["Basis"]:
        """Lend K, which is too large to copy, to a basis for the `rest` of this one's `training`.

        It is centred anew. Or else a function could be constant on the rest only by taking the
        opposite value on the held-out rows, which would make those look alike.
        """
        weights = rest.row_weights()
        shift = weights @ self.K / weights.sum()
        scatter = self.scatter - _scatter(self.K, training.row_weights() - weights)
        scatter -= np.outer(shift, shift) * weights.sum()
        self.K -= shift
        yield Basis(self.K, self.mean + shift, scatter)
        self.K += shift

    def regress(self, targets: Matrix) -> Matrix:
        """Return (n_landmarks, n_targets): a ridge regression on each column of `targets`."""
        whitening = self._whitening
        correlations = (targets.T @ self.K).T
        return whitening.T @ (whitening @ correlations)

    def directions(self, training: TrainingSet, count: int, rng: RandomState) -> Matrix:
        """Find the kernel functions that correlate most between alike items.

        This is a generalised eigenproblem, solved by subspace iteration. Return the coefficients,
        of shape (n_landmarks, count), each column scaled by its correlation.
        """
        whitening = self._whitening
        weights = training.row_weights()
        width = min(count + _SPARE_DIRECTIONS, len(whitening))
        # Start from a random point for each class, and a little noise for each row.
        values = 0.1 * rng.standard_normal((training.n_rows, width)).astype(np.float32)
        values += training.tags @ rng.standard_normal((training.n_classes, width))

        for _ in range(_SUBSPACE_ROUNDS):
            # Adding an item's own values keeps strong disagreement from passing for agreement.
            targets = training.sum_over_partners(values) + 0.5 * weights[:, None] * values
            correlations = (targets.T @ self.K).T
            coef: Matrix = whitening.T @ np.linalg.qr(whitening @ correlations).Q
            values = self.K @ coef

        agreements, axes = np.linalg.eigh(gram(values, training.sum_over_partners(values)))
        best_first = np.fliplr(axes * agreements.clip(0))
        return np.asarray(coef @ best_first[:, :count], np.float32)

    @cached_property
    def _whitening(self) -> Matrix:
        """A, with AᵀA the inverse of the scatter."""
        rounding_ridge = 1e-6 * len(self.scatter) ** 0.5
        with single_threaded_blas():  # SciPy's idle threads would slow NumPy's next products
            upper = steady_cholesky(self.scatter, rounding_ridge).astype(np.float32)
            inverse, _ = linalg.lapack.strtri(upper, overwrite_c=True)
        return np.asarray(inverse.T)


def _scatter(K: Matrix, weights: Matrix) -> Doubles:
    """KᵀWK, over the rows of positive weight."""
    total = np.zeros((K.shape[1], K.shape[1]))
    weighted_rows = np.flatnonzero(weights > 0)
    for run in runs_of(len(weighted_rows)):
        rows = weighted_rows[run]
        scaled = K[rows]
        scaled *= np.sqrt(weights[rows, None])
        total += scaled.T @ scaled
    return total
