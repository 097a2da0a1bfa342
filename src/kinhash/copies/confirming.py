"""Confirming by their pixels that a query and some leads show one picture."""

from collections.abc import Callable, Sequence
from functools import partial
from math import log2
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from kinhash._util.boxes import Box
from kinhash.copies.alignment import Warps
from kinhash.copies.cutting import NEARLY_ALL, is_telling, share_of_outer
from kinhash.copies.placing import boxes_of
from kinhash.copies.provenance import are_other_shots
from kinhash.copies.residuals import Residuals
from kinhash.copies.sources import Lead
from kinhash.copies.stills import look
from kinhash.errors import UnreadableImageError
from kinhash.media import Picture, read_metadata

_MOST_DECODED = 6
_MOST_MISSES = 3
# These two are amounts of agreement.
_FOR_TWICE_THE_SIDE = 0.015
_AS_GOOD = 0.012


class Shown(NamedTuple):
    """A picture to compare."""

    draw: Callable[[int], Picture]  # takes a side, as `read_picture` does
    file: Path | None  # whose capture time is the picture's


class Confirmed(NamedTuple):
    """A lead whose pixels the query shows."""

    number: int  # the lead's
    shortfall: float  # by which it fits worse than the best
    box: Box  # where the query lies in it, as fractions

    @property
    def is_source(self) -> bool:
        """Whether no other fits clearly better."""
        return self.shortfall <= _AS_GOOD


def confirm(
    query: Shown, leads: Sequence[Lead], shown: Callable[[int], Shown | None]
) -> list[Confirmed]:
    """Judge the first few leads, as `duplicates` would judge copies.

    `shown` opens a lead by its number, or gives None if its file has gone.
    """
    fits: dict[int, Residuals] = {}
    n_misses = 0
    for lead in leads[:_MOST_DECODED]:
        candidate = shown(lead.number)
        residuals = candidate and _fit(query, candidate, lead)
        if residuals:
            fits[lead.number] = residuals
        else:
            n_misses += 1
        if n_misses == _MOST_MISSES:
            break

    merits = {number: _merit(fit) for number, fit in fits.items()}
    confirmed = []
    for number, fit in fits.items():
        left, top, right, bottom = boxes_of(fit.warp[None])[0].tolist()
        shortfall = max(merits.values()) - merits[number]
        confirmed.append(Confirmed(number, shortfall, (left, top, right, bottom)))
    return confirmed


def _merit(residuals: Residuals) -> float:
    """A smaller copy hides the query's noise, so agreement counts for more at a larger size."""
    return residuals.agreement + _FOR_TWICE_THE_SIDE * log2(residuals.side)


def _fit(query: Shown, candidate: Shown, lead: Lead) -> Residuals | None:
    try:
        if _are_other_shots(query, candidate, lead.warp):
            return None
        looking = partial(look, partial(_image, query), partial(_image, candidate))
        residuals = looking(lead.warp)
        if residuals and not is_telling(residuals):  # it may not have settled yet
            residuals = looking(residuals.warp)
    except (UnreadableImageError, OSError):
        return None
    return residuals if residuals and is_telling(residuals) else None


def _are_other_shots(query: Shown, candidate: Shown, warp: Warps) -> bool:
    """A screenshot has a time of its own, so times tell only between pictures of one extent."""
    if not query.file or not candidate.file or share_of_outer(warp) < NEARLY_ALL:
        return False
    return are_other_shots(read_metadata(query.file), read_metadata(candidate.file))


def _image(shown: Shown, side: int) -> Image.Image:
    return Image.fromarray(shown.draw(side))
