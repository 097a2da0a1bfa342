"""Pairs of which one picture may be a strong crop of the other.

Each picture is looked for in the thumbnails of the few that are most like it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash._util.threads import parallel_map
from kinhash.copies.alignment import Warps
from kinhash.copies.links import Link
from kinhash.copies.placing import Fingerprints, place_closely, place_roughly
from kinhash.copies.sources import Numbers, doubts_of
from kinhash.index import HammingIndex
from kinhash.index.state import MAX_BITS
from kinhash.parts.layout import Rows
from kinhash.parts.matching import match_row

_NEIGHBOURS = 96  # by their views, whose regions are then compared
_TRIED = 6  # of those
_TRIED_WITHOUT_REGIONS = 16
_LEAST_AREA = 0.21  # a step below a quarter
_MOST_AREA = 0.8  # `candidates` finds what shows more
_MOST_ROUGH_MISFIT = 0.4
_MOST_DOUBT = 0.7  # stricter than a search is, as every false link costs two decodings
_BATCH = 128


class Described(NamedTuple):
    """What is known of n pictures without decoding them."""

    fingerprints: Fingerprints
    views: NDArray[np.floating]  # (n, width), in any units
    regions: Rows | None


def find_crop_links(pictures: Described, is_new: NDArray[np.bool_]) -> dict[tuple[int, int], Link]:
    """Link crops to their sources, by pair of rows, of which the lower comes first.

    Two pictures that are both old are not looked at.
    """
    views = pictures.views[:, :MAX_BITS]
    codes = np.packbits(views > views.mean(axis=0, dtype=np.float32), axis=1)
    index = HammingIndex(views.shape[1], n_threads=1)
    index.add(codes)
    n_neighbours = _TRIED_WITHOUT_REGIONS if pictures.regions is None else _NEIGHBOURS

    def links_of(batch: Numbers) -> dict[tuple[int, int], Link]:
        neighbours = index.search(codes[batch], n_neighbours + 1).ids
        pairs = [
            _pairs(row, some[some != row], pictures.regions, is_new)
            for row, some in zip(batch, neighbours, strict=True)
        ]
        return _placed(np.vstack(pairs), pictures.fingerprints)

    new = np.flatnonzero(is_new)
    batches = [new[start : start + _BATCH] for start in range(0, len(new), _BATCH)]
    return {pair: link for some in parallel_map(links_of, batches) for pair, link in some.items()}


def _pairs(row: int, near: Numbers, regions: Rows | None, is_new: NDArray[np.bool_]) -> Numbers:
    """Rows of (crop, source) to try for a new picture. An old one does not look for itself."""
    holders = near
    held = near
    if regions is not None:
        matching = match_row(regions[row], regions[near])
        holders = near[np.argsort(-matching.of_vectors.sum(axis=1))[:_TRIED]]
        held = near[np.argsort(-matching.of_regions.sum(axis=1))[:_TRIED]]
    as_crop = [(row, holder) for holder in holders]
    as_source = [(crop, row) for crop in held[~is_new[held]]]
    return np.array(as_crop + as_source, np.intp).reshape(-1, 2)


def _placed(pairs: Numbers, fingerprints: Fingerprints) -> dict[tuple[int, int], Link]:
    crops, sources = fingerprints[pairs.T]
    warps, misfits = place_roughly(crops, sources, _LEAST_AREA, n_turned=0)
    likely = np.flatnonzero((misfits < _MOST_ROUGH_MISFIT) & _is_strong(warps))
    close = place_closely(crops[likely], sources[likely], warps[likely])

    links = {}
    for place in np.flatnonzero((doubts_of(close) < _MOST_DOUBT) & _is_strong(close.warps)):
        crop, source = pairs[likely[place]].tolist()
        link = Link.of(close.warps[place], 1 - close.misfits[place])
        links[min(crop, source), max(crop, source)] = link if crop < source else link.swapped()
    return links


def _is_strong(warps: Warps) -> NDArray[np.bool_]:
    return np.asarray(np.abs(np.linalg.det(warps)) < _MOST_AREA)
