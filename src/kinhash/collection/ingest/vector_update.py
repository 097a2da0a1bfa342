"""Storing the user's vectors. All of one update's come in one commit, or none of them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinhash.collection.ingest.update import NewRows, Update
from kinhash.collection.results import UpdateReport
from kinhash.collection.store.catalogue import KEY_BYTES, FileRecord, ItemRecord
from kinhash.collection.store.columns import Ids, as_ids
from kinhash.collection.store.manifest import (
    DEFAULT_METRIC,
    NAMES,
    USER,
    VECTORS,
    Blob,
    Column,
    Recipe,
    View,
)
from kinhash.collection.store.names import name_rows
from kinhash.errors import CollectionError, DataError
from kinhash.hashers.core.views import as_views, widths_of
from kinhash.media.walking import Stamp
from kinhash.tables.batches import Batch

_VALUES_AT_ONCE = 1 << 22
_NO_STAMP = Stamp(0, 0, 0)


def id_digest(name: str) -> bytes:
    """The first half of an item's digest. Labels are tied to it, so they outlive a new vector."""
    return blake2b(os.fsencode(name), digest_size=KEY_BYTES).digest()


def vector_digest(vector: NDArray[np.float32]) -> bytes:
    """The second half, by which a repair vouches for a row."""
    return blake2b(vector.data, digest_size=KEY_BYTES).digest()


class VectorUpdate:
    def __init__(self, update: Update, prune: bool, metric: str | None) -> None:
        self.update = update
        self.writer = update.writer
        self.prune = prune
        self.metric = metric
        self.report = UpdateReport()
        self.seen: set[str] = set()
        self.changed: dict[str, bytes] = {}  # the digests, in the order of their rows

    def run(self, given: Iterable[tuple[Any, ...]], unwanted: list[str]) -> UpdateReport:
        update = self.update
        writer = self.writer
        batches = map(_as_batch, given)
        first = next(batches, None)
        recipe = self._recipe(first)
        recipe = replace(recipe, metric=self.metric or recipe.metric)
        update.check(recipe, sum(recipe.widths))
        views = tuple(map(View, recipe.features, recipe.widths))
        empty_columns = [Column(VECTORS, USER, views=views), Column(NAMES, maker="catalogue")]
        update.begin([writer.manifest.column(empty.name) or empty for empty in empty_columns])

        widths = dict(zip(recipe.features, recipe.widths, strict=True))
        runs = self._changed_rows(chain([first], batches) if first else (), widths)
        first_run = next(runs, None)
        values = None
        try:
            if first_run is not None:
                values = writer.blobs.write_runs(VECTORS, chain([first_run], runs))
            gone = self._to_remove(unwanted)
        except DataError:
            writer.sweep()
            raise

        if values or gone or writer.is_new:
            self._store(values, gone)
        self._fill_names()
        return replace(self.report, removed=len(gone))

    def _store(self, values: Blob | None, gone: list[str]) -> None:
        writer = self.writer
        self.update.progress("Storing", 0, None)
        first_item, removed = self._next_and_removed()
        scan = replace(writer.manifest.scan, has_numbered_ids=self._are_ids_numbers(gone))
        writer.manifest = replace(writer.manifest, scan=scan)
        items = dict(enumerate(map(ItemRecord, self.changed.values()), first_item))
        files: dict[str, FileRecord | None] = {
            name: FileRecord(_NO_STAMP, digest) for name, digest in self.changed.items()
        }
        files |= dict.fromkeys(gone)
        rows = {}
        if values:
            ids = np.arange(first_item, first_item + len(items))
            rows = {VECTORS: NewRows(ids, values), NAMES: self._names(ids, self.changed.items())}
        self.update.add(files, items, rows, retired=removed, is_all=first_item == 1)

    def _fill_names(self) -> None:
        """Format 1 had no such column, and a repair may have dropped some of it."""
        table = self.writer.table()
        lacking = table.lacking(NAMES, table[VECTORS].ids)
        if not len(lacking):
            return
        with self.writer.reading() as catalogue:
            showings = sorted(catalogue.showings(lacking.tolist()))
        if showings:
            ids = as_ids(one.id for one in showings)
            named = [(one.path, one.item.digest) for one in showings]
            self.update.add({}, {}, {NAMES: self._names(ids, named)})

    def _names(self, ids: Ids, named: Iterable[tuple[str, bytes]]) -> NewRows:
        owners, rows = name_rows(ids, named)
        return NewRows(owners, self.writer.blobs.write_runs(NAMES, [rows]))

    def _recipe(self, first: Batch | None) -> Recipe:
        recipe = self.writer.manifest.recipe
        if recipe.source == "vectors" and recipe.widths:
            return recipe
        if not self.writer.is_new:
            raise CollectionError(
                f"{self.writer.store.path} holds a folder's pictures. Keep your vectors in another."
            )
        if not first:
            raise DataError("A new collection needs at least one vector.")
        widths = tuple(widths_of(first.X))
        names = tuple(first.view_names())
        return replace(
            recipe, source="vectors", features=names, widths=widths, metric=DEFAULT_METRIC
        )

    def _changed_rows(
        self, batches: Iterable[Batch], widths: dict[str, int]
    ) -> Iterator[NDArray[np.float32]]:
        """The vectors that are new or differ. Only their ids stay in memory."""
        step = max(_VALUES_AT_ONCE // sum(widths.values()), 1)
        for batch in batches:
            names = self._new_names(batch)
            for start in range(0, len(names), step):
                run = slice(start, start + step)
                vectors = batch.joined(widths, run)
                rows = self._note_changes(batch, names[run], vectors)
                if rows:
                    yield vectors if len(rows) == len(vectors) else vectors[rows]
            self.update.progress("Reading", len(self.seen), None)

    def _new_names(self, batch: Batch) -> list[str]:
        names = batch.id_names()
        if len(names) != len(batch.X[0]):
            raise ValueError(f"There are {len(names):,} ids for {len(batch.X[0]):,} vectors.")
        for name in names:
            if name in self.seen:
                raise batch.error(f"The id {name!r} is given twice.")
            self.seen.add(name)
        return names

    def _note_changes(
        self, batch: Batch, names: list[str], vectors: NDArray[np.float32]
    ) -> list[int]:
        """Return the rows that changed."""
        known = self._known(names)
        rows = []
        for row, (name, vector) in enumerate(zip(names, vectors, strict=True)):
            digest = id_digest(name) + vector_digest(vector)
            if name not in known:
                self.report.added += 1
            elif known[name].digest == digest:
                self.report.unchanged += 1
                continue
            elif batch.is_numbered and not self.prune:
                raise batch.error(self._replacing_unasked(name))
            else:
                self.report.updated += 1
            self.changed[name] = digest
            rows.append(row)
        return rows

    def _replacing_unasked(self, name: str) -> str:
        last = max(map(int, filter(str.isdecimal, self._known(None))), default=0)
        return (
            f"The rows have no ids, and row {name} would replace another vector of that "
            f"number. Add them with --first-id {last + 1}, or replace with --first-id 0."
        )

    def _to_remove(self, unwanted: list[str]) -> list[str]:
        both = self.seen.intersection(unwanted)
        if both:
            raise DataError(f"The id {min(both)!r} is both given and to be removed.")
        known = self._known(None if self.prune else unwanted)
        for name in unwanted:
            if name not in known:
                raise DataError(f"The id {name!r} is not in the collection. None was removed.")
        return [name for name in known if name not in self.seen]

    def _known(self, names: list[str] | None) -> dict[str, FileRecord]:
        if self.writer.is_new:
            return {}
        with self.writer.reading() as catalogue:
            return catalogue.files(names)

    def _next_and_removed(self) -> tuple[int, list[int]]:
        """The next id, and the absent items: a vector that comes back is a new item."""
        if self.writer.is_new:
            return 1, []
        with self.writer.reading() as catalogue:
            return catalogue.next_item(), catalogue.absent_items()

    def _are_ids_numbers(self, gone: list[str]) -> bool:
        if not all(map(_is_number, self.changed)):
            return False
        if self.writer.is_new or self.writer.manifest.scan.has_numbered_ids:
            return True
        return bool(gone) and all(map(_is_number, self._known(None).keys() - gone))


def _is_number(name: str) -> bool:
    """A whole number from 0 up that fits int64, with no leading zeros."""
    return name.isdecimal() and len(name) < 20 and str(int(name)) == name and int(name) < 2**63


def _as_batch(given: tuple[Any, ...]) -> Batch:
    batch = Batch(*given)
    return batch._replace(X=as_views(batch.X))
