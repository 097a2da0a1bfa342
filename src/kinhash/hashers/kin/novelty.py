"""Telling the rows that fit one of the classes from those of a kind that nobody has labelled.

A row's *lift* is the density of its nearest class's labelled rows around it, over that of all rows.
Labelled rows, each judged without itself, show what lift a member has. Where unlabelled rows are
often lower than that, there are novel classes among them.
"""

from itertools import pairwise

import numpy as np
from numpy.random import RandomState
from scipy import sparse

from kinhash.hashers.core.arrays import Indices, Mask, Matrix, runs_of, sample_rows
from kinhash.hashers.kin.limits import FEW_ROWS, ROWS_IN_CACHE

_BANDWIDTH = 0.1  # the fall in cosine at which a row counts e times less
_LEAST_LIFT = 0.1  # below this, a row fits no class whatever the others do
_SHARE_OF_USUAL_LIFT = 0.4  # that a row needs, once there is a sign of novel classes
_STANDARD_ERRORS = 3
_MARGIN = 1.1  # a factor of lift that proves nothing, since neighbours' lifts are not independent


class NoveltyDetector:
    """Judges points by a sample of each class's rows, and one of all rows.

    Parameters
    ----------
    smoothed : ndarray of shape (n_rows, n_axes)
        Unit rows.
    tags : sparse array of shape (n_rows, n_classes)
        With at least one class.
    random_rows : ndarray of int
        Up to a few thousand, which stand for all the data.
    rng : RandomState

    Attributes
    ----------
    finds_novel_classes : bool
    """

    def __init__(
        self, smoothed: Matrix, tags: sparse.csr_array, random_rows: Indices, rng: RandomState
    ) -> None:
        self._smoothed = smoothed
        self._random_rows = random_rows
        self._keys, self._by_class = _some_of_each_class(tags, rng)
        self._least_lift = _LEAST_LIFT
        self.finds_novel_classes = False

        # Without itself, the only labelled row of a class looks just like a novel one.
        has_classmate = tags[self._keys] @ (tags.sum(axis=0) > 1) > 0
        others = random_rows[np.diff(tags.indptr)[random_rows] == 0]
        if has_classmate.mean() < 0.5 or not len(others):
            return
        members = np.unique(self._keys[has_classmate])
        members_lifts = self._lifts(smoothed[members], members)
        if _are_lower(self._lifts(smoothed[others], others), members_lifts):
            self.finds_novel_classes = True
            usual_lift = float(np.median(members_lifts))
            self._least_lift = max(_SHARE_OF_USUAL_LIFT * usual_lift, _LEAST_LIFT)

    def inlier_scores(self, points: Matrix, rows: Indices | None = None) -> Matrix:
        """Return each unit point's chance of being of one of the classes.

        If the points are rows of `smoothed`, give those `rows`, so that none vouches for itself.
        """
        if rows is None:
            rows = np.full(len(points), -1)
        odds = np.square(self._lifts(points, rows) / self._least_lift)
        return np.asarray(odds / (1 + odds))

    def _lifts(self, points: Matrix, rows: Indices) -> Matrix:
        keys = self._smoothed[self._keys]
        everybody = self._smoothed[self._random_rows]
        sizes = self._by_class.sum(axis=0)
        lifts = np.empty(len(points), np.float32)
        for run in runs_of(len(points), ROWS_IN_CACHE):
            is_key = rows[run, None] == self._keys
            class_sums = _kernel(points[run], keys, is_key) @ self._by_class
            densities = class_sums / (sizes - is_key @ self._by_class).clip(1)
            to_everybody = _kernel(points[run], everybody, rows[run, None] == self._random_rows)
            lifts[run] = densities.max(axis=1) / to_everybody.mean(axis=1).clip(1e-12)
        return lifts


def _kernel(points: Matrix, keys: Matrix, is_itself: Mask) -> Matrix:
    weights = points @ keys.T
    weights -= 1
    weights /= _BANDWIDTH
    np.exp(weights, out=weights)
    weights[is_itself] = 0
    return weights


def _some_of_each_class(
    tags: sparse.csr_array, rng: RandomState
) -> tuple[Indices, sparse.csr_array]:
    """Labelled rows, and a 0/1 matrix of the class for which each was drawn."""
    by_class = tags.tocsc()
    most = FEW_ROWS // tags.shape[1] + 2
    drawn = [
        by_class.indices[start + sample_rows(stop - start, most, rng)]
        for start, stop in pairwise(by_class.indptr)
    ]
    classes = np.repeat(np.arange(len(drawn)), [len(rows) for rows in drawn])
    one_hot = sparse.eye_array(len(drawn), dtype=np.float32, format="csr")
    return np.concatenate(drawn), one_hot[classes]


def _are_lower(others: Matrix, members: Matrix) -> bool:
    """Compare two samples as Kolmogorov's test does, but only up to the members' median.

    Higher up they differ anyway, because a member is judged by one label fewer.
    """
    places = members[members <= np.median(members)]
    members_below = np.searchsorted(np.sort(members), places) / len(members)
    others_below = np.searchsorted(np.sort(others), places / _MARGIN) / len(others)
    error = 0.5 * (1 / len(members) + 1 / len(others)) ** 0.5
    return bool((others_below - members_below > _STANDARD_ERRORS * error).any())
