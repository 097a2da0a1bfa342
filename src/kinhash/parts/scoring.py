"""How surely pictures hold a part, and sharpening the part by the pictures that do."""

import numpy as np
from numpy.typing import NDArray

from kinhash.hashers.core.linalg import unit_rows
from kinhash.parts.layout import Rows, Vectors, as_vectors, codes_in
from kinhash.parts.matching import match_vectors

Scores = NDArray[np.float64]

_BY_CHANCE = 0.1  # about the cosine to the nearest region of a picture that lacks the part
_WHOLE_WEIGHT = 0.15  # of the whole pictures' similarity, which knows the kind of scene
_N_LEADERS = 6
_ROUNDS = 2
_LEADERS_WEIGHT = 3.0  # against the part's own vectors


def score(part: Vectors, rows: Rows, wholes: Scores) -> Scores:
    """Score pictures, from about 0 to 1.

    Parameters
    ----------
    part : (n_vectors, CODE_BITS)
    rows : (n, PART_BYTES)
    wholes : (n,), the cosine of each whole picture to the part, taken as a picture
    """
    # Squares favour one sure match over several faint ones, as a part has some ground around it.
    surplus = (match_vectors(part, rows).of_vectors - _BY_CHANCE).clip(0)
    by_regions = np.sqrt(np.mean(surplus**2, axis=1, dtype=np.float64))
    return np.asarray(by_regions + _WHOLE_WEIGHT * wholes)


def expanded(part: Vectors, rows: Rows, wholes: Scores) -> Vectors:
    """Move a part towards its matches in the best pictures: query expansion (Chum et al., 2007).

    Cut out and enlarged, a thing looks unlike itself in a scene. Its first matches bridge that.
    The parameters are those of `score`.
    """
    moved = part
    for _ in range(_ROUNDS):
        scores = score(moved, rows, wholes)
        leaders = np.argsort(-scores, kind="stable")[: _N_LEADERS + 1]
        leads = np.sqrt(scores[leaders] - scores[leaders[-1]])
        if not leads.any():
            break
        matches = np.tensordot(leads / leads.sum(), nearest_regions(moved, rows[leaders]), axes=1)
        moved = unit_rows(part + _LEADERS_WEIGHT * matches).astype(np.float32)
    return moved


def steered(part: Vectors, holders: Rows, others: Rows, unlike_weight: float) -> Vectors:
    """Move a part towards its matches in pictures that hold it, and away from those in others."""
    towards = part + nearest_regions(part, holders).sum(axis=0)
    away = nearest_regions(part, others).sum(axis=0) / max(len(others), 1)
    return unit_rows(unit_rows(towards) - unlike_weight * away).astype(np.float32)


def nearest_regions(part: Vectors, rows: Rows) -> Vectors:
    """In each picture, the region nearest to each vector: (n, n_vectors, CODE_BITS)."""
    regions = match_vectors(part, rows).regions
    return as_vectors(np.take_along_axis(codes_in(rows), regions[:, :, None], axis=1))
