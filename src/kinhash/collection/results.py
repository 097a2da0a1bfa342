"""What a collection tells its callers. Paths are relative to its folder, with forward slashes."""

from dataclasses import dataclass, field
from typing import Literal

from kinhash._util.boxes import Box
from kinhash.media.walking import Skipped

ItemKind = Literal["picture", "video", "animation", "document", "vector"]
# In a search by words alone, a picture that scores less seldom shows what they say.
WORDS_CUT_OFF = 0.05


@dataclass
class UpdateReport:
    """Counts of files, and the files that could not be read."""

    added: int = 0
    updated: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    away: int = 0  # files that stay in the collection while their drive is unplugged
    detached: int = 0  # labels and answers whose picture was edited or removed in this update


@dataclass(frozen=True)
class Item:
    """A picture, a key frame, a page, or one of the user's own vectors, whose id is its path."""

    id: int  # shared by files with the same content; the user's own, if theirs are all numbers
    path: str
    time: float | None  # seconds into a video or animation
    width: int | None
    height: int | None
    size: int  # of the file, in bytes
    page: int | None = None  # from 1
    kind: ItemKind = "picture"  # of the file
    away: bool = False  # the file is on a drive that was unplugged at the last update
    version: str = ""  # the digest of the content, in hexadecimal


@dataclass(frozen=True)
class Match:
    """One result of a search. Its fields are an `Item`'s where the names agree."""

    rank: int  # from 1
    path: str
    distance: int | None  # bits that differ from the query's code; None with no example
    score: float  # from -1 to 1, unless the metric is dot or euclidean; never rises with the rank
    time: float | None
    id: int = field(compare=False)
    page: int | None = None
    away: bool = False
    version: str = field(default="", compare=False, repr=False)
    box: Box | None = None  # in a search by a part, where it lies
    is_source: bool = False  # its pixels are the query's: whole, cut, framed, turned or tilted


@dataclass(frozen=True)
class Info:
    """What a collection holds, and how it was made."""

    folder: str
    items: int  # files, or vectors
    bits: int
    method: str
    features: list[str]
    view_weights: list[float]
    labels: int  # in force, on items that are there
    pairs: int
    up_to_date: bool  # false while some of the teaching has not been learnt
    exclude: list[str]
    skipped: int
    complete: bool  # false while an update runs, or after one was interrupted
    store_bytes: int
    format: int
    away: int  # files on unplugged drives
    missing: dict[str, int]  # for each column that some items lack, how many
    metric: str | None = None  # of your own vectors, until they are taught
    is_taught: bool = False  # whether the labels and pairs have changed the model


@dataclass(frozen=True)
class State:
    """What to watch for changes."""

    commit: str  # differs after every update and refit
    lessons: str  # differs after every mark, lesson, undo and redo
    is_writing: bool


@dataclass(frozen=True)
class Lesson:
    """One act of teaching, which can be undone as a whole."""

    number: int
    time: str  # ISO 8601, in UTC
    source: str
    labels: int
    pairs: int  # that it answers, each counted once
    not_duplicates: int
    undone: bool = False


@dataclass(frozen=True)
class TaughtMark:
    """A label of one picture, or an answer about two."""

    kind: str  # label, alike, unlike or apart
    label: str | None
    paths: list[str]  # where the pictures lay then
    items: list[Item | None]  # None for one that has gone


@dataclass(frozen=True)
class Quality:
    """Each label or answer is judged by a trial fit that never saw it."""

    measure: str
    held_out: int
    before: float  # with no teaching at all
    after: float
    margin: float = 0.0  # half the width of a 95% interval for after - before

    @property
    def summary(self) -> str:
        """The same in plain words."""
        if self.measure == "mAP":
            what = f"Judged on {self.held_out:,} of your labels, searches score"
        else:
            what = f"Judged on {self.held_out:,} of your answers, an alike pair beats another pair"
        unit = "out of 100" if self.measure == "mAP" else "times in 100"
        gain = self.after - self.before
        least = max(self.margin, 0.005)  # less would be shown as 0
        if gain > least:
            verdict = "a clear gain"
        elif gain < -least:
            verdict = "a clear loss"
        else:
            verdict = "no sure difference yet"
        return (
            f"{what} {100 * self.after:.0f} {unit}, against {100 * self.before:.0f} untaught: "
            f"{verdict} ({100 * gain:+.0f}, give or take {100 * self.margin:.0f})."
        )


@dataclass(frozen=True)
class TeachReport:
    """What is in force after teaching, and what it gains."""

    lesson: Lesson | None  # the one that was added, undone or redone
    labels: int  # items that are there, and have a label in force
    pairs: int
    is_taught: bool  # false where held-out supervision shows nothing to gain yet
    quality: list[Quality]  # empty where there is too little to hold out
    view_weights: dict[str, float]
    # Counts of files, from teaching by folders: in each class, and in each folder that is none.
    classes: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)


@dataclass
class CheckReport:
    """What `check` found, and what a repair made of it."""

    checked: int = 0  # files
    damage: list[str] = field(default_factory=list)
    repaired: bool = False  # all the damage was mended, and nothing was lost
    lost: list[str] = field(default_factory=list)  # what a repair could not make again
    complete: bool = True  # false if an update is under way, or was interrupted


@dataclass
class ExportReport:
    """Counts of the rows that were written."""

    codes: int = 0
    labels: int = 0
    pairs: int = 0
    left_out: int = 0  # labels and answers of files that are gone, or that no CSV can name
    vectors: int = 0
