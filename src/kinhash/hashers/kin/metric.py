"""Choosing the kernel and the ridge by leave-one-out error."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.random import RandomState

from kinhash.hashers.core.arrays import Doubles, Indices, Matrix, column_dots, row_dots, sample_rows
from kinhash.hashers.core.kernels import KernelMap
from kinhash.hashers.kin.limits import FEW_LANDMARKS

JITTER = 1e-4  # keeps a kernel matrix with repeated landmarks invertible
_MOST_EVALUATIONS = 12
_FIRST_RIDGE = 0.3
# With fewer, nothing is tuned. With so many, favouring a view by a factor e must cut the
# error as much.
_ROWS_TO_TRUST = 60
_REACH = 3  # how far tuning may move each setting
_TINY = 1e-300


def kernel_on(landmarks: Matrix) -> KernelMap:
    """Return the kernel exp(-‖x - z‖²), for rows that the metric has already scaled."""
    return KernelMap("rbf", landmarks, scale=1.0, mean=np.zeros(landmarks.shape[1], np.float32))


@dataclass
class Metric:
    """A scale for each column of the joined views, from two numbers a view.

    Attributes
    ----------
    view_of : ndarray of shape (n_features,)
        The view that each column belongs to.
    variances : ndarray of shape (n_features,)
        Of the joined columns.
    log_raw_variances : ndarray of shape (n_features,)
        Of the columns as they came.
    settings : ndarray of shape (2 * n_views + 1,)
        Each view's log weight, then each view's evenness, then the log of the ridge. The weights
        sum to the mean squared distance between items, so they set the bandwidth too. An evenness
        of 0 leaves a view's columns as they came, and 1 gives them equal variances.
    """

    view_of: Indices
    variances: Doubles
    log_raw_variances: Doubles
    settings: Doubles

    @classmethod
    def untuned(cls, widths: list[int], variances: Doubles, gains: Doubles) -> Self:
        """Start from the geometry of the joined views, whose columns were multiplied by `gains`."""
        view_of = np.arange(len(widths)).repeat(widths)
        varies = variances > 0
        raw_variances = np.ones(len(variances))
        raw_variances[varies] = variances[varies] / gains[varies] ** 2

        view_variances = np.bincount(view_of, variances).clip(1e-12)
        log_weights = np.log(view_variances / view_variances.sum()).clip(-12)
        evenness = np.zeros(len(widths))
        for view in range(len(widths)):
            was_standardised = np.ptp(gains[view_of == view]) > 0
            if was_standardised:
                evenness[view] = 1
        settings = np.hstack([log_weights, evenness, np.log(_FIRST_RIDGE)])
        return cls(view_of, variances, np.log(raw_variances), settings)

    @property
    def n_views(self) -> int:
        """The number of views."""
        return len(self.settings) // 2

    @property
    def ridge(self) -> float:
        """The ridge of a kernel regression under this metric."""
        return float(np.exp(self.settings[-1]))

    def shares(self) -> Doubles:
        """Return each column's part of the mean squared distance, of shape (n_features,)."""
        log_weights = self.settings[: self.n_views]
        evenness = self.settings[self.n_views : 2 * self.n_views]
        # Within each view, a softmax over the columns that vary.
        logits = (1 - evenness[self.view_of]) * self.log_raw_variances
        varies = self.variances > 0
        largest = np.full(self.n_views, -np.inf)
        np.maximum.at(largest, self.view_of[varies], logits[varies])
        exponentials = np.zeros(len(logits))
        exponentials[varies] = np.exp(logits[varies] - largest[self.view_of[varies]])
        view_factors = np.exp(log_weights) / self._sum_by_view(exponentials).clip(_TINY)
        return np.asarray(exponentials * view_factors[self.view_of])

    def view_weights(self) -> Doubles:
        """Return each view's part of the mean squared distance. They sum to 1."""
        weights = self._sum_by_view(self.shares()) + _TINY
        return np.asarray(weights / weights.sum())

    def scales(self) -> Matrix:
        """Return what to multiply each joined column by, of shape (n_features,)."""
        mean_squared_differences = (2 * self.variances).clip(_TINY)
        return np.asarray(np.sqrt(self.shares() / mean_squared_differences), np.float32)

    def tune(self, X: Matrix, targets: Matrix, rng: RandomState) -> None:
        """Move `settings` to lower the error of predicting each row's targets from the others'.

        X has shape (n_rows, n_features), and `targets` has (n_rows, n_targets).
        """
        from scipy.optimize import minimize

        Y = (targets - targets.mean(axis=0)).astype(np.float64)
        if len(X) < _ROWS_TO_TRUST or not Y.any():
            return
        landmarks = sample_rows(len(X), FEW_LANDMARKS, rng)
        start = self.settings.copy()
        penalty = self._penalty(len(X))

        @cache  # the start is asked for twice
        def objective(settings: tuple[float, ...]) -> tuple[float, Doubles]:
            self.settings = np.array(settings)
            value, gradient = self.log_error(X, landmarks, Y)
            moved = self.settings - start
            return value + float(moved @ penalty @ moved), gradient + 2 * penalty @ moved

        # The error moves by hundredths, and the optimiser's first step is as long as the gradient.
        _, first_gradient = objective(tuple(start))
        gain = 1 / np.linalg.norm(first_gradient).clip(1e-9)

        def amplified_objective(settings: Doubles) -> tuple[float, Doubles]:
            value, gradient = objective(tuple(settings))
            return gain * value, gain * gradient

        result = minimize(
            amplified_objective,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=np.column_stack([start - _REACH, start + _REACH]),
            options={"maxfun": _MOST_EVALUATIONS, "maxiter": _MOST_EVALUATIONS, "ftol": 1e-5},
        )
        self.settings = result.x

    def refine_for(self, n_landmarks: int) -> None:
        """Narrow the kernel and lower the ridge, as far as more landmarks than `tune` had allow."""
        log_ratio = np.log(max(n_landmarks / FEW_LANDMARKS, 1))
        self.settings[: self.n_views] += log_ratio / 2
        self.settings[-1] -= log_ratio

    def log_error(self, X: Matrix, landmarks: Indices, Y: Doubles) -> tuple[float, Doubles]:
        """Return the log of kernel ridge regression's leave-one-out error, and its gradient.

        With H = K (KᵀK + ridge·K_mm)⁻¹ Kᵀ, row i's error is (y_i - (HY)_i) / (1 - H_ii).
        `landmarks` are rows of X, and the gradient is with respect to `settings`.
        """
        scaled = X * self.scales()
        Z = scaled[landmarks]
        K = kernel_on(Z)(scaled).astype(np.float64)
        K_mm = K[landmarks] + JITTER * np.eye(len(landmarks))
        B = K @ np.linalg.inv(K.T @ K + self.ridge * K_mm)  # so H = BKᵀ
        one_minus_leverage = (1 - row_dots(B, K))[:, None]
        coef = B.T @ Y
        errors = (Y - K @ coef) / one_minus_leverage
        row_errors = np.square(errors).sum(axis=1, keepdims=True)
        total_error = row_errors.sum()

        # The chain rule, backwards. Each `by_x` is the total error's derivative by x, up to the
        # constant factors that the next line applies.
        by_fit = errors / one_minus_leverage
        by_outer_kernels = 4 * row_errors / one_minus_leverage * B
        by_outer_kernels -= 2 * (by_fit @ coef.T + Y @ (by_fit.T @ B))
        by_system = B.T @ by_outer_kernels
        by_kernel = by_outer_kernels - K @ by_system
        by_kernel[landmarks] -= self.ridge / 2 * by_system
        by_distance = (-by_kernel * K).astype(np.float32)
        by_log_share = (
            by_distance.sum(axis=1) @ np.square(scaled)
            + by_distance.sum(axis=0) @ np.square(Z)
            - 2 * column_dots(by_distance.T @ scaled, Z)
        )
        by_log_weight = self._sum_by_view(by_log_share)
        by_evenness = self._sum_by_view(by_log_share * self._log_share_slopes())
        by_log_ridge = -self.ridge / 2 * np.vdot(by_system, K_mm)
        gradient = np.hstack([by_log_weight, by_evenness, by_log_ridge])
        return float(np.log(total_error)), gradient / total_error

    def _log_share_slopes(self) -> Doubles:
        """The derivative of the log of each column's share by its view's evenness."""
        shares = self.shares()
        view_totals = self._sum_by_view(shares).clip(_TINY)
        view_means = self._sum_by_view(shares * self.log_raw_variances) / view_totals
        return np.asarray(view_means[self.view_of] - self.log_raw_variances)

    def _sum_by_view(self, values: Doubles) -> Doubles:
        return np.asarray(np.bincount(self.view_of, values), np.float64)

    def _penalty(self, n_rows: int) -> Doubles:
        """A quadratic form in the move from the start, since a few rows would choose by luck."""
        n_settings = len(self.settings)
        # Changing the shape of the metric is dear. Changing the bandwidth or the ridge is cheap.
        shape_change = np.eye(n_settings)
        shape_change[-1, -1] = 0
        shape_change[: self.n_views, : self.n_views] -= 1 / self.n_views
        return np.eye(n_settings) * 2 / n_rows + shape_change * (_ROWS_TO_TRUST / n_rows) ** 2
