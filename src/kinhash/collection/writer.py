"""The one writer of a collection. Each method is one commit, which happens whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock, Timeout

from kinhash._files import sync_folder
from kinhash.collection.blobs import FOLDER_NAME, Blobs
from kinhash.collection.catalogue import (
    FILE_NAME,
    Catalogue,
    FileRecord,
    Segment,
    Settings,
    transaction,
)
from kinhash.collection.rows import Rows, Stored, in_runs
from kinhash.errors import CollectionError

if TYPE_CHECKING:
    from kinhash.collection.model import Model
    from kinhash.descriptors import Descriptor

_ROWS_TO_FIT = 20_000
_MOST_ABSENT = 0.25  # a segment with more is rewritten


@contextmanager
def write_lock(store: Path) -> Iterator[None]:
    """Be the only writer. A new store that fails before its first commit is taken away again."""
    is_new = not store.exists()
    try:
        (store / FOLDER_NAME).mkdir(parents=True, exist_ok=True)
        lock = FileLock(store / "lock")
        lock.acquire(blocking=False)
    except Timeout:
        raise CollectionError(f"Another kinhash is writing to {store}. Wait for it.") from None
    except OSError as error:
        raise CollectionError(
            f"Cannot write to {store}: {error.strerror}. Name another place with --store."
        ) from error
    try:
        sync_folder(store.parent)
        yield
    finally:
        if is_new and not (store / FILE_NAME).exists():
            shutil.rmtree(store, ignore_errors=True)
        lock.release()


class Writer:
    """Used under `write_lock`."""

    def __init__(self, store: Path, settings: Settings, blob_sizes: dict[str, int]) -> None:
        self.store, self.settings = store, settings
        self.blobs = Blobs(store, blob_sizes)

    @cached_property
    def descriptors(self) -> list["Descriptor"]:
        from kinhash.collection.recipe import stored_descriptors

        return stored_descriptors(self.settings, self.blobs, None)

    @contextmanager
    def commit(self) -> Iterator[Catalogue]:
        with transaction(self.store, write=True) as catalogue:
            if not catalogue.version():
                catalogue.create()
            yield catalogue
            catalogue.publish(self.settings, self.blobs.unpublished)
            published = catalogue.blob_sizes()
        self.blobs.unpublished.clear()
        self.blobs.sweep(published)

    def rows(self) -> Rows:
        with transaction(self.store) as catalogue:
            return Rows(catalogue, self.blobs)

    def start_over(self, descriptors: list["Descriptor"]) -> None:
        """Adopt fitted descriptors, and drop the views that others made."""
        self.settings.descriptors = self.blobs.write_object("descriptors", descriptors)
        with self.commit() as catalogue:
            catalogue.forget_pictures()

    def add(self, files: dict[str, FileRecord | None], new_views: dict[bytes, Stored]) -> None:
        """Record files, with the views of any content that is new."""
        with transaction(self.store) as catalogue:
            first = catalogue.next_item()
        segments = []
        if new_views:
            views = np.vstack(list(new_views.values()))
            ids, codes = np.arange(first, first + len(views)), self._model(views).encode(views)
            write = self.blobs.write_array
            segments = [
                Segment(first, write("ids", ids), write("views", views), write("codes", codes))
            ]
        with self.commit() as catalogue:
            catalogue.replace_segments(first, segments)
            catalogue.add_items(first, new_views)
            catalogue.change_files(files)

    def refit(self, wanted: Settings) -> None:
        """Fit the wanted method on the stored views, and publish it with its codes."""
        rows = self.rows()
        self.settings = replace(self.settings, method=wanted.method, bits=wanted.bits, model=None)
        self.settings.fitted_up_to, segments = 0, []
        if len(ids := rows.present_ids()):
            sample = ids[np.linspace(0, len(ids) - 1, min(len(ids), _ROWS_TO_FIT), dtype=int)]
            model = self._fit(wanted.method, rows.take(sample)[0])
            self.settings.fitted_up_to = int(ids[-1])
            for segment, part in zip(rows.segments, rows.parts, strict=True):
                shape = (len(part.ids), -(-wanted.bits // 8))
                runs = map(model.encode, in_runs(part.views))
                codes = self.blobs.write_rows("codes", runs, shape, np.uint8)
                segments.append(segment._replace(codes=codes))
        with self.commit() as catalogue:
            catalogue.replace_segments(0, segments)
            if not segments:
                catalogue.drop_absent_items(0)

    def compact(self, *, keep_absent: bool = False) -> None:
        """Merge the newest segments, leaving absent items out unless they may yet come back.

        Each segment stays larger than all later ones together. So there are at most log₂ n, and
        adding a few pictures rewrites only a few rows.
        """
        rows = self.rows()
        if keep_absent:
            rows.parts = [part._replace(present=np.ones_like(part.present)) for part in rows.parts]
        counts = [int(part.present.sum()) for part in rows.parts]
        for start, part in enumerate(rows.parts):
            if counts[start] <= sum(counts[start + 1 :]) or part.present.mean() < 1 - _MOST_ABSENT:
                break
        else:
            return
        first, total, names = rows.segments[start].first_item, sum(counts[start:]), []
        for kind in ("ids", "views", "codes") if total else ():
            arrays = [(getattr(part, kind), part.present) for part in rows.parts[start:]]
            runs = (run for array, present in arrays for run in in_runs(array, present))
            like = arrays[0][0]
            names.append(self.blobs.write_rows(kind, runs, (total, *like.shape[1:]), like.dtype))
        with self.commit() as catalogue:
            catalogue.replace_segments(first, [Segment(first, *names)] if total else [])
            if not keep_absent:
                catalogue.drop_absent_items(first)

    def _model(self, first_views: Stored) -> "Model":
        """Until the first update ends, random hyperplanes stand in: they cost nothing to fit."""
        from kinhash.collection.model import Model

        if self.settings.model is None:
            return self._fit("lsh", first_views)
        model: Model = self.blobs.restore(self.settings.model)
        return model

    def _fit(self, method: str, views: Stored) -> "Model":
        from kinhash.collection.model import Model
        from kinhash.hashers import make_hasher

        hasher = make_hasher(method, n_bits=self.settings.bits, random_state=0)
        model = Model.fit(self.descriptors, hasher, views)
        self.settings.model = self.blobs.write_object("model", model)
        return model
