"""An anchor graph: any row, old or new, is linked to the stored points that it is nearest."""

import numpy as np
from scipy import sparse

from kinhash.hashers.core.arrays import Matrix, runs_of
from kinhash.hashers.core.linalg import unit_rows
from kinhash.hashers.kin.limits import ROWS_IN_CACHE

_SMALL_LEAD = 0.002  # below it a weight is linear, as a root would magnify rounding


def links_to(anchors: Matrix, rows: Matrix, n_nearest: int) -> sparse.csr_array:
    """Weigh each unit row's nearest unit anchors.

    An anchor weighs about the root of its lead over the first that is left out. So the weights
    change smoothly as a row moves, and a picture and its copy get nearly the same.

    Returns
    -------
    sparse array of shape (n_rows, n_anchors)
        Each row sums to 1. Where the nearest anchors all tie, as copies do, it is empty.
    """
    n_left_out = max(len(anchors) - n_nearest, 1)
    blocks = [sparse.csr_array((0, len(anchors)), dtype=np.float32)]
    for run in runs_of(len(rows), ROWS_IN_CACHE):
        cosines = rows[run] @ anchors.T
        best_left_out = np.partition(cosines, n_left_out - 1, axis=1)[:, n_left_out - 1]
        is_near = cosines > best_left_out[:, None]
        row, anchor = np.divmod(np.flatnonzero(is_near), len(anchors))
        leads = cosines[row, anchor] - best_left_out[row]
        weights = leads / np.sqrt(leads + _SMALL_LEAD)
        weights /= np.bincount(row, weights)[row]
        blocks.append(sparse.csr_array((weights, (row, anchor)), shape=cosines.shape))
    return sparse.csr_array(sparse.vstack(blocks, format="csr"))


def means_at_anchors(links: sparse.csr_array, values: Matrix) -> Matrix:
    """Return (n_anchors, n_values): the mean of `values` over the rows linked to each anchor."""
    return np.asarray(links.T @ values / links.sum(axis=0).clip(1e-6)[:, None])


def recentred(centres: Matrix, rows: Matrix) -> Matrix:
    """Take one step of k-means on unit rows. A centre that no row is nearest to stays put."""
    runs = runs_of(len(rows), ROWS_IN_CACHE)
    nearest = np.hstack([(rows[run] @ centres.T).argmax(axis=1) for run in runs])
    members = sparse.eye_array(len(centres), dtype=np.float32, format="csr")[nearest]
    return unit_rows(np.asarray(members.T @ rows + 1e-3 * centres))
