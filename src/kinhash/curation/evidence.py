"""What the other labels say of each row's class. Its own label never enters."""

import numpy as np
from numpy.random import RandomState
from scipy import linalg, sparse
from scipy.special import softmax

from kinhash.curation.survey import Survey, neighbours
from kinhash.hashers.core.arrays import Doubles, Floats, Indices, Matrix, runs_of
from kinhash.hashers.core.linalg import gram, unit_rows
from kinhash.hashers.core.supervision import tagged_rows

_N_FOLDS = 10
_MOST_PLAIN_FEATURES = 1024  # each fold costs their cube
# What is added to each variance before whitening, in mean variances: this much, and more for each
# feature a row.
_RIDGE = 0.3
_RIDGE_FOR_FEW_ROWS = 4
_N_VOTERS = 20
_VOTE_BANDWIDTH = 0.1  # the fall in cosine at which a neighbour counts e times less
_LEAST_VOTE = 0.01
_CELLS_AT_ONCE = 1_000_000  # rows times classes
_LEAST_ROWS_AT_ONCE = 1000

# How much each kind of evidence usually counts, in the order of `Evidence.of`.
USUAL_WEIGHTS = np.array([2.2, -1.2, 0.45, 0.5])
# A held-out row's own class is one label short, so a negative weight could learn to find it.
WEIGHT_BOUNDS = [(0, None), (None, None), (0, None), (0, 1)]


class Evidence:
    """A cross-validated linear discriminant, and a vote of the nearest labelled rows.

    Parameters
    ----------
    survey
    chosen : ndarray of shape (n_chosen,)
        Some of its rows, of which two or more are labelled.
    shares : sparse array of shape (n_chosen, n_classes)
        Their labels. A labelled row sums to 1, and an unlabelled one is empty.
    """

    def __init__(self, survey: Survey, chosen: Indices, shares: sparse.csr_array) -> None:
        is_narrow = survey.plain.shape[1] <= _MOST_PLAIN_FEATURES
        rows = (survey.plain if is_narrow else survey.whitened)[chosen]
        self._cosines = _held_out_cosines(rows, shares, survey.rng())
        self.class_means = unit_rows(shares.T @ rows)
        self._class_sizes = shares.sum(axis=0)
        self.rows_at_once = max(_CELLS_AT_ONCE // shares.shape[1], _LEAST_ROWS_AT_ONCE)

        nearest = neighbours(survey.whitened[chosen], _N_VOTERS, tagged_rows(shares))
        weights = np.exp((nearest.cosines - nearest.cosines[:, :1]) / _VOTE_BANDWIDTH)
        weights /= weights.sum(axis=1, keepdims=True)
        self._votes = nearest.graph(weights) @ shares

    def of(self, rows: Indices) -> Matrix:
        """Return (4, len(rows), n_classes), of which a weighted sum gives each class's logit.

        The square lets the logit flatten among near classes, where a cosine tells less.
        """
        cosines = self._cosines[rows]
        votes = self._votes[rows].toarray()
        kinds = [
            10 * cosines,
            10 * np.square(cosines.clip(0)),
            np.log(votes + _LEAST_VOTE),
            np.broadcast_to(np.log(self._class_sizes), cosines.shape),
        ]
        return np.array(kinds, np.float32)


def folds_of(shares: sparse.csr_array, n_folds: int, rng: RandomState) -> list[Indices]:
    """Deal out the labelled rows, so that each class is spread over the folds. None is empty."""
    shuffled = rng.permutation(tagged_rows(shares))
    first_class = shares.indices[shares.indptr[shuffled]]
    by_class = shuffled[np.argsort(first_class, kind="stable")]
    return [by_class[fold::n_folds] for fold in range(min(n_folds, len(by_class)))]


def weighed(weights: Floats, evidence: Matrix) -> Matrix:
    """From evidence, (n_kinds, n_rows, n_classes), to probabilities, (n_rows, n_classes)."""
    return np.asarray(softmax(np.tensordot(weights.astype(np.float32), evidence, 1), axis=1))


def _held_out_cosines(rows: Matrix, shares: sparse.csr_array, rng: RandomState) -> Matrix:
    """Each row's cosine to each class's mean, whitened within classes, from the other folds."""
    labelled = tagged_rows(shares)
    all_moments = gram(rows[labelled])
    all_sums = shares.T @ rows
    all_sizes = shares.sum(axis=0)
    ridge = _RIDGE + _RIDGE_FOR_FEW_ROWS * rows.shape[1] / len(labelled)
    cosines = np.empty(shares.shape, np.float32)

    def fill(wanted: Indices, moments: Doubles, sums: Matrix, sizes: Matrix) -> None:
        is_present = sizes[:, None] > 1e-3
        means = np.where(is_present, sums / sizes[:, None].clip(1e-3), 0)
        whitening = _whitening(moments - means.T @ sums, np.trace(moments), ridge)
        directions = unit_rows(means @ whitening)
        for run in runs_of(len(wanted)):
            cosines[wanted[run]] = unit_rows(rows[wanted[run]] @ whitening) @ directions.T

    for held in folds_of(shares, _N_FOLDS, rng):
        moments = all_moments - gram(rows[held])
        sums = all_sums - shares[held].T @ rows[held]
        fill(held, moments, sums, all_sizes - shares[held].sum(axis=0))
    fill(np.setdiff1d(np.arange(len(rows)), labelled), all_moments, all_sums, all_sizes)
    return cosines


def _whitening(within: Doubles, total_variance: float, ridge: float) -> Matrix:
    # Classes of identical rows leave only rounding errors, which the added terms outweigh.
    variance = (np.trace(within) + 1e-3 * total_variance + 1e-4) / len(within)
    identity = np.eye(len(within))
    lower = linalg.cholesky(within + ridge * variance * identity, lower=True)
    return np.asarray(linalg.solve_triangular(lower, identity, lower=True).T, np.float32)
