"""What a collection says of itself."""

from pathlib import Path

from kinhash.collection.items import as_item
from kinhash.collection.learning.lessons import Lessons, last_answers
from kinhash.collection.learning.marks import Mark
from kinhash.collection.learning.supervision import Supervision, middle_item_of
from kinhash.collection.results import Info, Item, TaughtMark
from kinhash.collection.store.manifest import CODES
from kinhash.collection.store.store import Commit, Store


def info_of(store: Store, folder: Path) -> Info:
    state = Lessons(store.path).state()
    with store.reading() as commit:
        catalogue, manifest = commit
        recipe, fit = manifest.recipe, manifest.fit
        is_learnt = state == manifest.learnt.state
        counts = manifest.learnt.counts if is_learnt and manifest.complete else None
        n_labels, n_pairs = counts or _count_in_force(store, commit, state)
        has_weights = fit and fit.columns == recipe.view_columns
        blob_bytes = sum(blob.size for blob in manifest.blobs())
        return Info(
            folder=str(folder),
            items=catalogue.count_files(),
            bits=recipe.bits,
            method=recipe.method,
            features=list(recipe.features),
            view_weights=list(fit.view_weights) if fit and has_weights else [],
            labels=n_labels,
            pairs=n_pairs,
            up_to_date=is_learnt,
            exclude=list(recipe.exclude),
            skipped=len(catalogue.skipped()),
            complete=manifest.complete,
            store_bytes=blob_bytes + store.catalogue_path.stat().st_size,
            format=catalogue.stored_format,
            away=sum(catalogue.count_files(path) for path, _ in manifest.scan.away),
            missing={} if manifest.is_filled else _count_missing(store, commit),
            metric=recipe.metric if recipe.source == "vectors" else None,
            is_taught=bool(fit and fit.is_taught),
        )


def taught_marks(commit: Commit, marks: list[Mark], limit: int | None) -> list[TaughtMark]:
    """A lesson's marks as the user made them, each with its pictures as they are now."""
    copies: dict[int, list[Mark]] = {}
    for mark in marks:
        copies.setdefault(mark.number, []).append(mark)
    made = [some[0] for some in copies.values()]
    answers = last_answers([mark for mark in made if mark.kind not in ("label", "apart")])
    others = [mark for mark in made if mark.kind in ("label", "apart")]

    def item_at(mark: Mark, end: int) -> Item | None:
        for copy in copies[mark.number]:
            subject = copy.ends[end]
            for item in middle_item_of(subject, commit.catalogue):
                showings = commit.catalogue.showings([item])
                named = [one for one in showings if one.path == subject.path] or showings
                return as_item(commit.manifest, named[0])
        return None

    return [
        TaughtMark(
            mark.kind,
            mark.label,
            [end.path for end in mark.ends],
            [item_at(mark, end) for end in range(len(mark.ends))],
        )
        for mark in sorted(others + answers, key=lambda mark: mark.number)[:limit]
    ]


def _count_in_force(store: Store, commit: Commit, state: str) -> tuple[int, int]:
    if not state:
        return 0, 0
    return Supervision.of(Lessons(store.path).marks(), commit.catalogue).counts


def _count_missing(store: Store, commit: Commit) -> dict[str, int]:
    from kinhash.collection.store.blobs import Blobs
    from kinhash.collection.store.columns import Table, as_ids

    catalogue, manifest = commit
    table = Table(manifest, Blobs(store.path))
    present = as_ids(catalogue.present_items())
    names = dict.fromkeys([*(column.name for column in manifest.columns), CODES])
    counts = {name: len(table.lacking(name, present)) for name in names}
    return {name: count for name, count in counts.items() if count}
