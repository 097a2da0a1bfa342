"""From an embedding to bits."""

import numpy as np
from numpy.random import RandomState

from kinhash.hashers.core.arrays import Matrix
from kinhash.hashers.core.linalg import principal_axes
from kinhash.hashers.core.rotation import quantizing_rotation
from kinhash.hashers.core.views import View
from kinhash.hashers.kin.coder import Coder
from kinhash.hashers.kin.heads import softmax
from kinhash.hashers.kin.limits import MOST_AXES
from kinhash.hashers.kin.mix import half_normalised
from kinhash.hashers.kin.smoother import Looks
from kinhash.hashers.kin.taught import Taught

_ROTATION_ROUNDS = 20
_RANKING_STEPS = 150
_RANKING_BATCH = 200
_LEARNING_RATE = 0.2
_ROWS_A_BLEND = 5
_SIGNATURE_EMPHASIS = 0.3  # enough to tell apart items that are sure of one class


def fit_planes(
    coder: Coder, views: list[View], looks: Looks, imbalance: float, n_bits: int, rng: RandomState
) -> tuple[Matrix, Matrix]:
    """Return a coder's components and intercept, from a random sample's `views` and `looks`.

    `imbalance` is the training set's.
    """
    points = coder.embed(views, looks)
    centre = points.mean(axis=0)
    taught = coder.taught
    if isinstance(taught, Taught) and imbalance:
        # Planes through the plain mean would cut up a large class.
        centre += imbalance * (_balanced_mean(points, taught.probabilities(views, looks)) - centre)
    if not isinstance(taught, Taught) or not taught.mix.ranks_by_class:
        components = _rotated_axes(points - centre, n_bits, rng)
        return components, -centre @ components

    # Here a class vector's length matters as its angle does, which a rotation cannot heed.
    n_signature = 2 * looks.whitened.shape[1]
    rows = points[:, n_signature:]
    centre = centre[n_signature:]
    start = _rotated_axes(rows - centre, n_bits, rng)
    planes = _ranking_planes(rows, np.vstack([start, -centre @ start]), rng)
    for_signature = _SIGNATURE_EMPHASIS * rng.standard_normal((n_signature, n_bits))
    return np.vstack([for_signature, planes[:-1]], dtype=np.float32), planes[-1]


def _rotated_axes(points: Matrix, n_bits: int, rng: RandomState) -> Matrix:
    """Return the centred points' principal axes, rotated by ITQ over all the bits."""
    axes = principal_axes(points, min(n_bits, 4 * MOST_AXES), rng)
    rotation, _ = quantizing_rotation(points @ axes, _ROTATION_ROUNDS, rng, n_bits)
    return axes @ rotation


def _ranking_planes(points: Matrix, planes: Matrix, rng: RandomState) -> Matrix:
    """Move planes so that each row's nearest codes are of the points most like it.

    This is Adam, on the cross-entropy between two softmaxes over a batch, with bits relaxed to
    tanh. The last row of `planes` is the intercept.
    """
    points = np.vstack([points, _blends(points, rng)])
    rows = np.column_stack([points, np.ones(len(points), np.float32)])
    planes = 1.5 * planes / max(float(np.std(rows @ planes)), 1e-6)
    mean_gradient = np.zeros_like(planes)
    mean_square = np.zeros_like(planes)
    for step in range(1, _RANKING_STEPS + 1):
        batch = rows[rng.randint(len(rows), size=_RANKING_BATCH)]
        products = batch[:, :-1] @ batch[:, :-1].T
        wanted = np.square(products - products.min(axis=1, keepdims=True)) + 1e-9
        wanted /= wanted.sum(axis=1, keepdims=True)
        # The more classes there are, the further equal codes must stand out from the batch.
        n_classes = float(np.square(wanted).sum())
        sharpness = 1 + 2 * float(np.log(n_classes))

        steepness = 1 + 2 * step / _RANKING_STEPS
        bits = np.tanh(steepness * batch @ planes)
        errors = softmax(sharpness / bits.shape[1] * bits @ bits.T) - wanted
        gradient = batch.T @ ((errors + errors.T) @ bits * (1 - np.square(bits)))

        mean_gradient = 0.9 * mean_gradient + 0.1 * gradient
        mean_square = 0.99 * mean_square + 0.01 * np.square(gradient)
        spread = np.sqrt(mean_square / (1 - 0.99**step)) + 1e-8
        planes = planes - _LEARNING_RATE * mean_gradient / (1 - 0.9**step) / spread
    return planes


def _blends(points: Matrix, rng: RandomState) -> Matrix:
    """Mix random points, since new rows will be less sure of their class than fitted ones."""
    blends = np.zeros((2 * len(points), points.shape[1]), np.float32)
    for shares in rng.dirichlet(np.full(_ROWS_A_BLEND, 0.3), len(blends)).T:
        blends += shares[:, None] * points[rng.randint(len(points), size=len(blends))]
    return half_normalised(blends)


def _balanced_mean(points: Matrix, probabilities: Matrix) -> Matrix:
    """Return the mean of the points, with every class counting alike, unless it is nearly empty."""
    weights = probabilities @ (1 / (probabilities.sum(axis=0) + 1))
    return np.asarray(weights @ points / weights.sum())
