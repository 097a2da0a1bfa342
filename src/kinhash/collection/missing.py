"""Telling files that were deleted from files that were moved, or cannot be reached just now."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from kinhash.collection.catalogue import FileRecord
from kinhash.collection.settings import Settings
from kinhash.media.excluding import is_excluded
from kinhash.media.walking import Listing, Skipped, walk


def sort_out_missing(
    known: dict[str, FileRecord],
    just_read: Collection[bytes | None],
    listing: Listing,
    settings: Settings,
    prune: bool,
) -> tuple[list[str], list[Skipped], list[str]]:
    """Return the paths to forget, the folders to wait for, and the mounts to remember.

    An empty folder may be a mount point, and a mount point may vanish with its drive. Their files
    are kept, unless some turned up elsewhere, which shows that somebody was tidying.
    """
    unreachable = set() if prune else {one.path for one in listing.unreachable}
    doubtful = set() if prune else {*listing.empty, *settings.mounts} - {*listing.mounts}
    # A folder that holds files again is plainly there, whatever drive it is on now.
    doubtful -= {top for path in listing.files if doubtful for top in _tops(path)}
    gone, held = [], defaultdict(list)
    for path in known.keys() - listing.files.keys():
        tops = list(_tops(path))
        if settings.exclude and is_excluded(path, settings.exclude):
            gone.append(path)
        elif unreachable.isdisjoint(tops):
            held[next((top for top in tops if top in doubtful), None)].append(path)
    gone += held.pop(None, [])
    waiting = []
    for folder, paths in held.items():
        digests = [digest for path in paths if (digest := known[path].digest)]
        if not digests or any(digest in just_read for digest in digests):
            gone += paths
            continue
        reason = (
            f"it is empty or gone, so its drive may be unplugged; its {len(digests):,} known "
            "file(s) are kept until `kinhash index --prune`"
        )
        waiting.append(Skipped(str(folder), reason))
    away = {one.path for one in waiting} | unreachable
    return gone, waiting, sorted({*listing.mounts, *away.intersection(settings.mounts)})


def followed(
    known: dict[str, FileRecord], folder: Path, settings: Settings
) -> dict[str, FileRecord]:
    """The files, each under the path that it has been moved to since the last update, if any."""
    if not (settings.has_pictures and folder.is_dir()):
        return known
    present = walk(folder, settings.exclude).files
    arrived = defaultdict(list)  # by size and time, which a move keeps
    for path in present.keys() - known.keys():
        arrived[present[path][:2]].append(path)

    def now(path: str) -> str:
        found = [] if path in present else arrived[known[path].stamp[:2]]
        namesakes = [one for one in found if Path(one).name == Path(path).name] or found
        return namesakes[0] if len(namesakes) == 1 else path

    return {now(path): record for path, record in known.items()}


def _tops(path: str) -> Iterator[str]:
    """Each folder that the path lies in, from the top, and then the path."""
    end = 0
    while (end := path.find("/", end + 1)) > 0:
        yield path[:end]
    yield path
