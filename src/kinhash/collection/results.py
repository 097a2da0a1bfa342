"""What a collection tells its callers. Paths are relative to its folder, with forward slashes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kinhash.media.walking import Skipped

Progress = Callable[[str, int, int | None], None]  # stage, how many are done, of how many if known


@dataclass
class UpdateReport:
    """Counts of files, and the files that could not be read."""

    added: int = 0
    updated: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: list[Skipped] = field(default_factory=list)


@dataclass(frozen=True)
class Match:
    rank: int  # from 1
    path: str
    distance: int  # bits that differ from the query's code
    score: float  # similarity of the stored views, from -1 to 1; it decides the rank
    time: float | None  # seconds into a video


@dataclass(frozen=True)
class Info:
    folder: str
    items: int
    bits: int
    method: str
    features: list[str]
    skipped: int
    complete: bool  # false while an update runs, or after one was interrupted
    store_bytes: int
    format: int
