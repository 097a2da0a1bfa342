"""The spare of `lessons.sqlite`: a verified copy, and a log of the marks and undos since.

Copying the whole file for every click would be slow, and appending a line is not.
"""

import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from kinhash._util.files import durable_write
from kinhash.collection.learning.lesson_format import (
    MIGRATIONS,
    verified_likenesses,
    verify_lesson,
    verify_lessons,
    verify_mark,
)
from kinhash.collection.store import database
from kinhash.errors import DamageError

_ADD_LESSON = "INSERT OR REPLACE INTO lessons VALUES (?, ?, ?, ?, ?, ?, ?)"
_ADD_MARK = "INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"


class Spare:
    """Methods that take `db` run inside its write transaction, so no two run at once."""

    def __init__(self, store: Path) -> None:
        self.path = store / "lessons.spare.sqlite"
        self.log = store / "lessons.spare.log"

    def has_log(self) -> bool:
        """Whether the copy is of a format that keeps a log, and so lacks nothing."""
        with suppress(DamageError):
            return self.path.exists() and database.stored_format(self.path) == len(MIGRATIONS)
        return False

    def renew(self, db: sqlite3.Connection) -> None:
        """Damage raises an error, and leaves the old copy."""
        verify(db)
        # A mark needs no write lock, and the lock's holder sweeps away randomly named files.
        with durable_write(self.path, partial_name="lessons.spare.partial") as file:
            file.write(db.serialize())
        self.log.unlink(missing_ok=True)

    def note(self, db: sqlite3.Connection, lesson: int, mark: int | None = None) -> None:
        """Log a lesson's row as it is now, with that of a mark which was just added to it."""
        lesson_row = db.execute("SELECT * FROM lessons WHERE id = ?", [lesson]).fetchone()
        mark_row = db.execute("SELECT * FROM marks WHERE id = ?", [mark]).fetchone()
        line = json.dumps([lesson_row, mark_row], default=lambda value: {"hex": value.hex()})
        with self.log.open("a", encoding="ascii") as log:
            log.write(f"\n{line}")  # so that a line that a crash cut short spoils no other

    def restored(self) -> tuple[bytes, int]:
        """The content of a whole `lessons.sqlite`, and how many lines of the log were spoilt."""
        lessons, marks = {}, {}  # a mark that failed to commit gave its id to a later one
        n_spoilt = 0
        for line in self.log.read_bytes().strip().splitlines() if self.log.exists() else ():
            try:
                lesson, mark = json.loads(line, object_hook=_from_hex)
                verify_lesson(lesson)
                if mark:
                    verify_mark(mark)
                    marks[mark[0]] = mark
                lessons[lesson[0]] = lesson
            except (KeyError, TypeError, ValueError, sqlite3.DatabaseError):
                n_spoilt += 1
        with closing(sqlite3.connect(":memory:")) as db:
            db.deserialize(self.path.read_bytes())
            database.migrate(db, MIGRATIONS)
            db.executemany(_ADD_LESSON, lessons.values())
            db.executemany(_ADD_MARK, marks.values())
            db.execute("UPDATE lessons SET unconfirmed = 0")  # confirming is not logged
            db.commit()
            return db.serialize(), n_spoilt


def verify(db: sqlite3.Connection) -> None:
    """Raise sqlite3.DatabaseError unless the file's structure and every row are sound."""
    database.require_integrity(db, MIGRATIONS)
    verify_lessons(db)
    verified_likenesses(db)
    for row in db.execute("SELECT * FROM marks"):
        verify_mark(row)


def _from_hex(node: dict[str, Any]) -> bytes:
    return bytes.fromhex(node["hex"])
