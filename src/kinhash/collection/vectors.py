"""Collections of the user's own vectors, under the user's own ids."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import blake2b
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinhash.collection.catalogue import KEY_BYTES, Facts, FileRecord, stored_settings, transaction
from kinhash.collection.reading import Described
from kinhash.collection.recipe import new_settings, with_codes
from kinhash.collection.results import Progress, UpdateReport
from kinhash.collection.rows import Stored
from kinhash.collection.settings import Settings, ViewForm
from kinhash.collection.writer import Writer
from kinhash.errors import CollectionError, DataError
from kinhash.hashers.views import as_views, checked_rows, widths_of
from kinhash.media.walking import Stamp

_VALUES_A_COMMIT = 1 << 24
_NO_PRINT = np.empty(0, np.uint8)


class Batch(NamedTuple):
    ids: Sequence[Any]  # strings or integers
    X: Any  # a matrix, or a list of views
    names: Sequence[str] = ()  # of the views


def update_vectors(
    store: Path,
    batches: Iterable[tuple[Any, ...]],
    method: str | None,
    bits: int | None,
    remove: Iterable[Any],
    prune: bool,
    progress: Progress,
) -> UpdateReport:
    """Under `write_lock`. Each batch is checked whole before any of it is stored."""
    stored = stored_settings(store)
    if stored and stored.has_pictures:
        raise CollectionError(f"{store} holds a folder's pictures. Keep your vectors in another.")
    wanted = stored and with_codes(stored, method, bits)
    writer = stored and Writer(store, replace(stored, complete=False), progress)
    report, seen, unwanted = UpdateReport(), set[str](), list(map(name_of, remove))
    for batch in (Batch(*batch) for batch in batches):
        views, names = as_views(batch.X), _new_names(batch.ids, seen)
        if len(names) != len(views[0]):
            raise ValueError(f"There are {len(names):,} ids for {len(views[0]):,} vectors.")
        if not (writer and wanted):
            features = list(batch.names) or [f"view{i + 1}" for i in range(len(views))]
            fresh = new_settings(features, list(map(ViewForm, widths_of(views))))
            wanted = with_codes(replace(fresh, has_pictures=False), method, bits)
            writer = Writer(store, replace(wanted), progress)
        step = max(_VALUES_A_COMMIT // sum(widths_of(views)), 1)
        runs = [slice(start, start + step) for start in range(0, len(names), step)]
        for run in runs[1:]:
            joined(views, wanted, run)
        for run in runs:
            _store(writer, names[run], joined(views, wanted, run), report)
            progress("Reading", report.added + report.updated + report.unchanged, None)
    if not (writer and wanted):
        raise DataError("A new collection needs at least one vector.")
    if unwanted or prune:
        with transaction(store) as catalogue:
            gone = {*catalogue.files(unwanted), *(catalogue.files().keys() - seen if prune else ())}
        if unknown := [name for name in unwanted if name not in gone]:
            raise DataError(f"The id {unknown[0]!r} is not in the collection. None was removed.")
        writer.add(dict.fromkeys(gone), [])
        report.removed = len(gone)
    writer.finish(wanted, stored)
    return report


def name_of(given: Any) -> str:
    if not isinstance(given, str | Integral) or given == "":
        raise ValueError(f"An id must be an integer or a string with some text, not {given!r}.")
    return str(given)


def joined(views: list[Any], settings: Settings, rows: slice = slice(None)) -> Stored:
    """Views side by side, as they are stored."""
    if (found := widths_of(views)) != (expected := [form.width for form in settings.forms]):
        found_text, expected_text = (" + ".join(map(str, one)) for one in (found, expected))
        raise DataError(
            f"The vectors have {found_text} values, and the collection's {expected_text}."
        )
    stored = np.hstack(checked_rows(views, rows))
    if np.abs(stored).max() > 1e18:  # their squares must fit float32
        raise DataError("The vectors hold values past 1e18. Scale them down.")
    return stored.astype(np.float32, copy=False)


def _new_names(ids: Sequence[Any], seen: set[str]) -> list[str]:
    names = list(map(name_of, ids.tolist() if isinstance(ids, np.ndarray) else ids))
    for name in names:
        if name in seen:
            raise DataError(f"The id {name!r} is given twice.")
        seen.add(name)
    return names


def _store(writer: Writer, names: list[str], stored: Stored, report: UpdateReport) -> None:
    if not writer.settings.commit:
        with writer.commit():
            pass
    files, items = {}, []
    with transaction(writer.store) as catalogue:
        before, has_absent = catalogue.files(names), bool(catalogue.absent_items())
        for name, row in zip(names, stored, strict=True):
            # Labels are tied to the first half, so they stay with an id whose vector changes.
            digest = b"".join(
                blake2b(part, digest_size=KEY_BYTES).digest()
                for part in (os.fsencode(name), row.data)
            )
            if name in before and before[name].digest == digest:
                report.unchanged += 1
                continue
            files[name] = FileRecord(Stamp(0, 0, 0), digest)
            if not (has_absent and catalogue.times_of(digest)):
                items.append(Described(Facts(digest), row, _NO_PRINT))
    report.updated += (n_known := len(files.keys() & before.keys()))
    report.added += len(files) - n_known
    if files:
        writer.add(files, items)
        writer.compact(keep_absent=True)
