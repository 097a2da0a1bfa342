"""Kernels between items and landmarks, one for each view."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike, NDArray

from kinhash._archive import Storable
from kinhash.hashers.base import Hasher, check_choice
from kinhash.hashers.supervision import Supervision
from kinhash.hashers.views import (
    Joiner,
    Matrix,
    View,
    aligned,
    as_matrix,
    column_moments,
    is_list_of_views,
    name_of,
)

# A callable takes two sequences of items and returns their matrix, as for scikit-learn's SVC.
Kernel = str | Callable[[Any, Any], ArrayLike]
_FOR_HISTOGRAMS = ("chi2", "intersection")
_ROWS_FOR_SCALE = 500


@dataclass
class KernelMap(Storable):
    """Maps an item to its kernel values with the landmarks.

    rbf           exp(-‖x - z‖² / scale), scale being the mean squared distance between items
    chi2          exp(-Σ (x - z)² / (x + z) / scale), scale being the mean of that sum
    intersection  Σ min(x, z) / scale, scale being the mean of Σ x
    linear        (x - mean)ᵀ(z - mean) / scale, scale being the total variance

    So each is about 1 from an item to itself whatever the units, and view weights are comparable.
    """

    kernel: Kernel
    landmarks: View
    scale: float = 1.0
    mean: NDArray[np.floating] | None = None

    @classmethod
    def fit(cls, kernel: Kernel, view: View, landmarks: View) -> Self:
        if callable(kernel):
            return cls(kernel, landmarks)
        check_choice(kernel, "kernel", "rbf", "linear", *_FOR_HISTOGRAMS)
        if kernel in _FOR_HISTOGRAMS:
            from kinhash.hashers.histogram_kernels import chi2_distances

            spread = view[:: -(-len(view) // _ROWS_FOR_SCALE)]
            sums = chi2_distances(spread, landmarks) if kernel == "chi2" else view.sum(axis=1)
            return cls(kernel, landmarks, float(sums.mean()) or 1.0)
        mean, variance = column_moments(view)
        scale = float(variance.sum()) * (2 if kernel == "rbf" else 1)
        return cls(kernel, landmarks, scale or 1.0, mean.astype(view.dtype))

    def keeping(self, landmark_rows: NDArray[np.int64]) -> Self:
        return replace(self, landmarks=self.landmarks[landmark_rows])

    def __call__(self, view: View) -> Matrix:
        """Return (n_items, n_landmarks)."""
        if callable(self.kernel):
            values = np.asarray(self.kernel(view, self.landmarks), np.float32)
            if values.shape != (shape := (len(view), len(self.landmarks))):
                raise ValueError(f"kernel(A, B) must return shape {shape}, not {values.shape}.")
            if not np.isfinite(values).all():
                raise ValueError("kernel(A, B) returned NaN or infinity.")
            return values
        if self.kernel in _FOR_HISTOGRAMS:
            from kinhash.hashers.histogram_kernels import chi2_distances, intersections

            if self.kernel == "intersection":
                return intersections(view, self.landmarks) / np.float32(self.scale)
            return np.asarray(np.exp(chi2_distances(view, self.landmarks) / -self.scale))
        points = self._scaled(view)
        if self.kernel == "linear":
            return points @ self._landmark_factor
        norms = np.einsum("ij,ij->i", points, points)
        exponents: Matrix = (
            np.column_stack([points, norms, np.ones_like(norms)]) @ self._landmark_factor
        )
        np.exp(exponents, out=exponents)
        return exponents

    def _scaled(self, view: View) -> Matrix:
        # Centring first keeps float32 exact enough, however far the data lie from the origin.
        return np.asarray((view - self.mean) * self.scale**-0.5, np.float32)

    @cached_property
    def _landmark_factor(self) -> Matrix:
        """For rbf, [x, ‖x‖², 1] times this is -‖x - z‖², in one matrix product."""
        points = self._scaled(self.landmarks)
        if self.kernel == "linear":
            return points.T
        norms = np.einsum("ij,ij->i", points, points)
        return np.column_stack([2 * points, -np.ones_like(norms), -norms]).T


def fused(maps: Sequence[KernelMap], weights: NDArray[np.floating], views: list[View]) -> Matrix:
    """Σ weight · kernel, leaving out views of no weight."""
    total = np.zeros((len(views[0]), len(maps[0].landmarks)), np.float32)
    for kernel_map, weight, view in zip(maps, weights, views, strict=True):
        if weight:
            total += np.float32(weight) * kernel_map(view)
    return total


class KernelHasher(Hasher):
    """A method with one `kernel` for all views, or a list of them. Callables take any objects."""

    uses_supervision = True
    kernel: Kernel | Sequence[Kernel]
    kernel_maps_: list[KernelMap]
    view_weights_: NDArray[np.float64]
    coef_: NDArray[np.floating]
    intercept_: NDArray[np.floating]

    @property
    def fuses_views(self) -> bool:
        return True

    @abstractmethod
    def _fit_kernels(
        self, views: list[View], supervision: Supervision, rng: RandomState
    ) -> None: ...

    def _fit(self, views: list[View], supervision: Supervision, rng: RandomState) -> None:
        must_join = len(views) > 1 and not self.fuses_views
        if must_join and self.kernel not in ("rbf", "linear"):
            raise ValueError("kernel must be 'rbf' or 'linear' where several views are joined.")
        self.joiner_ = Joiner.fit(views) if must_join else None
        self._fit_kernels(self._joined(views), supervision, rng)

    def _project(self, views: list[View]) -> NDArray[np.floating]:
        K = fused(self.kernel_maps_, self.view_weights_, self._joined(views))
        return np.asarray(K @ self._landmark_coef() + self.intercept_)

    def _landmark_coef(self) -> NDArray[np.floating]:
        """The rows of `coef_` for the landmarks in `kernel_maps_`."""
        return self.coef_

    def _joined(self, views: list[View]) -> list[View]:
        return [self.joiner_(views)] if self.joiner_ else views

    def _kernel_maps(self, views: list[View], landmarks: list[View]) -> list[KernelMap]:
        return list(map(KernelMap.fit, self._kernels(len(views)), views, landmarks))

    def _kernels(self, n_views: int) -> list[Kernel]:
        if isinstance(self.kernel, str) or callable(self.kernel):
            return [self.kernel] * n_views
        if len(self.kernel) != n_views:
            raise ValueError(f"kernel has {len(self.kernel)} entries, but X has {n_views} views.")
        return list(self.kernel)

    def _as_views(self, X: Any) -> list[View]:
        listed = isinstance(self.kernel, list | tuple) and isinstance(X, list | tuple)
        parts = X if listed or is_list_of_views(X) else [X]
        views = []
        for position, kernel in enumerate(self._kernels(len(parts))):
            part, name = parts[position], name_of(position, len(parts))
            if callable(kernel) and getattr(part, "ndim", 1) != 2:
                views.append(np.fromiter(part, object, len(part)))
                continue
            views.append(as_matrix(part, name))
            if kernel in _FOR_HISTOGRAMS and views[-1].min() < 0:
                raise ValueError(f"Negative values in data: {name} must have none for {kernel!r}.")
        return aligned(views)
