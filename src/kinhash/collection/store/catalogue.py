"""The queries on the SQLite file that says what a collection holds."""

import json
import os
import sqlite3
import zlib
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from kinhash._util.batches import in_batches
from kinhash.collection.store.manifest import Manifest
from kinhash.collection.store.migrations import MIGRATIONS
from kinhash.media.walking import Skipped, Stamp

KEY_BYTES = 16  # the start of a digest, which is what a label or an answer is tied to
_ROWS_A_STATEMENT = 100
_MOST_VALUES = 10_000  # in one statement
_ONE_OF = "IN (SELECT value FROM json_each(?))"
_IS_SHOWN = "EXISTS (SELECT 1 FROM files WHERE files.digest = items.digest)"
_ITEM = "digest, time, page, width, height, frames, fidelity"


class FileRecord(NamedTuple):
    """A file's SHA-256, or why it could not be decoded, or neither if it is no picture or video."""

    stamp: Stamp
    digest: bytes | None
    reason: str | None = None


class Place(NamedTuple):
    """Where an item is in its file: at a moment, on a page, or else it is the whole."""

    time: float | None = None
    page: int | None = None

    @property
    def position(self) -> float | None:
        """No file has both times and pages, so one number serves."""
        return self.page if self.time is None else self.time


class ItemRecord(NamedTuple):
    """What the catalogue knows of an item, beside its columns."""

    digest: bytes
    time: float | None = None
    page: int | None = None
    width: int | None = None
    height: int | None = None
    frames: int | None = None  # in its file; unknown for a video
    fidelity: int | None = None  # ranks copies of one size: palette 0, lossy 1, lossless 2, RAW 3

    @property
    def key(self) -> bytes:
        return self.digest[:KEY_BYTES]

    @property
    def place(self) -> Place:
        return Place(self.time, self.page)


class Showing(NamedTuple):
    """An item, and one file that shows it."""

    id: int
    path: str
    size: int
    item: ItemRecord


class Catalogue:
    """The queries of one transaction. An item is absent while no file shows it.

    `stored_format` is that of the file as it lies, which only a writer migrates.
    """

    def __init__(self, db: sqlite3.Connection, stored_format: int = len(MIGRATIONS)) -> None:
        self.db = db
        self.stored_format = stored_format

    def manifest(self) -> Manifest:
        found = self.db.execute("SELECT CAST(json AS BLOB), crc FROM manifest").fetchone()
        if not found or not found[0] or zlib.crc32(found[0]) != found[1]:
            raise sqlite3.DatabaseError("its manifest is damaged")
        return _parsed(found[0])

    def set_manifest(self, manifest: Manifest) -> None:
        text = manifest.to_json().encode()
        self.db.execute("DELETE FROM manifest")
        self.db.execute("INSERT INTO manifest VALUES (?, ?)", [text, zlib.crc32(text)])

    # Files

    def files(self, paths: Iterable[str] | None = None) -> dict[str, FileRecord]:
        """Every file, or those of `paths` that are known."""
        if paths is None:
            rows: Iterable[Any] = self.db.execute("SELECT * FROM files")
        else:
            query = "SELECT * FROM files WHERE path = ?"
            rows = (row for path in paths for row in self.db.execute(query, [os.fsencode(path)]))
        return {
            os.fsdecode(path): FileRecord(Stamp(size, mtime, ctime), digest, reason)
            for path, size, mtime, ctime, digest, reason in rows
        }

    def change_files(self, changes: Mapping[str, FileRecord | None]) -> None:
        """Record or, for None, forget files. Their items come and go with them."""
        names = list(map(os.fsencode, changes))
        replaced: list[tuple[bytes | None]] = []
        for some in in_batches(names, _MOST_VALUES):
            slots = ",".join("?" * len(some))
            query = f"DELETE FROM files WHERE path IN ({slots}) RETURNING digest"
            replaced += self.db.execute(query, some)
        rows = (
            (name, *record.stamp, record.digest, record.reason)
            for name, record in zip(names, changes.values(), strict=True)
            if record
        )
        self._insert("files", rows)
        query = f"UPDATE items SET absent = 1 WHERE digest = ? AND NOT {_IS_SHOWN}"
        self.db.executemany(query, replaced)
        self.db.execute(f"UPDATE items SET absent = 0 WHERE absent AND {_IS_SHOWN}")

    def count_files(self, under: str = "") -> int:
        """Pictures and videos, or vectors: all of them, or those at or under one path."""
        query = "SELECT count(*) FROM files WHERE digest NOT NULL"
        if not under:
            return self._number(query)
        query += " AND (path = ? OR path >= ? AND path < ?)"
        return self._number(query, os.fsencode(under), *_range_of(under))

    def skipped(self) -> list[Skipped]:
        query = "SELECT path, reason FROM files WHERE digest IS NULL AND reason NOT NULL"
        return sorted(Skipped(os.fsdecode(path), reason) for path, reason in self.db.execute(query))

    def folders(self) -> dict[str, int]:
        """How many files each folder holds at any depth. The top is ""."""
        rows = self.db.execute("SELECT path FROM files WHERE +digest NOT NULL")
        direct = Counter(path.rpartition(b"/")[0] for (path,) in rows)
        counts: Counter[str] = Counter({"": 0})
        for folder, count in direct.items():
            names = os.fsdecode(folder).split("/") if folder else []
            for depth in range(len(names) + 1):
                counts["/".join(names[:depth])] += count
        return dict(counts)

    # Items

    def next_item(self) -> int:
        """Ids are never used twice."""
        return self._number("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence")

    def add_items(self, items: Mapping[int, ItemRecord], shown: Container[bytes]) -> None:
        """Before their files. Those whose digests are not among `shown` start absent."""
        rows = ((number, *item, item.digest not in shown) for number, item in items.items())
        self._insert(f"items (id, {_ITEM}, absent)", rows)

    def items(
        self, ids: Iterable[int] | None = None, *, with_absent: bool = False
    ) -> dict[int, ItemRecord]:
        """Every item, or those among `ids`."""
        query = f"SELECT id, {_ITEM} FROM items WHERE (? OR NOT absent)"
        values: list[object] = [with_absent]
        if ids is not None:
            query += f" AND id {_ONE_OF}"
            values.append(_listed(ids))
        return {row[0]: ItemRecord(*row[1:]) for row in self.db.execute(query, values)}

    def items_with(self, key: bytes, *, with_absent: bool = False) -> list[tuple[int, Place]]:
        """The ids and places of the items whose digest starts with `key`, in their file's order."""
        query = """SELECT id, time, page FROM items
            WHERE digest BETWEEN ? AND ? AND (? OR NOT absent) ORDER BY time, page"""
        rows = self.db.execute(query, [key, key + b"\xff" * 32, with_absent])
        return [(item, Place(time, page)) for item, time, page in rows]

    def whole_digests(self) -> dict[bytes, bool]:
        """Each stored content, and whether all its items are. A video may be only half stored."""
        query = "SELECT digest, NOT absent OR coalesce(time, page) IS NULL FROM items"
        return dict(self.db.execute(query))

    def sequences(self) -> list[tuple[int, int]]:
        """The id of each key frame and page, with the least id of the same file."""
        query = "SELECT id, min(id) OVER (PARTITION BY digest) FROM items WHERE {} NOT NULL"
        return sorted(row for of in ("time", "page") for row in self.db.execute(query.format(of)))

    def absent_items(self) -> list[int]:
        query = "SELECT id FROM items WHERE absent ORDER BY id"
        return [item for (item,) in self.db.execute(query)]

    def count_items(self) -> int:
        return self._number("SELECT count(*) FROM items") - len(self.absent_items())

    def present_items(self) -> list[int]:
        query = "SELECT id FROM items WHERE NOT absent ORDER BY id"
        return [item for (item,) in self.db.execute(query)]

    def all_items(self) -> list[int]:
        return [item for (item,) in self.db.execute("SELECT id FROM items ORDER BY id")]

    def forget_items(self, ids: Iterable[int]) -> None:
        """For absent items that no column holds any more."""
        listed = [_listed(ids)]
        self.db.execute(f"DELETE FROM stale WHERE item {_ONE_OF}", listed)
        self.db.execute(f"DELETE FROM items WHERE id {_ONE_OF}", listed)

    def retire_items(self, ids: Iterable[int]) -> None:
        """Leave items absent for good, under a digest that no file has."""
        query = f"UPDATE items SET absent = 1, digest = zeroblob(32) WHERE id {_ONE_OF}"
        self.db.execute(query, [_listed(ids)])

    def is_consistent(self) -> bool:
        """Whether the files and the items that are not absent hold the same content."""
        files = "SELECT digest FROM files WHERE digest NOT NULL"
        items = "SELECT digest FROM items WHERE NOT absent"
        queries = (f"{files} EXCEPT {items}", f"{items} EXCEPT {files}")
        return not any(self.db.execute(query).fetchone() for query in queries)

    # Rows that serve until they are made again

    def stale_items(self, column: str) -> list[int]:
        rows = self.db.execute("SELECT item FROM stale WHERE name = ?", [column])
        return [item for (item,) in rows]

    def mark_stale(self, column: str, ids: Iterable[int]) -> None:
        query = "INSERT OR IGNORE INTO stale VALUES (?, ?)"
        self.db.executemany(query, ((column, item) for item in ids))

    def mark_fresh(self, column: str, ids: Iterable[int]) -> None:
        query = f"DELETE FROM stale WHERE name = ? AND item {_ONE_OF}"
        if self.db.execute("SELECT 1 FROM stale WHERE name = ?", [column]).fetchone():
            self.db.execute(query, [column, _listed(ids)])

    # Items with their files

    def showings(self, ids: Iterable[int], under: str = "") -> list[Showing]:
        """The files that show these items, in order of path. Copies of a file share its items."""
        query = f"""SELECT id, path, size, {_ITEM} FROM files JOIN items USING (digest)
            WHERE id {_ONE_OF} AND +path >= ? AND +path < ? ORDER BY path"""
        return _showings(self.db.execute(query, [_listed(ids), *_range_of(under)]))

    def listing(self, under: str = "", offset: int = 0, limit: int | None = None) -> list[Showing]:
        """Files in order of path, each by its first item."""
        query = f"""SELECT min(id), path, size, {_ITEM} FROM (
            SELECT * FROM files WHERE path >= ? AND path < ? AND +digest NOT NULL
            ORDER BY path LIMIT ? OFFSET ?) JOIN items USING (digest) GROUP BY path ORDER BY path"""
        values = [*_range_of(under), -1 if limit is None else limit, offset]
        return _showings(self.db.execute(query, values))

    def ids_under(self, folder: str) -> list[int]:
        query = "SELECT id FROM files JOIN items USING (digest) WHERE path >= ? AND path < ?"
        return [item for (item,) in self.db.execute(query, _range_of(folder))]

    def _insert(self, table: str, rows: Iterable[tuple[object, ...]]) -> None:
        """Many rows a statement, which spares SQLite its work before and after each.

        An error ends the transaction anyway, so no statement needs a journal of its own.
        """
        for some in in_batches(rows, _ROWS_A_STATEMENT):
            slots = "(" + ",".join("?" * len(some[0])) + ")"
            query = f"INSERT OR FAIL INTO {table} VALUES " + ",".join([slots] * len(some))
            self.db.execute(query, list(chain.from_iterable(some)))

    def _number(self, query: str, *values: object) -> int:
        return int(self.db.execute(query, values).fetchone()[0])


@lru_cache(maxsize=8)
def _parsed(text: bytes) -> Manifest:
    """Every transaction reads the manifest, and it seldom changes."""
    return Manifest.from_json(text.decode())


def _listed(ids: Iterable[int]) -> str:
    """For `_ONE_OF`. They may be NumPy's integers."""
    return json.dumps(list(map(int, ids)))


def _showings(rows: Iterable[Any]) -> list[Showing]:
    return [Showing(row[0], os.fsdecode(row[1]), row[2], ItemRecord(*row[3:])) for row in rows]


def _range_of(folder: str) -> tuple[bytes, bytes]:
    """The paths under a folder lie from `folder/` up to `folder0`, as 0 follows the slash."""
    if not folder:
        return b"", b"\xff" * 300
    name = os.fsencode(folder)
    return name + b"/", name + b"0"
