"""Listing the pictures under a folder."""

import os
from collections import deque
from dataclasses import dataclass, field
from stat import S_ISREG
from typing import NamedTuple

from kinhash._files import StrPath

PICTURE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".gif", ".bmp"),
    *(".tif", ".tiff", ".avif", ".avifs", ".heic", ".heif", ".hif"),
)
# Thumbnails and waste baskets that do not hide behind a leading dot.
_DEBRIS = {"@eadir", "#recycle", "#snapshot", "@recycle", "$recycle.bin", "__macosx"} | {
    "system volume information",
    "lost+found",
}


class Stamp(NamedTuple):
    """Differs when a file has been written. Editors can restore `mtime`, but not `ctime`."""

    size: int
    mtime_ns: int
    ctime_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        # A lost date is often the year 1601, which would not fit in 64 bits.
        return cls(status.st_size, status.st_mtime_ns % 2**63, status.st_ctime_ns % 2**63)


class Skipped(NamedTuple):
    path: str
    reason: str


@dataclass
class Listing:
    """Paths are relative to the folder, with forward slashes."""

    files: dict[str, Stamp] = field(default_factory=dict)
    unreachable: list[Skipped] = field(default_factory=list)


def walk(folder: StrPath) -> Listing:
    """List picture files, passing over hidden names and system debris.

    Links are followed after real folders, and no folder is entered twice, so loops end and a
    picture keeps its real path.
    """
    listing = Listing()
    entered: set[tuple[int, int]] = set()
    real, linked = deque([""]), deque[str]()
    while real or linked:
        prefix = (real or linked).popleft()
        try:
            status = os.stat(here := os.path.join(folder, prefix))
            if status.st_ino and (status.st_dev, status.st_ino) in entered:
                continue
            entered.add((status.st_dev, status.st_ino))
            with os.scandir(here) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            if not prefix:
                raise
            listing.unreachable.append(Skipped(prefix[:-1], reason_of(error)))
            continue
        for entry in entries:
            name, path = entry.name.lower(), prefix + entry.name
            if name.startswith(".") or name in _DEBRIS:
                continue
            try:
                if entry.is_dir():
                    (linked if entry.is_symlink() else real).append(path + "/")
                elif name.endswith(PICTURE_SUFFIXES):
                    if S_ISREG((status := entry.stat()).st_mode):
                        listing.files[path] = Stamp.of(status)
                elif entry.is_symlink():
                    entry.stat()  # a link to an unplugged drive is unreachable, not empty
            except OSError as error:
                listing.unreachable.append(Skipped(path, reason_of(error)))
    return listing


def reason_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()
