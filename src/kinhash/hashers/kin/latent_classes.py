"""Learning soft classes that alike items share: labelled ones, and latent ones."""

from typing import NamedTuple

import numpy as np
from numpy.random import RandomState
from scipy import sparse
from sklearn.cluster import kmeans_plusplus

from kinhash.hashers.core.arrays import Floats, Matrix, Pairs, row_dots
from kinhash.hashers.core.linalg import unit_rows
from kinhash.hashers.core.scaling import column_slices
from kinhash.hashers.kin.anchors import recentred
from kinhash.hashers.kin.basis import Basis
from kinhash.hashers.kin.heads import softmax
from kinhash.hashers.kin.limits import FEW_ROWS, MOST_AXES
from kinhash.hashers.kin.training_set import ERROR_ODDS, TrainingSet

_KMEANS_ROUNDS = 15
_FIRST_SHARPNESS = 3

_N_STEPS = 8  # taking few keeps the regressions from overfitting
_MOMENTUM = 0.8
_LABEL_STEP = 1.3  # well under 4, where a softmax's curvature could make steps diverge
_LATENT_STRIDE = 0.25  # how far a step moves the logits, over the log of their number


class Regression(NamedTuple):
    """Kernel functions, side by side: the directions, each set of latent classes, the labels."""

    coef: Matrix  # (n_landmarks, n_outputs)
    intercept: Matrix  # (n_outputs,)


class Likelihood:
    """The log-likelihood of a training set, given each row's class probabilities p.

    A similar pair (a, b) adds log Σ_k p_ak p_bk / π_k, where π is the mean of p: how much likelier
    the two are to share a class than random rows. A dissimilar pair adds log(1.1 - Σ_k p_ak p_bk).
    Where the classes are the labels, a label c adds log p_c.
    """

    def __init__(self, training: TrainingSet) -> None:
        self.tags = training.tags
        self.alike = training.similar
        self.unlike = training.dissimilar
        self.alike_ends = _incidence(self.alike, training.n_rows)
        self.unlike_ends = _incidence(self.unlike, training.n_rows)
        self.row_shares = self.alike_ends.sum(axis=1) / max(2 * len(self.alike), 1)  # in π

    def gradient(self, logits: Matrix, are_labels: bool) -> Matrix:
        """Return the gradient by `logits`, which have shape (n_rows, n_classes)."""
        p = softmax(logits)
        by_log_p = self.tags.toarray().astype(p.dtype) if are_labels else np.zeros_like(p)

        if len(self.alike):
            # Each similar pair is shared among the classes, as likely as they explain it.
            prior = self.row_shares @ p
            explained = p[self.alike[:, 0]] * p[self.alike[:, 1]] / prior
            explained /= explained.sum(axis=1, keepdims=True)
            by_log_p += self.alike_ends @ np.vstack([explained, explained])
            by_log_p -= p * self.row_shares[:, None] * (explained.sum(axis=0) / prior)

        overlap = p[self.unlike[:, 0]] * p[self.unlike[:, 1]]
        overlap /= 1 + ERROR_ODDS - overlap.sum(axis=1, keepdims=True)
        by_log_p -= self.unlike_ends @ np.vstack([overlap, overlap])
        return np.asarray(by_log_p - p * by_log_p.sum(axis=1, keepdims=True))


def fit_regression(
    basis: Basis,
    training: TrainingSet,
    latent_counts: list[int],
    rng: RandomState,
) -> Regression:
    """Find the directions, and from them learn the logits of each set of classes.

    Parameters
    ----------
    basis : Basis
    training : TrainingSet
        If it has labels, their classes are the last set.
    latent_counts : list of int
        The number of classes in each set of latent classes.
    rng : RandomState
    """
    most_classes = max([*latent_counts, training.n_classes])
    directions = basis.directions(training, min(most_classes, MOST_AXES // 2), rng)
    scores = basis.K @ directions
    n_directions = directions.shape[1]

    # Latent classes start from k-means on the directions, and labels from zero.
    starts = [_kmeans_logits(scores, training, count, rng) for count in latent_counts]
    starts.append(np.zeros((n_directions, training.n_classes), np.float32))
    to_logits = np.hstack(starts)
    offsets = np.hstack([np.zeros(sum(latent_counts), np.float32), _label_offsets(training)])
    coef = directions @ to_logits
    _ascend(coef, offsets, scores @ to_logits + offsets, basis, training, latent_counts)

    coef = np.hstack([directions, coef])
    offsets = np.hstack([np.zeros(n_directions, np.float32), offsets])
    return Regression(coef, offsets - basis.mean @ coef)


def _label_offsets(training: TrainingSet) -> Matrix:
    """The kernel is centred, so only an offset can say that one class is commoner than another."""
    if not training.imbalance:
        return np.zeros(training.n_classes, np.float32)
    log_sizes = np.log1p(training.tags.sum(axis=0))
    return np.asarray(training.imbalance * (log_sizes - log_sizes.mean()), np.float32)


def _ascend(
    coef: Matrix,
    offsets: Matrix,
    logits: Matrix,
    basis: Basis,
    training: TrainingSet,
    latent_counts: list[int],
) -> None:
    """Raise the likelihood in place. Each step is a ridge regression on the gradient."""
    *latent_sets, labels = column_slices([*latent_counts, training.n_classes])
    likelihood = Likelihood(training)
    weights = training.row_weights()
    offset_rates = np.zeros_like(offsets)
    offset_rates[labels] = training.imbalance
    coef_velocity = np.zeros_like(coef)
    offset_velocity = np.zeros_like(offsets)

    def whole_gradient() -> Matrix:
        by_set = [likelihood.gradient(logits[:, one], are_labels=False) for one in latent_sets]
        if training.n_classes:
            by_set.append(likelihood.gradient(logits[:, labels], are_labels=True))
        return np.hstack(by_set)

    for _ in range(_N_STEPS):
        gradient = whole_gradient()
        coef_velocity = _MOMENTUM * coef_velocity + basis.regress(gradient)
        offset_pull = offset_rates * gradient.sum(axis=0) / weights.sum()
        offset_velocity = _MOMENTUM * offset_velocity + offset_pull
        logit_velocity = basis.K @ coef_velocity + offset_velocity

        steps = np.full(len(offsets), _LABEL_STEP, np.float32)
        for count, columns in zip(latent_counts, latent_sets, strict=True):
            stride = _LATENT_STRIDE * np.log(count + 1)
            speed = _root_mean_square(logit_velocity[:, columns], weights)
            steps[columns] = stride / speed
        coef += steps * coef_velocity
        offsets += steps * offset_velocity
        logits += steps * logit_velocity


def _kmeans_logits(scores: Matrix, training: TrainingSet, count: int, rng: RandomState) -> Matrix:
    """Cluster items merged with their partners. Return the map from `scores` to `count` logits."""
    weights = training.row_weights()
    leading = scores[:, :count]
    merged = weights[:, None] * leading + training.sum_over_partners(leading)
    chances = weights.astype(np.float64) / weights.sum(dtype=np.float64)
    points = unit_rows(merged[rng.choice(len(scores), FEW_ROWS, p=chances)])
    centres, _ = kmeans_plusplus(points, count, random_state=rng)
    for _ in range(_KMEANS_ROUNDS):
        centres = recentred(centres, points)
    to_logits = np.zeros((scores.shape[1], count), np.float32)
    to_logits[:count] = _FIRST_SHARPNESS * centres.T / _root_mean_square(leading, weights)
    return to_logits


def _incidence(pairs: Pairs, n_rows: int) -> sparse.csr_array:
    """The matrix that sums values for all first ends, then all second ends, into their rows."""
    ends = pairs.T.ravel()
    ones = np.ones(len(ends), np.float32)
    return sparse.csr_array((ones, (ends, np.arange(len(ends)))), shape=(n_rows, len(ends)))


def _root_mean_square(rows: Floats, weights: Matrix) -> float:
    """The rows' typical length, and never 0."""
    mean_square = float(weights @ row_dots(rows, rows) / weights.sum())
    return max(float(mean_square**0.5), 1e-9)
