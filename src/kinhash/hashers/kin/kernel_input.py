"""The space in which KinHash's kernel measures distances."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import RandomState

from kinhash._util.archive import Storable
from kinhash.hashers.core.arrays import Matrix, row_dots, runs_of
from kinhash.hashers.core.linalg import principal_axes
from kinhash.hashers.core.scaling import ViewScaler
from kinhash.hashers.core.views import View, take_rows
from kinhash.hashers.kin.limits import MOST_AXES
from kinhash.hashers.kin.smoother import shrunk_variances

_WHITENING_POWER = 0.2  # 0.5 would give every axis the same variance


@dataclass
class KernelInput(Storable):
    """Joins the views under the learnt metric, on principal axes that may be mildly whitened.

    Rows are then drawn towards a sphere, or the short ones would be near to everything. A longer
    row stays the longer.

    Attributes
    ----------
    scaler : ViewScaler
    axes : ndarray of shape (n_features, n_axes)
        They give the rows a usual length of 1.
    radius : float
        Of the sphere. It sets the kernel's bandwidth.
    """

    scaler: ViewScaler
    axes: Matrix
    radius: float

    @classmethod
    def fit(
        cls,
        scaler: ViewScaler,
        scales: Matrix,
        views: list[View],
        rng: RandomState,
        *,
        whitens: bool,
    ) -> Self:
        """Keep the spread that `scales`, one for each joined column, give to a sample's `views`."""
        X = scaler(views) * scales
        axes = principal_axes(X, MOST_AXES, rng)
        scores = X @ axes
        gains = np.ones(axes.shape[1], np.float32)
        if whitens:
            variances = np.square(scores).mean(axis=0)
            gains *= shrunk_variances(variances, len(scores)) ** -_WHITENING_POWER
        gains /= _usual_length(scores * gains)
        axes = scales[:, None] * axes * gains
        radius = _usual_length(scores) / _usual_length(_on_sphere(scores * gains))
        return cls(scaler, axes, radius)

    def __call__(self, views: list[View]) -> Matrix:
        """Return (n_rows, n_axes)."""
        runs = runs_of(max(len(views[0]), 1))
        rows = np.vstack([self.scaler(take_rows(views, run)) @ self.axes for run in runs])
        return self.radius * _on_sphere(rows)


def _on_sphere(rows: Matrix) -> Matrix:
    softened_lengths = np.sqrt(row_dots(rows, rows) + 1)
    return np.asarray(rows / softened_lengths[:, None])


def _usual_length(rows: Matrix) -> float:
    """A median, which one wild row cannot set. Where most rows are equal, a mean steps in."""
    squares = row_dots(rows, rows)
    return float(np.sqrt(max(np.median(squares), 1e-4 * squares.mean(), 1e-24)))
