"""Turning changed files into views, on all cores."""

import os
from collections.abc import Callable, Generator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from kinhash._files import sha256_of
from kinhash._threads import parallel_map, single_threaded_blas
from kinhash.collection.catalogue import FileRecord
from kinhash.collection.rows import Stored
from kinhash.errors import UnreadableImageError
from kinhash.media import Picture, Stamp, read_picture
from kinhash.media.walking import reason_of

_FILES_A_TASK = 4


class Reading(NamedTuple):
    path: str
    record: FileRecord | None  # None where the trouble may pass, so that the next update retries
    reason: str | None = None
    views: Stored | None = None  # None where the content is known already


def read_files(
    folder: Path,
    paths: Sequence[str],
    known: set[bytes],
    describe: Callable[[Sequence[Picture]], Stored],
) -> Generator[Reading, None, None]:
    """Yield a reading for each path, in order. Content that is `known` is not decoded."""

    def read_some(some: list[str]) -> list[Reading]:
        opened = list(map(partial(_open, folder, known), some))
        pictures = [picture for _, picture in opened if picture is not None]
        rows = iter(describe(pictures) if pictures else ())
        return [
            one if picture is None else one._replace(views=next(rows)) for one, picture in opened
        ]

    remaining = iter(paths)
    tasks = iter(lambda: list(islice(remaining, _FILES_A_TASK)), [])
    with single_threaded_blas():
        for readings in parallel_map(read_some, tasks):
            yield from readings


def _open(folder: Path, known: set[bytes], path: str) -> tuple[Reading, Picture | None]:
    file, picture = folder / path, None
    try:
        stamp = Stamp.of(os.stat(file))
        record = FileRecord(stamp, bytes.fromhex(sha256_of(file)))
        if record.digest not in known:
            try:
                picture = read_picture(file)
            except UnreadableImageError as error:
                cause = error.__cause__
                if isinstance(cause, MemoryError) or getattr(cause, "errno", None):
                    return Reading(path, None, error.reason), None
                record = FileRecord(stamp, None, error.reason)
        if Stamp.of(os.stat(file)) != stamp:
            return Reading(path, None, "it changed while it was being read"), None
    except OSError as error:
        return Reading(path, None, reason_of(error)), None
    return Reading(path, record, record.reason), picture
