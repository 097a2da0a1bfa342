"""The stored pictures that a query was made from, or that it holds."""

from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kinhash.collection.ingest.source import Example
from kinhash.collection.search.query import Probe
from kinhash.collection.search.shortlist import nearest_to
from kinhash.collection.search.snapshot import Snapshot
from kinhash.collection.store.catalogue import Catalogue
from kinhash.collection.store.columns import Ids, without
from kinhash.collection.store.manifest import FINGERPRINT, PARTS
from kinhash.collection.store.unchanged import file_in, is_unchanged

if TYPE_CHECKING:
    from kinhash.copies.confirming import Confirmed, Shown


class _Effort(NamedTuple):
    """How many items each stage looks at."""

    nearest: int  # whose regions are compared with the query's
    holders: int  # whose thumbnails are searched for the query
    held: int  # whose thumbnails are looked for in the query


# Describing a new picture takes much longer than either. A stored one is otherwise found at once.
_FOR_A_NEW_PICTURE = _Effort(2000, 256, 160)
_FOR_A_STORED_PICTURE = _Effort(256, 32, 16)
_FOR_A_PART = _Effort(0, 32, 8)


Origins = dict[int, "Confirmed"]  # the items whose pixels a query shows


class SourceFinder(NamedTuple):
    """It decodes a stored file only if that one's thumbnail fits the query."""

    snapshot: Snapshot
    catalogue: Catalogue
    folder: Path

    def of_picture(self, example: Example, probe: Probe, allowed: Ids | None) -> Origins:
        """Look among the `allowed` items, which rise; None is all."""
        if probe.fingerprint is None:
            return {}
        if example.views is None:
            return self._near(example, probe, allowed, probe.own, _FOR_A_STORED_PICTURE)
        near = nearest_to(probe, _FOR_A_NEW_PICTURE.nearest, allowed, self.snapshot)
        twins = self._twins(probe, near)
        if not len(twins):
            return self._placed(example, probe, near, _FOR_A_NEW_PICTURE)
        # The pixels of a stored picture find what its item would, and that item too.
        origins = self._near(example, probe, allowed, twins, _FOR_A_STORED_PICTURE)
        return origins | self._among(example, probe, twins, twins[:0])

    def of_part(self, example: Example, probe: Probe, best_first: Ids) -> Origins:
        """Look among the items that seem to hold a part."""
        ids = without(best_first, probe.own)
        return self._among(example, probe, ids[: _FOR_A_PART.holders], ids[: _FOR_A_PART.held])

    def _near(
        self, example: Example, probe: Probe, allowed: Ids | None, own: Ids, effort: _Effort
    ) -> Origins:
        near = nearest_to(probe, effort.nearest, allowed, self.snapshot)
        return self._placed(example, probe, without(near, own), effort)

    def _placed(self, example: Example, probe: Probe, ids: Ids, effort: _Effort) -> Origins:
        if not len(ids):
            return {}
        holders, held = self._likeliest(probe, ids)
        return self._among(example, probe, holders[: effort.holders], held[: effort.held])

    def _twins(self, probe: Probe, ids: Ids) -> Ids:
        """Those with the query's very code and fingerprint."""
        alike = ids[(self.snapshot.codes(ids) == probe.codes).all(axis=1)]
        alike, fingerprints = self.snapshot.fingerprints(alike)
        return alike[(fingerprints == probe.fingerprint).all(axis=1)] if len(alike) else alike

    def _likeliest(self, probe: Probe, ids: Ids) -> tuple[Ids, Ids]:
        """Order items by how much of the query they show, and by how much of them it shows."""
        with_regions, rows = self.snapshot.table[PARTS].rows_of(ids)
        if probe.regions is None or len(with_regions) < len(ids):
            by_similarity = ids[np.argsort(-self.snapshot.scores(probe.vectors, ids)[0])]
            return by_similarity, by_similarity
        from kinhash.parts.matching import match_row

        matching = match_row(probe.regions, rows)
        holders = ids[np.argsort(-matching.of_vectors.mean(axis=1))]
        return holders, ids[np.argsort(-matching.of_regions.mean(axis=1))]

    def _among(self, example: Example, probe: Probe, holders: Ids, held: Ids) -> Origins:
        from kinhash.copies.sources import find_leads

        assert probe.fingerprint is not None
        ids, fingerprints = self.snapshot.table[FINGERPRINT].rows_of(np.union1d(holders, held))
        is_usable = fingerprints.any(axis=-1)  # format 1 stored zeros for key frames
        ids = ids[is_usable]
        rows = [ids.searchsorted(some[np.isin(some, ids)]) for some in (holders, held)]
        leads = find_leads(probe.fingerprint, fingerprints[is_usable], *rows) if len(ids) else []
        if not leads:
            return {}

        from kinhash.copies.confirming import Shown, confirm

        query = Shown(example.draw, example.file) if example.draw else self._shown(probe.own[0])
        if query is None:
            return {}
        confirmed = confirm(query, leads, lambda number: self._shown(ids[number]))
        return {int(ids[one.number]): one for one in confirmed}

    def _shown(self, item: int) -> "Shown | None":
        """None if no file holds the item now."""
        from kinhash.copies.confirming import Shown
        from kinhash.media import picture_at

        showings = self.catalogue.showings([int(item)])
        for path, record in self.catalogue.files(one.path for one in showings).items():
            file = file_in(self.folder, path)
            if is_unchanged(file, record):
                time, page = showings[0].item.place
                return Shown(cache(partial(picture_at, file, time, page)), file)
        return None
