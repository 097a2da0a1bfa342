"""Filling the columns that a folder's items lack, new items included."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinhash.collection.ingest.makers import maker_of
from kinhash.collection.ingest.reading import (
    FileResult,
    ItemRows,
    Job,
    Reader,
    Stored,
    changed_meanwhile,
)
from kinhash.collection.ingest.update import NewRows, Update, lacking_ids
from kinhash.collection.store.catalogue import FileRecord, ItemRecord, Place
from kinhash.collection.store.columns import as_ids

CHECKPOINT_SECONDS = 3.0  # the most work that a crash can lose

_LACKS_NOTHING = Stored(is_whole=True, lacking={})


class Filling:
    def __init__(self, update: Update, folder: Path, columns: Sequence[str]) -> None:
        self.update = update
        self.folder = folder
        self.columns = columns
        self._ids: dict[tuple[bytes, Place], int] = {}  # of the items that may get rows
        self._unfinished: set[bytes] = set()  # the content that lacks something
        self._stored = self._survey()
        self.described: set[bytes] = set()  # the content that got new views
        self._made: set[int] = set()  # twins are read twice, and stored once

        # Since the last checkpoint:
        self._files: dict[str, FileRecord] = {}
        self._new_items: dict[int, ItemRecord] = {}
        self._rows: dict[str, dict[int, NDArray[Any]]] = defaultdict(dict)

    def run(
        self, changed: Sequence[str], unchanged: Mapping[str, FileRecord]
    ) -> Iterator[FileResult]:
        """Read the files that changed, and one of each unchanged content that lacks something.

        Yields each file's last result.
        """
        lacking = {
            record.digest: path
            for path, record in unchanged.items()
            if record.digest in self._unfinished
        }
        jobs = [*map(Job, changed), *(Job(path, digest) for digest, path in lacking.items())]
        if not jobs:
            return
        jobs.sort(key=lambda job: job.path)

        update = self.update
        update.progress("Reading", 0, len(jobs))
        n_done = 0
        saved_at = time.monotonic()
        with closing(update.executor.read(self._reader(), jobs)) as results:
            for result in results:
                known = unchanged.get(result.path)
                if known and result.record and result.record.stamp != known.stamp:
                    result = changed_meanwhile(result.path)
                self._take(result, is_known=result.record == known)
                if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                    self._save()
                    saved_at = time.monotonic()
                if result.is_done:
                    n_done += 1
                    yield result
                update.progress("Reading", n_done, len(jobs))
        self._save()

    def _survey(self) -> dict[bytes, Stored]:
        """What each stored content lacks. Absent content counts, as it may come back."""
        writer = self.update.writer
        with writer.reading() as catalogue:
            self._next_item = catalogue.next_item()
            is_whole = catalogue.whole_digests()
            ids = as_ids(catalogue.all_items())
            table = writer.table()
            lacking = defaultdict(list)
            for name in self.columns:
                for item in lacking_ids(table, catalogue, name, ids).tolist():
                    lacking[item].append(name)

            records = catalogue.items(lacking, with_absent=True)
            places = defaultdict(list)
            for item, record in records.items():
                places[record.digest].append((item, record.place))
            for digest in (digest for digest, whole in is_whole.items() if not whole):
                places[digest] = catalogue.items_with(digest, with_absent=True)

        stored = dict.fromkeys(is_whole, _LACKS_NOTHING)
        for digest, items in places.items():
            by_place = {place: lacking.get(item, []) for item, place in items}
            stored[digest] = Stored(bool(is_whole[digest]), by_place)
            if stored[digest].needs_work:
                self._unfinished.add(digest)
            self._ids |= {(digest, place): item for item, place in items}
        return stored

    def _reader(self) -> Reader:
        manifest = self.update.writer.manifest
        blobs = self.update.writer.blobs
        makers = {
            column.name: maker_of(column, manifest, blobs)
            for column in manifest.columns
            if column.name in self.columns
        }
        return Reader(self.folder, makers, self._stored)

    def _take(self, result: FileResult, *, is_known: bool) -> None:
        for item_rows in result.items:
            self._take_item(item_rows)
        if result.record and not is_known:
            self._files[result.path] = result.record
        if result.record and result.record.digest:
            self._stored[result.record.digest] = _LACKS_NOTHING  # spares decoding a later twin

    def _take_item(self, item_rows: ItemRows) -> None:
        record, rows = item_rows
        identity = record.digest, record.place
        if identity not in self._ids:
            self._ids[identity] = self._next_item
            self._new_items[self._next_item] = record
            self._next_item += 1
        item = self._ids[identity]
        if item not in self._made:
            self._made.add(item)
            for name, values in rows.items():
                self._rows[name][item] = values
            if not rows.keys().isdisjoint(self.update.writer.manifest.recipe.view_columns):
                self.described.add(record.digest)

    def _save(self) -> None:
        if not self._files and not self._rows:
            return
        writer = self.update.writer
        written = {}
        for name, rows in self._rows.items():
            items = sorted(rows)
            ids = np.repeat(items, [len(rows[item]) for item in items])
            values = np.concatenate([rows[item] for item in items])
            written[name] = NewRows(ids, writer.blobs.write_runs(name, [values]))
        self.update.add(self._files, self._new_items, written)
        self._files.clear()
        self._new_items.clear()
        self._rows.clear()
