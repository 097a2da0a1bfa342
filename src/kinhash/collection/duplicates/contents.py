"""A collection's distinct contents, and the files that hold each of them now."""

import os
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash.collection.items import as_item
from kinhash.collection.results import Item
from kinhash.collection.store.blobs import Blobs
from kinhash.collection.store.catalogue import Showing
from kinhash.collection.store.columns import Table, as_ids, is_among
from kinhash.collection.store.manifest import FINGERPRINT, PARTS, PARTS_VIEW
from kinhash.collection.store.store import Commit
from kinhash.collection.store.unchanged import file_in, is_unchanged
from kinhash.errors import CollectionError

if TYPE_CHECKING:
    from kinhash.copies.crops import Described


@dataclass
class Content:
    """What some identical files hold."""

    showings: list[Showing]  # one for each file
    rows: list[int]  # of `Contents.fingerprints`. Without any, it matches only byte for byte.

    @property
    def is_clip(self) -> bool:
        return self.showings[0].item.time is not None

    @property
    def n_pixels(self) -> int:
        record = self.showings[0].item
        return (record.width or 0) * (record.height or 0)


class File(NamedTuple):
    """A file that was found to hold what was indexed."""

    item: Item
    path: Path
    modified: float


class Contents:
    """Reads all that it needs of a commit at once, so that finding holds up no writer.

    Attributes
    ----------
    by_key
        A key names the bytes and their fingerprints, which a mended decoder may change.
    fingerprints
        (n, FINGERPRINT_BYTES), of stills and of key frames.
    """

    def __init__(self, commit: Commit, store: Path, folder: Path) -> None:
        catalogue, self._manifest = commit
        if not self._manifest.column(FINGERPRINT):
            raise CollectionError("Duplicates are found among pictures, and these are vectors.")
        self._folder = folder
        self._records = catalogue.files()

        items = catalogue.items()
        # The first frame or page says nothing of the others.
        comparable = [i for i, one in items.items() if one.time is not None or one.frames == 1]
        table = Table(self._manifest, Blobs(store))
        ids, fingerprints = table[FINGERPRINT].rows_of(as_ids(sorted(comparable)))
        self._ids = ids
        # These are mapped now, and read only if there is something new to look for.
        has_parts = self._manifest.column(PARTS) is not None
        names = [PARTS_VIEW] if has_parts else self._manifest.recipe.view_columns
        self._views = [table[name] for name in names]
        self._parts = [table[PARTS]] if has_parts else []
        self.fingerprints: NDArray[np.uint8] = fingerprints
        rows = defaultdict(list)
        for row, item in enumerate(ids.tolist()):
            if fingerprints[row, -1]:  # format 1 stored zeros for key frames
                rows[items[item].digest].append(row)

        showings = defaultdict(list)
        for showing in catalogue.listing():
            showings[showing.item.digest].append(showing)
        self.by_key: dict[str, Content] = {}
        for digest, some in showings.items():
            checksum = zlib.crc32(fingerprints[rows[digest]].tobytes())
            self.by_key[f"{some[0].item.key.hex()}{checksum:08x}"] = Content(some, rows[digest])

    def described(self, keys: Sequence[str]) -> tuple[list[str], "Described"]:
        """Those of some stills' keys that an update has reached, and what is stored of them."""
        from kinhash.copies.crops import Described

        rows = as_ids(self.by_key[key].rows[0] for key in keys)
        is_reached = np.ones(len(rows), bool)
        for column in self._views + self._parts:
            is_reached &= is_among(self._ids[rows], column.ids)
        rows = rows[is_reached]
        views = np.column_stack([column.take(self._ids[rows]) for column in self._views])
        regions = self._parts[0].take(self._ids[rows]) if self._parts else None
        return list(compress(keys, is_reached)), Described(self.fingerprints[rows], views, regions)

    def files(self, key: str) -> list[File]:
        """The files that hold a content now, the oldest first. A link to one of them is no copy."""
        held = []
        for showing in self.by_key[key].showings:
            path = file_in(self._folder, showing.path)
            if not is_unchanged(path, self._records[showing.path]):
                continue
            try:
                status = os.stat(path)
            except OSError:
                continue
            real_path = os.path.realpath(path)
            file = File(as_item(self._manifest, showing), path, status.st_mtime)
            inode = status.st_dev, status.st_ino or real_path
            held.append(((real_path != str(path), file.modified, showing.path), inode, file))
        distinct: dict[object, File] = {}
        for _, inode, file in sorted(held, key=lambda entry: entry[0]):
            distinct.setdefault(inode, file)
        return list(distinct.values())

    def still_holds(self, file: File) -> bool:
        """Whether a file from `files` has not changed since."""
        return is_unchanged(file.path, self._records[file.item.path])
