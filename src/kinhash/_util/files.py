"""Writing files so that a crash leaves the old content or the new."""

import errno
import hashlib
import os
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]

# How a file system says that it has no such operation, as many network shares do. A failure to
# write, such as EIO or ENOSPC, is not among them.
_UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY}
_SECONDS_BETWEEN_TRIES = (0.01, 0.05, 0.2, 0.5)


@contextmanager
def durable_write(path: StrPath, *, partial_name: str | None = None) -> Iterator[BinaryIO]:
    """Yield a new file beside `path`, which takes that name only once all is on the disk.

    Meanwhile its name is random, unless the only writer of `path` gives a `partial_name`.
    """
    target = Path(path)
    partial = target.with_name(partial_name or f".{uuid.uuid4().hex}.partial")
    try:
        if partial_name:
            partial.unlink(missing_ok=True)  # left by a crash
        with partial.open("xb") as file:
            yield file
            file.flush()
            sync_file(file.fileno())
        replace_file(partial, target)
    except OSError as error:
        if error.filename == str(partial):  # a name that would mean nothing to the user
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(target.parent)


def replace_file(source: StrPath, target: StrPath) -> None:
    """Give `source` the name `target` in one step, whether or not that is taken.

    Windows refuses while any program has either file open. Virus scanners and search indexers
    open every new file for a moment, so there it is tried a few times.
    """
    if sys.platform == "win32":
        for seconds in _SECONDS_BETWEEN_TRIES:
            try:
                os.replace(source, target)
            except PermissionError:
                time.sleep(seconds)
            else:
                return
    try:
        os.replace(source, target)
    except PermissionError as error:
        advice = f"{error.strerror}. If a program has it open, close that and try again"
        raise PermissionError(error.errno, advice, os.fspath(target)) from error


def sync_file(handle: int) -> None:
    """Wait until an open file's content would survive a power cut, where its drive can say so."""
    if sys.platform == "darwin":
        import fcntl

        # On macOS, fsync leaves the data in the drive's own cache.
        try:
            fcntl.fcntl(handle, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
        else:
            return
    try:
        os.fsync(handle)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


def sync_folder(folder: Path) -> None:
    """Make the names in a folder durable, where its drive offers that."""
    try:
        if sys.platform == "win32":
            from kinhash._util.windows import open_folder

            handle = open_folder(folder)
        else:
            handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        # A drop box may be written to but not opened.
        if isinstance(error, PermissionError) or error.errno in _UNSUPPORTED:
            return
        raise
    try:
        sync_file(handle)
    except OSError as error:
        if error.errno not in (errno.EBADF, errno.EACCES):  # some sync only what can be written
            raise
    finally:
        os.close(handle)


def sha256_of(path: StrPath) -> str:
    """Return the SHA-256 of a file's content, in hexadecimal."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
