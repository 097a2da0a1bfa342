"""The one way that a collection opens an SQLite file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from kinhash.errors import CollectionError, DamageError

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"kinh")
_SECONDS_TO_WAIT = 60
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")  # the last, for a missing table


@contextmanager
def connected(path: Path, schema: Sequence[str] | None = None) -> Iterator[sqlite3.Connection]:
    """See one state of a file, and commit on leaving unless there was an error.

    Giving the `schema` makes it a write transaction, which creates the tables if they are new.

    The journal is SQLite's rollback journal, since WAL fails on network shares and read-only
    media. It also keeps a writer from committing, and so from deleting blobs, while a reader is
    still opening them.
    """
    address = f"{path.absolute().as_uri()}?mode={'rwc' if schema else 'rw'}"
    try:
        with closing(
            sqlite3.connect(address, _SECONDS_TO_WAIT, isolation_level=None, uri=True)
        ) as db:
            db.execute("PRAGMA trusted_schema = OFF")
            if schema:
                # A cache that overflows writes early, which is slow and locks readers out.
                db.execute("PRAGMA cache_size = -65536")
                db.execute("PRAGMA synchronous = EXTRA")
                db.execute("PRAGMA auto_vacuum = FULL")  # gives back the space of removed rows
            db.execute("BEGIN IMMEDIATE" if schema else "BEGIN")
            if (version := version_of(db)) > FORMAT_VERSION:
                raise CollectionError(
                    f"{path.parent} is in format {version}, and this kinhash reads up to format "
                    f"{FORMAT_VERSION}. Upgrade to a newer kinhash."
                )
            if schema and not version:
                for statement in schema:
                    db.execute(statement)
                db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield db
            db.execute("COMMIT")
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").startswith(_DAMAGE):
            raise DamageError(f"{path} cannot be read: {error}") from error
        raise CollectionError(f"Cannot use {path}: {error}.") from error


def version_of(db: sqlite3.Connection) -> int:
    """0 before the first commit."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def check_integrity(path: Path) -> None:
    """Raise DamageError unless every page and index is sound."""
    with connected(path) as db:
        if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(" ".join(verdict.split()))
