"""Bringing a collection's files and columns up to date with its folder."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kinhash import media
from kinhash.collection.ingest.deletions import Absences, sort_out_absent
from kinhash.collection.ingest.filling import Filling
from kinhash.collection.ingest.folder import FolderSource, digest_of, require_own_folder
from kinhash.collection.ingest.makers import empty_columns, fitted_descriptor
from kinhash.collection.ingest.reading import FileResult
from kinhash.collection.ingest.update import Update
from kinhash.collection.ingest.upgrading import review_format_1_items
from kinhash.collection.learning.lessons import Lessons
from kinhash.collection.results import UpdateReport
from kinhash.collection.store.catalogue import KEY_BYTES, FileRecord
from kinhash.collection.store.manifest import PARTS, PARTS_VIEW, Column
from kinhash.errors import CollectionError, UnreadableImageError
from kinhash.media import Skipped

_PICTURES_TO_LEARN_FROM = 2000


class FolderUpdate:
    def __init__(self, source: FolderSource, update: Update) -> None:
        self.source = source
        self.folder = source.folder
        self.update = update
        self.writer = update.writer
        self.recipe = source.recipe(self.writer.manifest.recipe, self.writer.store)
        update.progress("Listing", 0, None)
        self.listing = source.listing(self.recipe)

        # Whether marks have followed all that earlier updates saw.
        manifest = self.writer.manifest
        self.was_followed = manifest.complete and not manifest.scan.has_format_1_items
        self.report = UpdateReport()
        self.known: dict[str, FileRecord] = {}  # before this update
        self.results: dict[str, FileRecord | None] = {}  # None for a file to try again

    def run(self) -> UpdateReport:
        update = self.update
        columns = empty_columns(self.recipe.features)
        update.check(self.recipe, sum(column.width for column in columns))
        if not self.writer.is_new:
            self.known = self._files()
            self._require_same_folder()
        update.begin(self._wanted(columns))
        if self.writer.has_plans:
            update.add({}, {}, {})
        stored = self.known
        if self.writer.manifest.scan.has_format_1_items:
            review_format_1_items(update, self.folder)
            stored = self._files()

        self._read([column.name for column in columns], stored)
        # Files go last, so that a renamed one finds its rows still there.
        absences = self._forget_deleted()
        self._follow_pictures(absences.gone)
        self._note_scan(absences)
        self.report.skipped.sort()
        return self.report

    def _files(self) -> dict[str, FileRecord]:
        with self.writer.reading() as catalogue:
            return catalogue.files()

    def _require_same_folder(self) -> None:
        """Another folder, or an unplugged one, would look as if every picture had been deleted."""
        store = self.writer.store.path
        paths = [path for path, record in self.known.items() if record.digest]
        if paths and not self.source.moved:
            recipe = self.writer.manifest.recipe
            require_own_folder(store, recipe, self.folder, lambda: self._holds_most_of(paths))
        if paths and self.recipe.folder and not self.listing.files and not self.source.prune:
            raise CollectionError(
                f"{self.folder} holds none of the pictures that {store} knows. Is its drive "
                "plugged in? Nothing was changed. To forget them, run it with --prune."
            )

    def _holds_most_of(self, paths: list[str]) -> bool:
        """By name and size, so that they may have been sorted anew."""
        here = {(Path(path).name, stamp.size) for path, stamp in self.listing.files.items()}
        n_here = sum((Path(path).name, self.known[path].stamp.size) in here for path in paths)
        return 2 * n_here > len(paths)

    def _wanted(self, empty_ones: list[Column]) -> list[Column]:
        """A view that starts anew may have other weights, so its parts start anew with it."""
        wanted = {column.name: self._kept_or_started(column) for column in empty_ones}
        if wanted.get(PARTS_VIEW) != self.writer.manifest.column(PARTS_VIEW):
            wanted |= {column.name: column for column in empty_ones if column.name == PARTS}
        return list(wanted.values())

    def _kept_or_started(self, empty: Column) -> Column:
        stored = self.writer.manifest.column(empty.name)
        if stored and stored.revision == empty.revision and not self._has_outgrown(stored):
            return stored
        if not empty.views:
            return empty
        self.update.progress("Preparing", 0, None)
        descriptor = fitted_descriptor(empty.maker, self.recipe.model_dir, self._sample)
        return replace(
            empty,
            descriptors=self.writer.blobs.write_object("descriptors", [descriptor]),
            learnt_among=len(self.listing.files) if descriptor.learns else None,
        )

    def _has_outgrown(self, column: Column) -> bool:
        """A vocabulary from a few pictures does not serve twice as many."""
        n_files = min(len(self.listing.files), _PICTURES_TO_LEARN_FROM)
        return column.learnt_among is not None and 2 * column.learnt_among < n_files

    def _sample(self) -> Iterator[media.Picture]:
        paths = sorted(self.listing.files)
        step = len(paths) // _PICTURES_TO_LEARN_FROM + 1
        for path in paths[::step]:
            file = self.folder / path
            with suppress(UnreadableImageError, OSError):
                is_video = media.kind_of(file) == "video"
                yield media.picture_at(file, time=1.0 if is_video else None)

    def _read(self, columns: list[str], stored: dict[str, FileRecord]) -> None:
        # A newer decoder may open what an older one could not.
        has_new_decoders = self.writer.manifest.scan.decoders != media.decoders_version()
        changed = []
        unchanged = {}
        for path, stamp in self.listing.files.items():
            record = stored.get(path)
            if not record or record.stamp != stamp or (has_new_decoders and not record.digest):
                changed.append(path)
            else:
                unchanged[path] = record

        filling = Filling(self.update, self.folder, columns)
        for result in filling.run(changed, unchanged):
            self._count(result, filling.described)
        for path, record in unchanged.items():
            if path in self.results:
                continue
            if record.reason:
                self.report.skipped.append(Skipped(path, record.reason))
            elif record.digest:
                self.report.unchanged += 1

    def _count(self, result: FileResult, described: set[bytes]) -> None:
        report = self.report
        self.results[result.path] = result.record
        if result.reason:
            report.skipped.append(Skipped(result.path, result.reason))
        if result.record is None:
            return
        known = self.known.get(result.path)
        before = known.digest if known else None
        after = result.record.digest
        if before and after:
            if before != after or after in described:
                report.updated += 1
            else:  # touched or copied, with the same content
                report.unchanged += 1
        elif after:
            report.added += 1
        elif before:
            report.removed += 1

    def _forget_deleted(self) -> Absences:
        absent = {path: self.known[path] for path in self.known.keys() - self.listing.files.keys()}
        if self.source.prune:
            absences = Absences(list(absent), {}, self.listing.mounts)
        else:
            exclude = self.recipe.exclude
            excluded = [path for path in absent if exclude and media.is_excluded(path, exclude)]
            for path in excluded:
                del absent[path]
            just_read = {record.digest for record in self.results.values() if record}
            mounts = self.writer.manifest.scan.mounts
            absences = sort_out_absent(self.folder, absent, self.listing, mounts, just_read)
            absences.gone.extend(excluded)
        if absences.gone:
            self.report.removed += sum(1 for path in absences.gone if self.known[path].digest)
            self.update.add(dict.fromkeys(absences.gone), {}, {})

        reasons = dict(self.listing.unreachable) | absences.away
        self.report.skipped += [Skipped(*one) for one in reasons.items()]
        with self.writer.reading() as catalogue:
            self.report.away = sum(map(catalogue.count_files, absences.away))
        return absences

    def _follow_pictures(self, gone: list[str]) -> None:
        lessons = Lessons(self.writer.store.path)
        if not lessons.path.exists():
            return
        before = _keys(self.known)
        now = _keys(self.results)
        moved_in = {key for path, key in now.items() if key != before.get(path)}
        read = [path for path, record in self.results.items() if record]
        left = {
            path: before[path]
            for path in gone + read
            if path in before and before[path] != now.get(path)
        }
        # A plain rename is no loss, unless other content has taken the name.
        left = {path: key for path, key in left.items() if path in now or key not in moved_in}
        arrived = moved_in.difference(before.values())
        if left or not self.was_followed or (arrived and lessons.lost_pictures()):
            from kinhash.collection.learning.following import Changes, follow_pictures

            self.report.detached = follow_pictures(self.writer, Changes(left, arrived))

    def _note_scan(self, absences: Absences) -> None:
        must_look_again = absences.away or self.listing.unreachable or None in self.results.values()
        with self.writer.reading() as catalogue:
            last_item = catalogue.next_item() - 1
        scan = replace(
            self.writer.manifest.scan,
            listing="" if must_look_again else digest_of(self.listing),
            decoders=media.decoders_version(),
            mounts=tuple(absences.mounts),
            away=tuple(sorted(absences.away.items())),
            last_item=last_item,
        )
        self.writer.manifest = replace(self.writer.manifest, scan=scan)


def _keys(files: Mapping[str, FileRecord | None]) -> dict[str, bytes]:
    return {path: one.digest[:KEY_BYTES] for path, one in files.items() if one and one.digest}
