"""The SQLite file that says what a collection holds. docs/storage.md describes the format."""

import json
import os
import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from kinhash.errors import CollectionError
from kinhash.media.walking import Stamp

FORMAT_VERSION = 1
FILE_NAME = "catalogue.sqlite"
_APPLICATION_ID = int.from_bytes(b"kinh")
_SCHEMA = (
    "CREATE TABLE settings (json TEXT NOT NULL)",
    "CREATE TABLE blobs (name TEXT PRIMARY KEY, size INTEGER NOT NULL, sha256 TEXT NOT NULL)",
    """CREATE TABLE segments (
        first_item INTEGER PRIMARY KEY, ids TEXT NOT NULL, views TEXT NOT NULL, codes TEXT NOT NULL
    )""",
    """CREATE TABLE items (
        id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL, time REAL,
        absent INTEGER NOT NULL DEFAULT 0
    )""",
    "CREATE INDEX items_by_digest ON items (digest)",
    "CREATE INDEX absent_items ON items (id) WHERE absent",
    """CREATE TABLE files (
        path BLOB PRIMARY KEY, size INTEGER, mtime_ns INTEGER, ctime_ns INTEGER,
        digest BLOB, reason TEXT
    ) WITHOUT ROWID""",
    "CREATE INDEX files_by_digest ON files (digest)",
)


@dataclass
class Settings:
    features: list[str]
    revisions: list[int]
    descriptors: str  # a blob's name
    method: str
    bits: int
    asked_bits: int | None  # None leaves the length to kinhash when the method or features change
    model: str | None = None  # a blob's name; None until there is an item
    fitted_up_to: int = 0  # the last item that the model's fit could see; 0 for a stand-in
    learnt_from: int | None = None  # how many files a descriptor that learns was fitted among
    model_dir: str | None = None
    folder: str | None = None  # only where the store lies outside it
    decoders: str = ""  # the versions that could not decode the skipped files
    complete: bool = False
    commit: str = ""  # tells readers whether their snapshot still holds


class Segment(NamedTuple):
    """The names of three blobs with the same rows."""

    first_item: int
    ids: str
    views: str
    codes: str


class FileRecord(NamedTuple):
    """A picture's SHA-256, or why the file could not be decoded."""

    stamp: Stamp
    digest: bytes | None
    reason: str | None = None


class Catalogue:
    """The queries of one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run, self._run_many = connection.execute, connection.executemany

    def version(self) -> int:
        """0 before the first commit."""
        return int(self._run("PRAGMA user_version").fetchone()[0])

    def create(self) -> None:
        for statement in _SCHEMA:
            self._run(statement)
        self._run(f"PRAGMA application_id = {_APPLICATION_ID}")
        self._run(f"PRAGMA user_version = {FORMAT_VERSION}")

    def settings(self) -> Settings | None:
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
        self._run(
            """DELETE FROM blobs WHERE name NOT IN (
                SELECT ids FROM segments UNION SELECT views FROM segments
                UNION SELECT codes FROM segments UNION VALUES (?), (?))""",
            [settings.descriptors, settings.model or ""],
        )

    def blob_sizes(self) -> dict[str, int]:
        return dict(self._run("SELECT name, size FROM blobs"))

    def segments(self) -> list[Segment]:
        return [Segment(*row) for row in self._run("SELECT * FROM segments ORDER BY first_item")]

    def replace_segments(self, from_item: int, segments: Iterable[Segment]) -> None:
        self._run("DELETE FROM segments WHERE first_item >= ?", [from_item])
        self._run_many("INSERT INTO segments VALUES (?, ?, ?, ?)", segments)

    def files(self) -> dict[str, FileRecord]:
        return {
            os.fsdecode(path): FileRecord(Stamp(size, mtime, ctime), digest, reason)
            for path, size, mtime, ctime, digest, reason in self._run("SELECT * FROM files")
        }

    def change_files(self, changes: dict[str, FileRecord | None]) -> None:
        """Record or, for None, forget files. An item that no file shows becomes absent."""
        touched: set[tuple[bytes | None]] = set()
        for path, record in changes.items():
            key = [os.fsencode(path)]
            touched.update(self._run("DELETE FROM files WHERE path = ? RETURNING digest", key))
            if record:
                row = [*key, *record.stamp, record.digest, record.reason]
                self._run("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)", row)
                touched.add((record.digest,))
        self._run_many(
            """UPDATE items SET absent = NOT EXISTS (
                SELECT 1 FROM files WHERE files.digest = items.digest) WHERE digest = ?""",
            touched,
        )

    def count_files(self) -> tuple[int, int]:
        """How many files are pictures, and how many could not be decoded."""
        pictures, files = self._run("SELECT count(digest), count(*) FROM files").fetchone()
        return pictures, files - pictures

    def digests(self) -> set[bytes]:
        return {digest for (digest,) in self._run("SELECT digest FROM items")}

    def next_item(self) -> int:
        """Ids are never used twice."""
        return int(self._run("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence").fetchone()[0])

    def add_items(self, first_item: int, digests: Iterable[bytes]) -> None:
        self._run_many(
            "INSERT INTO items (id, digest) VALUES (?, ?)", enumerate(digests, first_item)
        )

    def item_with(self, digest: bytes) -> int | None:
        row = self._run("SELECT id FROM items WHERE digest = ? AND NOT absent", [digest]).fetchone()
        return row[0] if row else None

    def absent_items(self) -> list[int]:
        return [item for (item,) in self._run("SELECT id FROM items WHERE absent")]

    def drop_absent_items(self, from_item: int) -> None:
        self._run("DELETE FROM items WHERE absent AND id >= ?", [from_item])

    def places_of(self, item: int) -> list[tuple[str, float | None]]:
        """The paths that show an item, each with the time into a video."""
        rows: Iterable[Any] = self._run(
            "SELECT path, time FROM items JOIN files USING (digest) WHERE id = ? ORDER BY path",
            [item],
        )
        return [(os.fsdecode(path), time) for path, time in rows]

    def forget_pictures(self) -> None:
        for table in ("files", "items", "segments"):
            self._run(f"DELETE FROM {table}")


@contextmanager
def transaction(store: Path, *, write: bool = False) -> Iterator[Catalogue]:
    """See one state of the catalogue, and commit on leaving unless there was an error.

    The journal is SQLite's rollback journal, since WAL fails on network shares and read-only
    media. It also keeps a writer from committing, and so from deleting blobs, while a reader is
    still opening them.
    """
    path = store / FILE_NAME
    address = f"{path.absolute().as_uri()}?mode={'rwc' if write else 'rw'}"
    try:
        with closing(sqlite3.connect(address, 60, isolation_level=None, uri=True)) as connection:
            connection.execute("PRAGMA trusted_schema = OFF")
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            catalogue = Catalogue(connection)
            if (version := catalogue.version()) > FORMAT_VERSION:
                raise CollectionError(
                    f"{store} is in format {version}, and this kinhash reads up to format "
                    f"{FORMAT_VERSION}. Upgrade to a newer kinhash."
                )
            yield catalogue
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        raise CollectionError(f"Cannot use {path}: {error}.") from error
