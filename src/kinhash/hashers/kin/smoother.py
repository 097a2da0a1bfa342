"""What KinHash learns with no labels: to whiten rows, and draw them towards their neighbours."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.random import RandomState
from scipy import sparse

from kinhash._util.archive import Storable
from kinhash.hashers.core.arrays import Doubles, Floats, Indices, Matrix, row_dots, sample_rows
from kinhash.hashers.core.linalg import gram, principal_axes, unit_rows
from kinhash.hashers.kin.anchors import links_to, means_at_anchors, recentred
from kinhash.hashers.kin.limits import FEW_ROWS, MOST_AXES, MOST_ROWS

_NEIGHBOURS_A_ROOT = 0.5  # a row's neighbours, over the root of the number of anchors
_FURTHER_STEPS = 2
_OWN_WEIGHT = 0.12  # of a row, beside its neighbours' mean. It keeps a copy nearest.
_PRIOR_ROWS = 1600  # whitening acts as if it had seen so many more, with no direction favoured


class Looks(NamedTuple):
    """Some rows as a `Smoother` sees them. No supervision shapes any of it."""

    whitened: Matrix  # (n_rows, n_axes), of unit length
    smoothed: Matrix  # likewise
    links: sparse.csr_array  # (n_rows, n_anchors)

    def of(self, rows: Indices) -> "Looks":
        """Return those rows' alone."""
        return Looks(self.whitened[rows], self.smoothed[rows], self.links[rows])


@dataclass
class Smoother(Storable):
    """Maps unit rows to unit rows in which neighbourhoods are tighter. It extends to new rows.

    Attributes
    ----------
    axes : ndarray of shape (n_features, n_axes)
        The principal axes, shrunk along the directions in which neighbours differ.
    anchors : ndarray of shape (n_anchors, n_axes)
        Whitened rows or, where there are many, the centres of a few each.
    means : ndarray of shape (n_anchors, n_axes)
        Of each anchor's wider neighbourhood.
    n_nearest : int
        How many anchors a row is linked to.
    """

    axes: Matrix
    anchors: Matrix
    means: Matrix
    n_nearest: int

    @classmethod
    def fit(cls, X: Matrix, rng: RandomState) -> tuple[Self, Looks]:
        """Learn from X, of shape (n_rows, n_features): centred rows, scaled to unit length.

        Return the smoother, and the looks of X, or of a sample if it has over `MOST_ROWS`.
        """
        if len(X) > MOST_ROWS:
            X = X[sample_rows(len(X), MOST_ROWS, rng)]
        few = sample_rows(len(X), FEW_ROWS, rng)
        axes = principal_axes(X, MOST_AXES, rng)
        axes = axes @ _neighbours_whitening(unit_rows(X[few] @ axes))
        rows = unit_rows(X @ axes)

        anchors = rows if len(few) == len(rows) else recentred(rows[few], rows)
        n_nearest = _n_nearest(len(rows), len(anchors))
        links = links_to(anchors, rows, n_nearest)
        means = means_at_anchors(links, rows)
        for _ in range(_FURTHER_STEPS):
            means = means_at_anchors(links, links @ means)
        smoother = cls(axes, anchors, means, n_nearest)
        return smoother, smoother._smoothed(rows, links)

    def looks(self, X: Matrix) -> Looks:
        """Whiten and smooth X, of shape (n_rows, n_features)."""
        whitened = unit_rows(X @ self.axes)
        return self._smoothed(whitened, links_to(self.anchors, whitened, self.n_nearest))

    def _smoothed(self, whitened: Matrix, links: sparse.csr_array) -> Looks:
        drawn = links @ self.means
        # Unrelated neighbours cancel out in their mean. So a row with no relative stays put.
        drawn *= np.sqrt(row_dots(drawn, drawn))[:, None]
        drawn += _OWN_WEIGHT * whitened
        return Looks(whitened, unit_rows(drawn), links)


def whitening(scatter: Doubles, n_rows: int) -> Matrix:
    """Return the square matrix that evens out the variances in a `scatter` of so many rows."""
    variances, directions = np.linalg.eigh(scatter)
    return np.asarray(directions / np.sqrt(shrunk_variances(variances, n_rows)), np.float32)


def shrunk_variances(variances: Floats, n_rows: int) -> Floats:
    """Return them over their mean, and evened out: few rows leave some axes empty by chance."""
    return np.asarray(variances.clip(0) / max(variances.mean(), 1e-12) + _PRIOR_ROWS / n_rows)


def _neighbours_whitening(rows: Matrix) -> Matrix:
    """Whiten what a row does not share with its neighbours, as LDA does within classes."""
    shared = unit_rows(links_to(rows, rows, _n_nearest(len(rows), len(rows))) @ rows)
    residuals = rows - shared * row_dots(rows, shared)[:, None]
    return whitening(gram(residuals), len(rows))


def _n_nearest(n_rows: int, n_anchors: int) -> int:
    """Return how many anchors stand for those of a row's nearest that are likely of its kind."""
    return max(round(_NEIGHBOURS_A_ROOT * n_anchors**0.5 * n_anchors / n_rows), 2)
