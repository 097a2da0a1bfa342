"""The pictures that one picture may have been made from, by cutting, framing, turning or tilting.

Thumbnails choose a few *leads* among many candidates. Only the pixels can confirm one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash.copies.alignment import Warps
from kinhash.copies.placing import Fingerprints, Placings, place_closely, place_roughly

Numbers = NDArray[np.intp]

_LEAST_AREA = 0.07  # of the outer picture: the inner one is then 8 pixels a side of its thumbnail
# Of each side of a picture in a screenshot. A window that took in the ground would fit far worse.
_CLEAR_OF_A_FRAME = 0.7
_TRIED_TURNED = 3  # of the likeliest candidates
_REFINED = 24  # at most; about a quarter of the candidates
_DOUBT_BY_RANK = 0.2  # a rough misfit is multiplied by the candidate's rank to this power
# The misfit that is allowed grows with the area, as few pixels may agree by chance.
_MISFIT_OF_A_SPECK = 0.08
_MISFIT_BY_AREA = 0.65
_MOST_MISFIT = 0.35
_WORTH_ANOTHER_FIT = 2.5  # times what is allowed


class Lead(NamedTuple):
    """A picture whose thumbnail fits the query's."""

    number: int  # its row of the fingerprints
    warp: Warps  # (3, 3), from the query to it
    doubt: float  # from 0 to 1


def find_leads(
    query: NDArray[np.uint8], fingerprints: Fingerprints, holders: Numbers, held: Numbers
) -> list[Lead]:
    """The pictures that seem to hold the query, or to be held in it, the surest first.

    Parameters
    ----------
    query : (FINGERPRINT_BYTES,)
    fingerprints : (n, FINGERPRINT_BYTES)
    holders, held
        The rows to try in each role, the likeliest first.
    """
    leads = []
    queries = np.broadcast_to(query, fingerprints.shape)
    for place, warp, doubt in _placed(queries[holders], fingerprints[holders], middle=1):
        leads.append(Lead(int(holders[place]), warp, doubt))
    for place, warp, doubt in _placed(fingerprints[held], queries[held], _CLEAR_OF_A_FRAME):
        leads.append(Lead(int(held[place]), np.linalg.inv(warp), doubt))

    surest: dict[int, Lead] = {}
    for lead in sorted(leads, key=lambda one: one.doubt):
        surest.setdefault(lead.number, lead)
    return list(surest.values())


def doubts_of(placings: Placings) -> NDArray[np.float64]:
    """The misfits of close placings, as shares of what a true one may have."""
    areas = np.abs(np.linalg.det(placings.warps))
    allowed = np.minimum(_MISFIT_OF_A_SPECK + _MISFIT_BY_AREA * areas, _MOST_MISFIT)
    return np.asarray(placings.misfits / allowed)


def _placed(inners: Fingerprints, outers: Fingerprints, middle: float) -> list[Lead]:
    """The pairs that fit, with warps from the inner picture. The likeliest pairs come first."""
    if not len(inners):
        return []
    warps, misfits = place_roughly(inners, outers, _LEAST_AREA, _TRIED_TURNED, middle)
    ranks = np.arange(1, len(misfits) + 1)
    n_refined = np.clip(len(ranks) // 4, 2 * _TRIED_TURNED, _REFINED)
    chosen = np.argsort(misfits * ranks**_DOUBT_BY_RANK, kind="stable")[:n_refined]
    close = place_closely(inners[chosen], outers[chosen], warps[chosen])
    # A fit that began far out has seen the wrong patch, and may settle from where it ended.
    again = np.flatnonzero(doubts_of(close) < _WORTH_ANOTHER_FIT)
    closer = place_closely(inners[chosen[again]], outers[chosen[again]], close.warps[again])
    is_better = closer.misfits < close.misfits[again]
    close.warps[again[is_better]] = closer.warps[is_better]
    close.misfits[again[is_better]] = closer.misfits[is_better]
    fits = map(Lead, chosen.tolist(), close.warps, doubts_of(close).tolist())
    return [fit for fit in fits if fit.doubt < 1]
