"""What a collection's items come from: a folder of pictures, or the user's own vectors."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from kinhash._util.boxes import Box
from kinhash._util.progress import Progress
from kinhash.collection.results import UpdateReport
from kinhash.collection.store.catalogue import FileRecord
from kinhash.collection.store.manifest import Recipe
from kinhash.collection.store.store import Commit, Store

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from kinhash.collection.ingest.update import Update
    from kinhash.collection.store.columns import Views


class Example(NamedTuple):
    """A picture, a video or a vector to search by: its stored items, or else its views."""

    ids: Sequence[int] = ()
    path: str | None = None
    views: "Views | None" = None  # (n_frames, width)
    # Beside the views of one picture:
    fingerprint: "NDArray[np.uint8] | None" = None
    regions: "NDArray[np.uint8] | None" = None  # its row of parts
    part: "NDArray[np.float32] | None" = None  # if it is a part, what that is looked for by
    draw: "Callable[[int], NDArray[np.uint8]] | None" = None  # takes a side, as `read_picture` does
    file: Path | None = None


class Part(NamedTuple):
    """A query that stands for a box of another. It is always described, stored or not."""

    whole: Any
    box: Box


class Source(Protocol):
    """It holds the options of one update, if there is one."""

    def unchanged(self, store: Store, progress: Progress) -> UpdateReport | None:
        """The report of an update that has nothing to do, where that is quick to tell."""

    def ingest(self, update: "Update") -> UpdateReport:
        """Bring the files, the items and their columns up to date, by `begin` and `add`."""

    def identify(self, queries: Sequence[Any]) -> list[Any]:
        """The slow part of reading queries, which must not hold a transaction open."""

    def examples(self, identified: list[Any], commit: Commit) -> list[Example | None]:
        """None for a query that is not stored, and so must be described."""

    def describe(self, identified: Any, descriptors: Sequence[Any]) -> Example:
        """Outside any transaction."""

    def where_now(self, files: dict[str, FileRecord], recipe: Recipe) -> dict[str, FileRecord]:
        """The files, each under the path that it has been moved to since the last update."""
