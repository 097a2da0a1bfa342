"""Iterative quantisation (Gong & Lazebnik, 2011)."""

from numbers import Integral

import numpy as np
from numpy.random import RandomState
from scipy import linalg
from sklearn.utils import check_scalar

from kinhash._threads import single_threaded_blas
from kinhash.hashers.base import JoinedHasher, Seed
from kinhash.hashers.linalg import Doubles, gram, top_eigenpairs
from kinhash.hashers.supervision import Supervision
from kinhash.hashers.views import Matrix, sample_rows

_ROWS_FOR_ROTATION = 32_768


def quantizing_rotation(V: Matrix, n_iter: int, rng: RandomState) -> tuple[Matrix, Doubles]:
    """Minimise ‖B - VR‖² over signs B and rotations R; return R and the loss at each round."""
    rotation = np.linalg.qr(rng.standard_normal((V.shape[1],) * 2)).Q.astype(np.float32)
    constant, losses = V.size + np.square(V).sum(dtype=np.float64), np.empty(n_iter)
    # Each step is exact with the other held fixed, so the loss cannot rise.
    for step in range(n_iter):
        signs = np.copysign(np.float32(1), V @ rotation)
        agreement = V.T @ signs
        with single_threaded_blas():  # threads only slow so small a decomposition
            left, strengths, right = linalg.svd(agreement, check_finite=False)
        rotation = left @ right
        losses[step] = constant - 2 * strengths.sum(dtype=np.float64)
    return rotation, losses


class ITQ(JoinedHasher):
    """The leading principal components, rotated so that taking signs loses the least."""

    def __init__(self, n_bits: int = 32, *, n_iter: int = 50, random_state: Seed = None) -> None:
        self.n_bits = n_bits
        self.n_iter = n_iter
        self.random_state = random_state

    def most_bits(self, n_features: int) -> int:
        return n_features

    def _fit_joined(self, X: Matrix, supervision: Supervision, rng: RandomState) -> None:
        check_scalar(self.n_iter, "n_iter", Integral, min_val=0)
        self._check_bits(X.shape[1], f"since X has {X.shape[1]} feature(s)")
        axes = top_eigenpairs(gram(X), self.n_bits)[1].astype(np.float32)
        scores = X[sample_rows(len(X), _ROWS_FOR_ROTATION, rng)] @ axes
        rotation, self.loss_curve_ = quantizing_rotation(scores, self.n_iter, rng)
        self.components_ = axes @ rotation

    def _project_joined(self, X: Matrix) -> Matrix:
        return X @ self.components_
