"""What a collection tells its callers. Paths are relative to its folder, with forward slashes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kinhash.media.walking import Skipped

Progress = Callable[[str, int, int | None], None]  # stage, how many are done, of how many if known


def silent(stage: str, done: int, total: int | None) -> None:
    """The `Progress` of a caller who asked for none."""


@dataclass
class UpdateReport:
    """Counts of files, and the files that could not be read."""

    added: int = 0
    updated: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: list[Skipped] = field(default_factory=list)


@dataclass(frozen=True)
class Item:
    """A picture, a video's key frame, or one of the user's own vectors, whose id is its path."""

    id: int  # shared by files with the same content
    path: str
    time: float | None  # seconds into a video
    width: int | None
    height: int | None
    size: int  # of the file, in bytes


@dataclass(frozen=True)
class Match:
    rank: int  # from 1
    path: str
    distance: int  # bits that differ from the query's code
    score: float  # from -1 to 1; it decides the rank
    time: float | None  # seconds into a video
    id: int = field(compare=False)


@dataclass(frozen=True)
class Info:
    folder: str
    items: int  # files, or vectors
    bits: int
    method: str
    features: list[str]
    view_weights: list[float]
    labels: int
    pairs: int
    up_to_date: bool  # false while some of the teaching has not been learnt
    exclude: list[str]
    skipped: int
    complete: bool  # false while an update runs, or after one was interrupted
    store_bytes: int
    format: int


@dataclass(frozen=True)
class Lesson:
    """One act of teaching, which can be undone as a whole."""

    number: int
    time: str  # ISO 8601, in UTC
    source: str
    labels: int
    pairs: int
    not_duplicates: int


@dataclass(frozen=True)
class Quality:
    """On supervision that a trial fit never saw: with no teaching, and with all the rest."""

    measure: str
    held_out: int
    before: float
    after: float


@dataclass(frozen=True)
class TeachReport:
    lesson: Lesson | None  # the one that was added or undone
    labels: int  # in force, on items that are there
    pairs: int
    is_taught: bool  # false where held-out supervision shows nothing to gain yet
    quality: list[Quality]  # empty where there is too little to hold out
    view_weights: dict[str, float]


@dataclass(frozen=True)
class Duplicates:
    """Copies of one picture, the best first."""

    items: list[Item]

    @property
    def paths(self) -> list[str]:
        return [item.path for item in self.items]


@dataclass
class CheckReport:
    checked: int = 0  # files
    damage: list[str] = field(default_factory=list)
    repaired: bool = False
