"""Choosing the items that are worth ranking: by an index of their vectors, or by their codes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash.collection.search.query import Probe
from kinhash.collection.search.snapshot import Snapshot
from kinhash.collection.store.columns import Ids, is_among

SHORTLIST = 1000  # or ten times k, if that is more
CHECKED_FOR_COPIES = 64
_LONG_PICTURES = 32  # that are chosen by their pieces, or twice k if that is more
_MOST_SHARES = 4  # several queries share the shortlist, but each gets at least this share of it

# Given a count, the ids of so many items near each query.
Nearest = Callable[[int], Ids]


class Shortlist(NamedTuple):
    ids: Ids  # rising
    files: Ids  # for each, the number of its file: key frames of one video share it
    n_files: int


def shortlist_for(
    like: Sequence[Probe],
    is_steered: bool,
    k: int,
    certain: Ids,
    allowed: Ids | None,
    snapshot: Snapshot,
) -> Shortlist:
    """The items nearest to any of some examples, from enough files to give k results.

    Parameters
    ----------
    is_steered
        Whether the ranking will push some of them down.
    certain
        Items to include however far they are, if they are allowed.
    allowed
        The items to choose from, rising; None is all.
    """
    vectors = np.vstack([probe.vectors for probe in like])
    size = max(SHORTLIST // min(len(vectors), _MOST_SHARES), 10 * k)
    nearest: Nearest
    if snapshot.index is None:
        codes = np.vstack([probe.codes for probe in like])
        nearest = partial(_nearest_codes, snapshot, codes, allowed)
    else:
        nearest = partial(snapshot.index.nearest, vectors, allowed=allowed)
        if len(vectors) == 1 and not is_steered:  # the index's order is then the ranking's
            size = max(CHECKED_FOR_COPIES, 2 * k)
    views = np.vstack([probe.views for probe in like])
    long_ones = snapshot.near_by_a_piece(views, max(_LONG_PICTURES, 2 * k), allowed)
    return widened(nearest, size, k, np.concatenate([certain, long_ones]), allowed, snapshot)


def nearest_to(probe: Probe, count: int, allowed: Ids | None, snapshot: Snapshot) -> Ids:
    """About `count` items nearest to one picture, or all if there are no more. They rise."""
    candidates = snapshot.ids if allowed is None else allowed
    if len(candidates) <= count:
        return candidates
    if snapshot.index is None:
        ids = _nearest_codes(snapshot, probe.codes, allowed, count)
    else:
        ids = snapshot.index.nearest(probe.vectors, count, allowed)
    return np.union1d(ids, snapshot.near_by_a_piece(probe.views, _LONG_PICTURES, allowed))


def widened(
    nearest: Nearest, size: int, k: int, certain: Ids, allowed: Ids | None, snapshot: Snapshot
) -> Shortlist:
    """Ask for `size` items, and for more until they come from enough files to give k results."""
    candidates = snapshot.ids if allowed is None else allowed
    certain = certain[is_among(certain, candidates)]
    while True:
        ids = np.union1d(nearest(size), certain)
        files = snapshot.files_of(ids)
        if files is ids:  # each file is one item
            return Shortlist(ids, np.arange(len(ids)), len(ids))
        distinct, numbers = np.unique(files, return_inverse=True)
        if len(distinct) >= 2 * k or size >= len(candidates):
            return Shortlist(ids, numbers, len(distinct))
        size *= 4  # a few videos have filled the shortlist


def _nearest_codes(
    snapshot: Snapshot, codes: NDArray[np.uint8], allowed: Ids | None, count: int
) -> Ids:
    return snapshot.code_index.search(codes, count, allowed=allowed).ids
