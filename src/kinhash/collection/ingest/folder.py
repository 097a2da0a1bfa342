"""A folder of pictures and videos, as a collection's source.

Finding that nothing has changed must be quick, so this module loads nothing heavy.
"""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinhash import media
from kinhash._util.boxes import Box
from kinhash._util.files import sha256_of
from kinhash._util.progress import Progress
from kinhash.collection.ingest.deletions import followed
from kinhash.collection.ingest.source import Example, Part
from kinhash.collection.items import ids_at, stored_id
from kinhash.collection.paths import relative_path, stored_path
from kinhash.collection.results import Item, Match, UpdateReport
from kinhash.collection.store.catalogue import FileRecord
from kinhash.collection.store.layout import STORE_NAME
from kinhash.collection.store.manifest import DEFAULT_FEATURES, WORDS_FEATURES, Manifest, Recipe
from kinhash.collection.store.store import Commit, Store
from kinhash.collection.store.unchanged import file_in
from kinhash.errors import CollectionError
from kinhash.media.walking import Listing, walk

if TYPE_CHECKING:
    from kinhash.collection.ingest.update import Update

MOST_FRAMES = 24  # of a video that is a query


@dataclass
class _Query:
    given: Any
    digest: bytes | None  # of a file
    box: Box | None = None  # of a part


@dataclass(frozen=True)
class FolderSource:
    """An option that is None stays as it was. See `Collection.update`."""

    folder: Path
    model_dir: str | None = None
    features: str | list[str] | None = None
    exclude: tuple[str, ...] | None = None
    prune: bool = False
    moved: bool = False
    words: bool | None = None

    def unchanged(self, store: Store, progress: Progress) -> UpdateReport | None:
        require_folder(self.folder)
        manifest = store.manifest()
        if not manifest or not manifest.complete or not manifest.is_filled:
            return None
        recipe = self.recipe(manifest.recipe, store)
        if recipe != manifest.recipe or _has_revised_makers(manifest):
            return None
        progress("Listing", 0, None)
        if digest_of(self.listing(recipe)) != manifest.scan.listing:
            return None
        with store.reading() as (catalogue, _):
            return UpdateReport(unchanged=catalogue.count_files(), skipped=catalogue.skipped())

    def ingest(self, update: "Update") -> UpdateReport:
        from kinhash.collection.ingest.folder_update import FolderUpdate

        require_folder(self.folder)
        return FolderUpdate(self, update).run()

    def recipe(self, stored: Recipe, store: Store) -> Recipe:
        """The stored recipe, with this update's options."""
        if stored.source != "folder":
            raise CollectionError(f"{store.path} holds your own vectors, not a folder's pictures.")
        return replace(
            stored,
            features=self._features(stored.features),
            exclude=stored.exclude if self.exclude is None else self.exclude,
            model_dir=stored.model_dir if self.model_dir is None else self.model_dir or None,
            folder=None if store.path == self.folder / STORE_NAME else str(self.folder),
        )

    def listing(self, recipe: Recipe) -> Listing:
        """The folder is walked once for an update."""
        if recipe.exclude not in self._listings:
            self._listings[recipe.exclude] = walk(self.folder, recipe.exclude)
        return self._listings[recipe.exclude]

    def identify(self, queries: Sequence[Any]) -> list[Any]:
        return list(map(_identified, queries))

    def examples(self, identified: list[Any], commit: Commit) -> list[Example | None]:
        return [self._stored_example(query, commit) for query in identified]

    def describe(self, identified: Any, descriptors: Sequence[Any]) -> Example:
        from kinhash.collection.ingest import examples
        from kinhash.media.appearance import WORKING_SIDE

        given = identified.given
        if identified.box:
            if identified.digest and media.kind_of(given) == "video":
                raise ValueError(
                    "A part is cut from one picture, and this is a video. Search by a frame of it."
                )
            return examples.of_part(partial(self._draw, given), identified.box, descriptors)
        if identified.digest:
            with closing(media.key_frames(given, limit=MOST_FRAMES)) as frames:
                pictures = [frame.picture for frame in frames]
        else:
            pictures = [self._draw(given, WORKING_SIDE)]
        if not descriptors:  # there is nothing to search yet
            return Example()
        if len(pictures) > 1:
            return examples.of_frames(pictures, descriptors)
        example = examples.of_picture(pictures[0], partial(self._draw, given), descriptors)
        return example._replace(file=Path(given) if identified.digest else None)

    def where_now(self, files: dict[str, FileRecord], recipe: Recipe) -> dict[str, FileRecord]:
        return followed(files, self.listing(recipe)) if self.folder.is_dir() else files

    @cached_property
    def _listings(self) -> dict[tuple[str, ...], Listing]:
        return {}

    def _draw(self, given: Any, side: int) -> "media.Picture":
        if isinstance(given, Item | Match):
            return media.picture_at(file_in(self.folder, given.path), given.time, given.page, side)
        if isinstance(given, str | os.PathLike):
            return media.picture_at(given, side=side)
        return media.read_picture(given, side)

    def _features(self, stored: tuple[str, ...]) -> tuple[str, ...]:
        """Words are costly, so they stay through a change of features until they are turned off."""
        names = list(stored)
        if self.features is not None or not stored:
            from kinhash.descriptors import expand_names

            names = expand_names(DEFAULT_FEATURES if self.features is None else self.features)
        has_words = WORDS_FEATURES in [*names, *stored] if self.words is None else self.words
        names = [name for name in names if name != WORDS_FEATURES]
        if has_words:
            names.append(WORDS_FEATURES)
        if not names:
            raise ValueError("Without words, no features would be left. Name others to use.")
        return stored if sorted(names) == sorted(stored) else tuple(names)

    def _stored_example(self, query: _Query, commit: Commit) -> Example | None:
        given = query.given
        if isinstance(given, Item | Match):
            return Example([stored_id(commit, given)], given.path)
        if query.digest:
            ids = [item for item, _ in commit.catalogue.items_with(query.digest)]
            return Example(ids, relative_path(self.folder, given)) if ids else None
        if isinstance(given, str | os.PathLike) and not os.path.lexists(given):
            # A file that is away, or whose accents are typed in the other form.
            path = stored_path(self.folder, given, commit.catalogue)
            ids = ids_at(commit, path) if path else []
            return Example(ids, path) if ids else None
        return None


def require_folder(folder: Path) -> None:
    if not folder.is_dir():
        trouble = "is not a folder" if folder.exists() else "does not exist"
        raise CollectionError(f"{folder} {trouble}.")


def require_own_folder(
    store: Path, recipe: Recipe, folder: Path, holds_its_files: Callable[[], bool]
) -> None:
    """A store passes to another folder only if its own has gone, and that one holds its files."""
    home = Path(recipe.folder or store.parent)
    if home.exists() and home.samefile(folder):
        return
    # A store that was taken out of its folder does not know where that is.
    knows_home = recipe.folder is not None or store.name == STORE_NAME
    is_home_in_use = knows_home and home.is_dir() and any(one != store for one in home.iterdir())
    if is_home_in_use or not holds_its_files():
        raise CollectionError(
            f"{store} holds the collection of {home if knows_home else 'another folder'}. Nothing "
            f"was changed. Give {folder} a store of its own or, if the same pictures now lie "
            "there, move this one to it with `kinhash index --moved`."
        )


def digest_of(listing: Listing) -> str:
    """Stays the same while neither the folder nor the code that reads it changes."""
    descriptors = Path(media.__file__).parent.with_name("descriptors")
    code = sorted(path.stat().st_mtime_ns for path in descriptors.rglob("*.py"))
    stamps = hash(tuple(listing.files.values()))
    rest = repr([stamps, listing.unreachable, listing.mounts, media.decoders_version(), code])
    return blake2b(os.fsencode("\0".join([rest, *listing.files])), digest_size=16).hexdigest()


def _has_revised_makers(manifest: Manifest) -> bool:
    """Loading the descriptors takes longer than a rescan. Until then, `digest_of` stands guard."""
    if "kinhash.descriptors" not in sys.modules:
        return False
    from kinhash.collection.ingest.makers import revisions

    stored = {column.name: column.revision for column in manifest.columns}
    return not revisions(manifest.recipe.features).items() <= stored.items()


def _identified(query: Any) -> _Query:
    if isinstance(query, Part):
        return _Query(query.whole, _digest_of_file(query.whole), query.box)
    return _Query(query, _digest_of_file(query))


def _digest_of_file(query: Any) -> bytes | None:
    if isinstance(query, str | os.PathLike) and os.path.isfile(query):
        with suppress(OSError):  # reading the picture reports it
            return bytes.fromhex(sha256_of(query))
    return None
