"""The SQLite file that says what a collection holds. docs/storage.md describes the format."""

import json
import os
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from kinhash.collection.database import connected, version_of
from kinhash.collection.results import Item
from kinhash.collection.settings import RECIPE_NAME, Settings
from kinhash.errors import DamageError
from kinhash.media.walking import Skipped, Stamp

FILE_NAME = "catalogue.sqlite"
KEY_BYTES = 16  # of a digest: what a label or a judgement is tied to
_SCHEMA = (
    "CREATE TABLE settings (json TEXT NOT NULL)",
    "CREATE TABLE blobs (name TEXT PRIMARY KEY, size INTEGER NOT NULL, sha256 TEXT NOT NULL)",
    """CREATE TABLE segments (
        first_item INTEGER PRIMARY KEY,
        ids TEXT NOT NULL, views TEXT NOT NULL, prints TEXT NOT NULL, codes TEXT NOT NULL
    )""",
    """CREATE TABLE items (
        id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL, time REAL,
        width INTEGER, height INTEGER, frames INTEGER, fidelity INTEGER,
        absent INTEGER NOT NULL DEFAULT 1
    )""",
    "CREATE INDEX items_by_digest ON items (digest)",
    "CREATE INDEX absent_items ON items (id) WHERE absent",
    "CREATE INDEX key_frames ON items (digest) WHERE time NOT NULL",
    """CREATE TABLE files (
        path BLOB PRIMARY KEY, size INTEGER, mtime_ns INTEGER, ctime_ns INTEGER,
        digest BLOB, reason TEXT
    ) WITHOUT ROWID""",
    "CREATE INDEX files_by_digest ON files (digest)",
)
_ITEMS = "SELECT id, path, time, width, height, size FROM files JOIN items USING (digest)"
_MOST_VALUES = 10_000  # in one statement
_ONE_OF = "IN (SELECT value FROM json_each(?))"


class Segment(NamedTuple):
    """The names of four blobs with the same rows."""

    first_item: int
    ids: str
    views: str
    prints: str
    codes: str


class FileRecord(NamedTuple):
    """A file's SHA-256, or why it could not be decoded, or neither if it is no picture or video."""

    stamp: Stamp
    digest: bytes | None
    reason: str | None = None


class Facts(NamedTuple):
    """What is known of a picture, or a video's key frame, beside its arrays."""

    digest: bytes
    time: float | None = None
    width: int | None = None
    height: int | None = None
    frames: int | None = None
    fidelity: int | None = None  # ranks copies of one size: palette 0, lossy 1, lossless 2, RAW 3


class Catalogue:
    """The queries of one transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._run, self._run_many = db, db.execute, db.executemany

    def version(self) -> int:
        return version_of(self._db)

    def settings(self) -> Settings | None:
        """None before the first commit."""
        if not self.version():
            return None
        try:
            return Settings(**json.loads(self._run("SELECT json FROM settings").fetchone()[0]))
        except (TypeError, ValueError) as error:
            raise sqlite3.DatabaseError("its settings are damaged") from error

    def publish(self, settings: Settings, blobs: Iterable[tuple[str, int, str]]) -> None:
        """Record the settings and new blobs, and forget the blobs that nothing names any more."""
        settings.commit = uuid.uuid4().hex
        self._run("DELETE FROM settings")
        self._run("INSERT INTO settings VALUES (?)", [json.dumps(asdict(settings))])
        self._run_many("INSERT INTO blobs VALUES (?, ?, ?)", blobs)
        named = [name for segment in self.segments() for name in segment[1:]]
        named += filter(None, [settings.descriptors, settings.plain, settings.hasher])
        self._run(f"DELETE FROM blobs WHERE name NOT {_ONE_OF}", [json.dumps(named)])

    def blob_sizes(self) -> dict[str, int]:
        return dict(self._run("SELECT name, size FROM blobs"))

    def blob_checksums(self) -> dict[str, str]:
        return dict(self._run("SELECT name, sha256 FROM blobs"))

    def segments(self) -> list[Segment]:
        return [Segment(*row) for row in self._run("SELECT * FROM segments ORDER BY first_item")]

    def replace_segments(self, from_item: int, segments: Iterable[Segment]) -> None:
        self._run("DELETE FROM segments WHERE first_item >= ?", [from_item])
        self._run_many("INSERT INTO segments VALUES (?, ?, ?, ?, ?)", segments)

    def files(self, paths: Iterable[str] | None = None) -> dict[str, FileRecord]:
        """Every file, or those of `paths` that are known."""
        if paths is None:
            rows: Iterable[Any] = self._run("SELECT * FROM files")
        else:
            query = "SELECT * FROM files WHERE path = ?"
            rows = (row for path in paths for row in self._run(query, [os.fsencode(path)]))
        return {
            os.fsdecode(path): FileRecord(Stamp(size, mtime, ctime), digest, reason)
            for path, size, mtime, ctime, digest, reason in rows
        }

    def change_files(self, changes: Mapping[str, FileRecord | None]) -> None:
        """Record or, for None, forget files. An item is absent unless some file shows it."""
        paths = list(map(os.fsencode, changes))
        rows = [
            (path, *record.stamp, record.digest, record.reason)
            for path, record in zip(paths, changes.values(), strict=True)
            if record
        ]
        touched = [row[4] for row in rows]
        for start in range(0, len(paths), _MOST_VALUES):
            some = paths[start : start + _MOST_VALUES]
            query = (
                f"DELETE FROM files WHERE path IN ({','.join('?' * len(some))}) RETURNING digest"
            )
            touched += (digest for (digest,) in self._run(query, some))
        self._run_many("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)", rows)
        self._run_many(
            """UPDATE items SET absent = NOT EXISTS (
                SELECT 1 FROM files WHERE files.digest = items.digest) WHERE digest = ?""",
            zip(
                dict.fromkeys(touched)
            ),  # in the order of their items, whose pages are then at hand
        )

    def count_files(self) -> int:
        """Of pictures and videos, or of the user's own vectors."""
        return int(self._run("SELECT count(*) FROM files WHERE digest NOT NULL").fetchone()[0])

    def skipped(self) -> list[Skipped]:
        rows = self._run("SELECT path, reason FROM files WHERE digest IS NULL AND reason NOT NULL")
        return sorted(Skipped(os.fsdecode(path), reason) for path, reason in rows)

    def known_digests(self) -> set[bytes]:
        """Content that needs no decoding. A video that no file shows may be only half stored."""
        rows = self._run("SELECT digest FROM items WHERE time IS NULL OR NOT absent")
        return {digest for (digest,) in rows}

    def times_of(self, digest: bytes) -> set[float | None]:
        """Those that are stored, whether or not they are absent."""
        return {time for (time,) in self._run("SELECT time FROM items WHERE digest = ?", [digest])}

    def next_item(self) -> int:
        """Ids are never used twice."""
        return int(self._run("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence").fetchone()[0])

    def add_items(self, first_item: int, items: Iterable[Facts]) -> None:
        rows = ((item, *facts) for item, facts in enumerate(items, first_item))
        self._run_many("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, 1)", rows)

    def items_with(self, key: bytes) -> list[tuple[int, float | None]]:
        """The ids and times of the items whose digest starts with `key`, in order of time."""
        query = "SELECT id, time FROM items WHERE digest BETWEEN ? AND ? AND NOT absent ORDER BY 2"
        return self._run(query, [key, key + b"\xff" * 32]).fetchall()

    def facts(self, ids: Iterable[int] | None = None) -> dict[int, Facts]:
        """Of every item that is not absent, or of those among `ids`."""
        some, values = ("", []) if ids is None else (f"AND id {_ONE_OF}", [json.dumps(list(ids))])
        rows = self._run(f"SELECT * FROM items WHERE NOT absent {some}", values)
        return {row[0]: Facts(*row[1:-1]) for row in rows}

    def key_frames(self) -> list[tuple[int, int]]:
        """Each key frame's id, with the least id of the same video."""
        query = "SELECT id, min(id) OVER (PARTITION BY digest) FROM items WHERE time NOT NULL"
        return sorted(self._run(query))

    def absent_items(self) -> list[int]:
        return [item for (item,) in self._run("SELECT id FROM items WHERE absent")]

    def present_items(self) -> list[int]:
        return [item for (item,) in self._run("SELECT id FROM items WHERE NOT absent ORDER BY id")]

    def is_whole(self) -> bool:
        """Whether the files and the items that are not absent hold the same content."""
        files = "SELECT digest FROM files WHERE digest NOT NULL"
        items = "SELECT digest FROM items WHERE NOT absent"
        return not any(
            self._run(f"{a} EXCEPT {b}").fetchone() for a, b in [(files, items), (items, files)]
        )

    def drop_absent_items(self, from_item: int) -> None:
        self._run("DELETE FROM items WHERE absent AND id >= ?", [from_item])

    def places_of(self, ids: Iterable[int], under: str = "") -> list[Item]:
        """The files that show these items, in order of path. Copies of a file share its items."""
        query = f"{_ITEMS} WHERE id {_ONE_OF} AND +path >= ? AND +path < ? ORDER BY path"
        return _items(self._run(query, [json.dumps(list(ids)), *_range_of(under)]))

    def page(self, under: str = "", offset: int = 0, limit: int = -1) -> list[Item]:
        """Files in order of path; a video by its first key frame."""
        query = """SELECT min(id), path, time, width, height, size FROM (
            SELECT * FROM files WHERE path >= ? AND path < ? AND +digest NOT NULL
            ORDER BY path LIMIT ? OFFSET ?) JOIN items USING (digest) GROUP BY path ORDER BY path"""
        return _items(self._run(query, [*_range_of(under), limit, offset]))

    def ids_under(self, folder: str) -> list[int]:
        query = "SELECT id FROM files JOIN items USING (digest) WHERE path >= ? AND path < ?"
        return [item for (item,) in self._run(query, _range_of(folder))]

    def forget_items(self, first: int = 0, stop: int = 2**63 - 1) -> None:
        """Forget a run of segments, and the files that showed their items, to read them anew."""
        within = "FROM items WHERE id >= ? AND id < ?"
        self._run("DELETE FROM segments WHERE first_item >= ? AND first_item < ?", [first, stop])
        self._run(
            f"UPDATE items SET absent = 1 WHERE digest IN (SELECT digest {within})", [first, stop]
        )
        self._run(f"DELETE FROM files WHERE digest IN (SELECT digest {within})", [first, stop])
        self._run(f"DELETE {within}", [first, stop])


def _items(rows: Iterable[Any]) -> list[Item]:
    return [Item(item, os.fsdecode(path), *rest) for item, path, *rest in rows]


def _range_of(folder: str) -> tuple[bytes, bytes]:
    """The paths under a folder lie from `folder/` up to `folder0`, as 0 follows the slash."""
    name = os.fsencode(folder)
    return (name + b"/", name + b"0") if folder else (b"", b"\xff" * 300)


@contextmanager
def transaction(store: Path, *, write: bool = False) -> Iterator[Catalogue]:
    with connected(store / FILE_NAME, _SCHEMA if write else None) as db:
        yield Catalogue(db)


def stored_settings(store: Path) -> Settings | None:
    """None for a store that has yet to commit."""
    settings = None
    if (store / FILE_NAME).is_file():
        with transaction(store) as catalogue:
            settings = catalogue.settings()
    if settings is None and (store / RECIPE_NAME).exists():  # written only after a commit
        raise DamageError(f"{store / FILE_NAME} is missing or empty")
    return settings
