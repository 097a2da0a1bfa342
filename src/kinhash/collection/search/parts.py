"""A search by a part: the pictures that hold it, and where."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np

from kinhash._util.boxes import Box
from kinhash.collection.ingest.source import Example
from kinhash.collection.results import Match
from kinhash.collection.search.filters import Scope
from kinhash.collection.search.query import probe_of
from kinhash.collection.search.ranking import UNLIKE_WEIGHT, rank_by_part
from kinhash.collection.search.searching import matches_of
from kinhash.collection.search.shortlist import SHORTLIST, nearest_to, widened
from kinhash.collection.search.snapshot import Snapshot
from kinhash.collection.search.sources import SourceFinder
from kinhash.collection.store.columns import Ids, as_ids, is_among
from kinhash.collection.store.manifest import PARTS, PARTS_FEATURES, PARTS_VIEW
from kinhash.errors import CollectionError
from kinhash.parts import scoring
from kinhash.parts.boxes import boxes_of
from kinhash.parts.layout import PART_BYTES, Rows, Vectors
from kinhash.parts.scan import RegionIndex

_SCANNED = 2 * SHORTLIST  # regions. Among no more pictures than that, all are scored.
_BY_THE_WHOLE = 200  # further pictures, which look most like the part as a picture

_log = logging.getLogger(__name__)


class _Holders:
    """The items of one commit that have parts. Their index is made when it is first needed."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._table = snapshot.table
        self.ids = self._table.having([PARTS], snapshot.ids)
        self._index: RegionIndex | None = None
        self._making_index = Lock()
        if len(self.ids) < len(snapshot.ids):
            _log.warning(
                "Parts are found in only %s of %s pictures and frames until `kinhash index` has "
                "finished.",
                f"{len(self.ids):,}",
                f"{len(snapshot.ids):,}",
            )

    def rows(self, ids: Ids) -> Rows:
        return self._table[PARTS].take(ids).reshape(-1, PART_BYTES).astype(np.uint8, copy=False)

    def near(self, part: Vectors, among: Ids, count: int) -> Ids:
        """Those of `among`, which are some of `ids`, that hold the nearest regions."""
        if len(among) <= count:
            return among
        with self._making_index:
            if self._index is None:
                self._index = RegionIndex(self._table.runs([PARTS], self.ids))
        is_allowed = None if len(among) == len(self.ids) else is_among(self.ids, among)
        return self.ids[self._index.nearest(part, count, is_allowed)]


_holders: WeakKeyDictionary[Snapshot, _Holders] = WeakKeyDictionary()


def require_parts(snapshot: Snapshot) -> None:
    """Refuse a collection that keeps no codes of its pictures' regions."""
    manifest = snapshot.manifest
    if manifest.recipe.source == "vectors":
        raise CollectionError("Parts are found in pictures, and these are vectors.")
    if PARTS_FEATURES not in manifest.recipe.features:
        features = ",".join([PARTS_FEATURES, *manifest.recipe.features])
        raise CollectionError(
            f"A search by a part needs the features {PARTS_FEATURES}. "
            f"Run `kinhash index --features {features}`."
        )
    is_searchable = manifest.fit is None or PARTS_VIEW in manifest.fit.columns
    if not manifest.column(PARTS) or not is_searchable:
        raise CollectionError(
            "This collection has no codes of parts yet. Run `kinhash index` to make them."
        )


def search_by_part(
    like: Sequence[Example],
    unlike: Sequence[Example],
    box: Box,
    answers: Mapping[int, bool],
    scope: Scope,
    k: int,
    finder: SourceFinder,
) -> list[Match]:
    """Find the pictures that hold the part `like[0]`, which was cut from `box` of its picture.

    The other examples are pictures that hold it, or that do not. The rest is as for `search`.
    """
    snapshot = finder.snapshot
    require_parts(snapshot)  # which an update may have dropped meanwhile
    if not len(snapshot.ids):
        return []
    if snapshot not in _holders:
        _holders[snapshot] = _Holders(snapshot)
    holders = _holders[snapshot]
    allowed = holders.ids if scope.ids is None else scope.ids[is_among(scope.ids, holders.ids)]
    if not len(allowed):
        return []
    query = like[0]
    assert query.part is not None
    probe = probe_of(query, snapshot)

    def candidates(among: Ids, count: int) -> Ids:
        assert query.part is not None
        near = holders.near(query.part, among, count)
        if len(near) == len(among):
            return near
        subset = None if len(among) == len(snapshot.ids) else among
        return np.union1d(near, nearest_to(probe, _BY_THE_WHOLE, subset, snapshot))

    # The part learns from all pictures, so that a filter only leaves results out.
    everywhere = candidates(holders.ids, _SCANNED)
    wholes = snapshot.scores(probe.vectors, everywhere)[0]
    part = scoring.expanded(query.part, holders.rows(everywhere), wholes)
    with_it = _regions_of(like[1:], holders)
    without_it = _regions_of(unlike, holders)
    part = scoring.steered(part, with_it, without_it, UNLIKE_WEIGHT)

    def nearest(count: int) -> Ids:
        is_the_same = count == _SCANNED and len(allowed) == len(holders.ids)
        return everywhere if is_the_same else candidates(allowed, count)

    said = dict(answers) | {item: True for example in like[1:] for item in example.ids}
    said |= {item: False for example in unlike for item in example.ids}
    certain = as_ids([*probe.own, *(item for item, is_alike in said.items() if is_alike)])
    shortlist = widened(nearest, max(_SCANNED, 10 * k), k, certain, allowed, snapshot)
    if not np.array_equal(shortlist.ids, everywhere):
        wholes = snapshot.scores(probe.vectors, shortlist.ids)[0]
    scores = scoring.score(part, holders.rows(shortlist.ids), wholes)

    origins = finder.of_part(query, probe, shortlist.ids[np.argsort(-scores)])
    best = rank_by_part(scores, probe.own, origins, said, shortlist).first(k)
    boxes = dict(zip(best.ids.tolist(), boxes_of(part, holders.rows(best.ids)), strict=True))
    boxes |= {item: origin.box for item, origin in origins.items()}
    boxes |= dict.fromkeys(probe.own.tolist(), box)
    matches = matches_of(best, [probe], {query.path}, scope, snapshot, finder.catalogue)[:k]
    return [replace(match, box=_rounded(boxes[match.id])) for match in matches]


def _regions_of(examples: Sequence[Example], holders: _Holders) -> Rows:
    """A row for each picture or frame that has any."""
    stored = as_ids(item for example in examples for item in example.ids)
    new = [example.regions for example in examples if example.regions is not None]
    return np.vstack([holders.rows(stored[is_among(stored, holders.ids)]), *new])


def _rounded(box: Box) -> Box:
    left, top, right, bottom = (round(edge, 4) for edge in box)
    return left, top, right, bottom
