"""The frozen values that describe one commit: what was asked for, and what has been made."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

from kinhash.collection.results import Quality

# The columns that are not views. A descriptor's column is named by `view_column`.
CODES = "codes"
EMBEDDING = "embedding"
FINGERPRINT = "fingerprint"
METADATA = "metadata"
NAMES = "names"
PARTS = "parts"
VECTORS = "vectors"

USER = "user"  # the maker of a column that kinhash cannot make again

DEFAULT_FEATURES = "dinov2"
DEFAULT_METHOD = "kinhash"
DEFAULT_BITS = 256
DEFAULT_METRIC = "cosine"
METRICS = ("cosine", "dot", "euclidean", "centred")

SourceName = Literal["folder", "vectors"]


def view_column(descriptor: str) -> str:
    return f"view:{descriptor}"


WORDS_FEATURES = "siglip"  # the descriptor that words are compared with
WORDS = view_column(WORDS_FEATURES)
PARTS_FEATURES = "dinov2"  # the descriptor whose pass also gives the parts
PARTS_VIEW = view_column(PARTS_FEATURES)


class Blob(NamedTuple):
    """An immutable file, as it was written."""

    name: str
    size: int
    sha256: str


class View(NamedTuple):
    """What comparing a view needs to know of it."""

    name: str
    width: int
    weight: float = 1.0
    is_histogram: bool = False
    has_mixed_units: bool = False


@dataclass(frozen=True)
class Segment:
    """Some rows of a column: their items' ids, which never fall, and their values."""

    ids: Blob
    values: Blob
    offset: int = 0  # where a view starts in each row, if the blob holds several side by side

    @classmethod
    def from_json(cls, node: dict[str, Any]) -> Self:
        return cls(Blob(*node["ids"]), Blob(*node["values"]), node["offset"])


class StoredIndex(NamedTuple):
    """A `VectorIndex` of some of a column's rows, and the ids that it holds, which rise."""

    ids: Blob
    file: Blob


@dataclass(frozen=True)
class Column:
    """One or more rows for each item. An item's rows are in the last segment that has any."""

    name: str
    maker: str
    revision: int = 1  # of the maker
    views: tuple[View, ...] = ()  # side by side in each row
    descriptors: Blob | None = None  # an archive that holds the fitted maker of a view
    descriptor_number: int = 0  # which of them that is
    learnt_among: int | None = None  # how many files there were, if the maker learnt from them
    segments: tuple[Segment, ...] = ()
    index: StoredIndex | None = None

    @property
    def width(self) -> int:
        return sum(view.width for view in self.views)

    def row_blobs(self) -> list[Blob]:
        return [blob for segment in self.segments for blob in (segment.ids, segment.values)]

    def blobs(self) -> list[Blob]:
        found = self.row_blobs()
        if self.descriptors:
            found.append(self.descriptors)
        if self.index:
            found += self.index
        return found

    @classmethod
    def from_json(cls, node: dict[str, Any]) -> Self:
        parsed: dict[str, Any] = {
            "views": tuple(View(*view) for view in node["views"]),
            "descriptors": node["descriptors"] and Blob(*node["descriptors"]),
            "segments": tuple(map(Segment.from_json, node["segments"])),
        }
        if node.get("index"):
            parsed["index"] = StoredIndex(*(Blob(*blob) for blob in node["index"]))
        return cls(**node | parsed)


@dataclass(frozen=True)
class Recipe:
    """What the user chose."""

    source: SourceName = "folder"
    features: tuple[str, ...] = ()
    method: str = DEFAULT_METHOD
    bits: int = DEFAULT_BITS
    asked_bits: int | None = None  # None lets the length follow the method and the features
    exclude: tuple[str, ...] = ()
    model_dir: str | None = None
    folder: str | None = None  # None if the store is in its usual place, and so moves with it
    widths: tuple[int, ...] = ()  # of the user's own views, which no descriptor can tell
    metric: str = "centred"  # how items compare until something is learnt

    @property
    def view_columns(self) -> tuple[str, ...]:
        """The columns that a model of this recipe reads."""
        if self.source == "vectors":
            return (VECTORS,)
        return tuple(map(view_column, self.features))

    @classmethod
    def from_json(cls, node: dict[str, Any]) -> Self:
        lists = ("features", "exclude", "widths")
        parsed: dict[str, Any] = {name: tuple(node[name]) for name in lists}
        return cls(**node | parsed)


@dataclass(frozen=True)
class Fit:
    """The model in force, which made the codes and any embedding, and what it was fitted on."""

    columns: tuple[str, ...]
    method: str
    bits: int
    scaler: Blob
    hasher: Blob
    view_weights: tuple[float, ...]
    is_taught: bool = False  # whether the supervision changed the model
    last_item: int = 0  # the last that the fit could see; 0 for a stand-in
    n_items: int = 0
    n_taught: int = 0  # labelled items and pairs
    metric: str = "centred"  # the recipe's, when it was fitted
    is_of_format_1: bool = False  # it stored no embedding

    @classmethod
    def from_json(cls, node: dict[str, Any]) -> Self:
        parsed: dict[str, Any] = {
            "columns": tuple(node["columns"]),
            "scaler": Blob(*node["scaler"]),
            "hasher": Blob(*node["hasher"]),
            "view_weights": tuple(node["view_weights"]),
        }
        return cls(**node | parsed)


@dataclass(frozen=True)
class Learnt:
    """The lessons as they stood when they were last learnt."""

    state: str = ""  # see `Lessons.state`
    counts: tuple[int, int] | None = (0, 0)  # the labels and answers in force, if known
    quality: tuple[Quality, ...] | None = None  # None until it has been measured

    @classmethod
    def from_json(cls, node: dict[str, Any]) -> Self:
        counts = node["counts"] and tuple(node["counts"])
        if node["quality"] is None:
            return cls(node["state"], counts)
        return cls(node["state"], counts, tuple(Quality(**one) for one in node["quality"]))


@dataclass(frozen=True)
class Scan:
    """What the last update saw of the source."""

    listing: str = ""  # a digest of the folder's listing, if the catalogue agrees with it wholly
    decoders: str = ""  # the versions that could not decode the skipped files
    has_format_1_items: bool = False  # which have yet to be reviewed; see ingest/upgrading.py
    mounts: tuple[str, ...] = ()  # sub-folders that were other drives
    away: tuple[tuple[str, str], ...] = ()  # paths whose files are held back, and why
    last_item: int = 0  # those after it have yet to inherit marks
    has_numbered_ids: bool = False  # all the user's own ids are whole numbers

    @classmethod
    def from_json(cls, node: dict[str, Any]) -> Self:
        parsed: dict[str, Any] = {
            "mounts": tuple(node["mounts"]),
            "away": tuple(map(tuple, node["away"])),
        }
        return cls(**node | parsed)


@dataclass(frozen=True)
class Manifest:
    """All that a commit holds beside the catalogue's files and items."""

    recipe: Recipe = Recipe()
    columns: tuple[Column, ...] = ()
    fit: Fit | None = None  # None until there is an item
    learnt: Learnt = Learnt()
    scan: Scan = Scan()
    complete: bool = False  # the last update ran to its end
    is_filled: bool = False  # no item lacks a column
    repair_losses: tuple[str, ...] | None = None  # while a repair is unfinished: what it must tell
    commit: str = ""  # differs from one commit to the next; empty before the first

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name == name), None)

    def views_of(self, names: Iterable[str]) -> tuple[View, ...]:
        """The views in these columns, as they lie side by side."""
        by_name = {column.name: column for column in self.columns}
        return tuple(view for name in names for view in by_name[name].views)

    @property
    def model_columns(self) -> tuple[str, ...]:
        """The columns that the model fills."""
        return (CODES, EMBEDDING) if self.column(EMBEDDING) else (CODES,)

    def with_column(self, column: Column) -> Self:
        """Add a column, or replace the one of its name."""
        by_name = {one.name: one for one in (*self.columns, column)}
        return replace(self, columns=tuple(by_name.values()))

    def without_columns(self, names: Iterable[str]) -> Self:
        """The model and what it made go together, and none outlives a column that it reads.

        Nor do the parts outlive the view whose network made them.
        """
        gone = set(names)
        if PARTS_VIEW in gone:
            gone.add(PARTS)
        fit = self.fit
        if fit and not gone.isdisjoint([CODES, *fit.columns]):
            gone |= {CODES, EMBEDDING}
            fit = None
        kept = tuple(column for column in self.columns if column.name not in gone)
        return replace(self, columns=kept, fit=fit)

    def blobs(self) -> set[Blob]:
        found = {blob for column in self.columns for blob in column.blobs()}
        return found | {self.fit.scaler, self.fit.hasher} if self.fit else found

    def to_json(self) -> str:
        return json.dumps(self, default=vars)

    @classmethod
    def from_json(cls, text: str) -> Self:
        node = json.loads(text)
        losses = node["repair_losses"]
        parsed: dict[str, Any] = {
            "recipe": Recipe.from_json(node["recipe"]),
            "columns": tuple(map(Column.from_json, node["columns"])),
            "fit": node["fit"] and Fit.from_json(node["fit"]),
            "learnt": Learnt.from_json(node["learnt"]),
            "scan": Scan.from_json(node["scan"]),
            "repair_losses": None if losses is None else tuple(losses),
        }
        return cls(**node | parsed)
