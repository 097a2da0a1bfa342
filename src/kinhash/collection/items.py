"""Between the catalogue's records and the items that callers see."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from kinhash._util.files import StrPath
from kinhash.collection.learning.marks import Subject
from kinhash.collection.paths import stored_path
from kinhash.collection.results import Item, ItemKind, Match
from kinhash.collection.store.catalogue import KEY_BYTES, ItemRecord, Showing
from kinhash.collection.store.manifest import Manifest
from kinhash.collection.store.store import Commit
from kinhash.errors import DataError, NotFoundError


def public_id(manifest: Manifest, item: int, path: str) -> int:
    """One number names one thing in every output, so the user's own numbers come first."""
    return int(path) if manifest.scan.has_numbered_ids else item


def is_away(manifest: Manifest, path: str) -> bool:
    return any(path == top or path.startswith(top + "/") for top, _ in manifest.scan.away)


def as_item(manifest: Manifest, showing: Showing) -> Item:
    record = showing.item
    return Item(
        id=public_id(manifest, showing.id, showing.path),
        path=showing.path,
        time=record.time,
        width=record.width,
        height=record.height,
        size=showing.size,
        page=record.page,
        kind=kind_of(record),
        away=is_away(manifest, showing.path),
        version=record.digest.hex(),
    )


def as_match(
    manifest: Manifest,
    showing: Showing,
    rank: int,
    score: float,
    distance: int | None,
    is_source: bool = False,
) -> Match:
    return Match(
        rank=rank,
        path=showing.path,
        distance=distance,
        score=score,
        time=showing.item.time,
        id=public_id(manifest, showing.id, showing.path),
        page=showing.item.page,
        away=is_away(manifest, showing.path),
        version=showing.item.digest.hex(),
        is_source=is_source,
    )


def items_by_id(commit: Commit, ids: Iterable[int]) -> dict[int, list[Item]]:
    """For each of the callers' ids that is there, every file that shows it, in order of path."""
    catalogue, manifest = commit
    if manifest.scan.has_numbered_ids:
        ids = [item for path in catalogue.files(map(str, ids)) for item in ids_at(commit, path)]
    found: dict[int, list[Item]] = {}
    for showing in catalogue.showings(ids):
        item = as_item(manifest, showing)
        found.setdefault(item.id, []).append(item)
    return found


def first_items(commit: Commit, ids: Sequence[int]) -> dict[int, Item]:
    """For each of the catalogue's own ids that is there, the first file that shows it."""
    showings = reversed(commit.catalogue.showings(ids))
    return {showing.id: as_item(commit.manifest, showing) for showing in showings}


def ids_at(commit: Commit, path: str) -> list[int]:
    """The catalogue's ids of all that a file shows."""
    record = commit.catalogue.files([path]).get(path)
    if not record or not record.digest:
        return []
    return [item for item, _ in commit.catalogue.items_with(record.digest)]


def stored_id(commit: Commit, result: Item | Match) -> int:
    """The catalogue's id of an earlier result. A vector goes by its name, whatever its values.

    A picture goes by its content, since a catalogue that is made anew gives its ids out again.
    """
    if commit.manifest.recipe.source == "vectors":
        found = ids_at(commit, result.path)
    elif result.version:
        places = commit.catalogue.items_with(bytes.fromhex(result.version))
        found = [item for item, place in places if place == (result.time, result.page)]
    else:
        found = list(commit.catalogue.items([result.id]))
    if not found:
        raise NotFoundError(f"{result.path} is no longer in the collection.")
    return found[0]


def subject_of(commit: Commit, folder: Path, file: Item | Match | StrPath) -> Subject:
    """What a mark about a result, or about a whole file, is tied to."""
    if isinstance(file, Item | Match):
        (item,) = commit.catalogue.items([stored_id(commit, file)]).values()
        return Subject(item.key, item.place.position, file.path)
    path = stored_path(folder, file, commit.catalogue)
    digest = path and commit.catalogue.files([path])[path].digest
    if not path or not digest:
        raise DataError(f"{path or file} is not in the collection.")
    return Subject(digest[:KEY_BYTES], None, path)


def kind_of(record: ItemRecord) -> ItemKind:
    if record.page is not None:
        return "document"
    if record.time is not None:
        return "video" if record.frames is None else "animation"
    return "vector" if record.width is None else "picture"
