"""Bringing a collection up to date with its folder."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path, PurePosixPath

from kinhash import __version__
from kinhash.collection.catalogue import FILE_NAME, FileRecord, Settings, transaction
from kinhash.collection.reading import read_files
from kinhash.collection.results import Progress, UpdateReport
from kinhash.collection.rows import Stored
from kinhash.collection.writer import Writer, write_lock
from kinhash.errors import CollectionError, UnreadableImageError
from kinhash.media import Listing, Picture, Skipped, Stamp, read_picture, walk

CHECKPOINT_SECONDS = 5.0  # the most work that a crash can lose
_MOST_UNSEEN = 1 / 3  # the model is refitted once more of the items than this are new to it
_PICTURES_TO_LEARN_FROM = 2000
_STALE = Stamp(-1, 0, 0)  # matches no file


@dataclass
class Update:
    """One run of `Collection.update`."""

    folder: Path
    store: Path
    model_dir: str | None
    progress: Progress

    def run(
        self, features: str | list[str] | None, method: str | None, bits: int | None
    ) -> UpdateReport:
        with write_lock(self.store):
            stored, blob_sizes, self.files = self._stored_state()
            wanted = stored
            if wanted is None or (features, method, bits) != (None, None, None):
                from kinhash.collection.recipe import settle

                wanted = settle(stored, features, method, bits)
            self.progress("Listing", 0, None)
            listing = walk(self.folder)
            is_outside = not self.store.is_relative_to(self.folder)
            if is_outside and not listing.files and any(one.digest for one in self.files.values()):
                raise CollectionError(
                    f"{self.folder} holds none of the pictures that {self.store} knows. "
                    "Is its drive plugged in? Nothing was changed."
                )
            settings = replace(stored if stored and wanted.descriptors else wanted, complete=False)
            settings.model_dir = self.model_dir or (stored and stored.model_dir) or None
            settings.folder = str(self.folder) if is_outside else None
            self.writer = Writer(self.store, settings, blob_sizes)
            if not wanted.descriptors or _has_outgrown_descriptors(settings, listing):
                self._adopt_descriptors(listing)
            report = self._apply(listing)
            self._finish(wanted, stored)
            return report

    def _stored_state(self) -> tuple[Settings | None, dict[str, int], dict[str, FileRecord]]:
        if (self.store / FILE_NAME).exists():
            with transaction(self.store) as catalogue:
                if settings := catalogue.settings():
                    return settings, catalogue.blob_sizes(), catalogue.files()
        return None, {}, {}

    def _adopt_descriptors(self, listing: Listing) -> None:
        from kinhash.collection.recipe import with_weights_from
        from kinhash.descriptors import descriptor

        def sample() -> Iterator[Picture]:
            paths = sorted(listing.files)
            for path in paths[:: len(paths) // _PICTURES_TO_LEARN_FROM + 1]:
                with suppress(UnreadableImageError):
                    yield read_picture(self.folder / path)

        settings = self.writer.settings
        self.progress("Preparing", 0, None)
        fresh = with_weights_from(list(map(descriptor, settings.features)), settings.model_dir)
        settings.learnt_from = len(listing.files) if any(one.learns for one in fresh) else None
        settings.model, settings.fitted_up_to = None, 0
        self.writer.start_over(with_weights_from([one.fit(sample()) for one in fresh], None))
        self.files = {path: record._replace(stamp=_STALE) for path, record in self.files.items()}

    def _apply(self, listing: Listing) -> UpdateReport:
        report = UpdateReport(skipped=list(listing.unreachable))
        # A newer decoder may open what an older one could not.
        decoders = " ".join([__version__, *map(version, ("pillow", "pillow-heif"))])
        retry = self.writer.settings.decoders != decoders
        changed = []
        for path, stamp in listing.files.items():
            record = self.files.get(path)
            if record is None or record.stamp != stamp or (record.reason and retry):
                changed.append(path)
            elif record.reason:
                report.skipped.append(Skipped(path, record.reason))
            else:
                report.unchanged += 1
        if changed:
            self._read(sorted(changed), report)
        # Files go last, so that a renamed one finds its views still there. One that merely cannot
        # be reached just now stays.
        unreachable = {PurePosixPath(one.path) for one in listing.unreachable}
        gone = [
            path
            for path in self.files.keys() - listing.files.keys()
            if unreachable.isdisjoint([PurePosixPath(path), *PurePosixPath(path).parents])
        ]
        if gone:
            report.removed += sum(self.files[path].digest is not None for path in gone)
            self.writer.add(dict.fromkeys(gone), {})
        self.writer.settings.decoders = decoders
        report.skipped.sort()
        return report

    def _read(self, paths: list[str], report: UpdateReport) -> None:
        from kinhash.collection.model import describe

        with transaction(self.store) as catalogue:
            known = catalogue.digests()
        descriptors = self.writer.descriptors
        files: dict[str, FileRecord | None] = {}
        new_views: dict[bytes, Stored] = {}

        def describe_all(pictures: Sequence[Picture]) -> Stored:
            return describe(descriptors, pictures)

        self.progress("Reading", 0, len(paths))
        saved_at = time.monotonic()
        with closing(read_files(self.folder, paths, known, describe_all)) as readings:
            for done, (path, record, reason, views) in enumerate(readings, 1):
                if reason:
                    report.skipped.append(Skipped(path, reason))
                if record:
                    files[path] = record
                    self._count(report, path, record)
                    if record.digest and views is not None and record.digest not in known:
                        new_views[record.digest] = views
                        known.add(record.digest)
                if files and (
                    done == len(paths) or time.monotonic() - saved_at > CHECKPOINT_SECONDS
                ):
                    self.writer.add(files, new_views)
                    self.writer.compact(keep_absent=True)  # each segment holds files open
                    files, new_views, saved_at = {}, {}, time.monotonic()
                self.progress("Reading", done, len(paths))

    def _count(self, report: UpdateReport, path: str, record: FileRecord) -> None:
        before = self.files.get(path)
        if before is None or before.digest is None:
            report.added += record.digest is not None
        elif record.digest is None:
            report.removed += 1
        elif record.digest == before.digest and before.stamp != _STALE:
            report.unchanged += 1  # touched or copied, with the same content
        else:
            report.updated += 1

    def _finish(self, wanted: Settings, stored: Settings | None) -> None:
        writer = self.writer
        writer.compact()
        unseen = writer.rows().present_ids() > writer.settings.fitted_up_to
        is_outgrown = unseen.sum() > _MOST_UNSEEN * len(unseen)
        if is_outgrown or (wanted.method, wanted.bits) != (
            writer.settings.method,
            writer.settings.bits,
        ):
            self.progress("Learning codes", 0, None)
            writer.refit(wanted)
        writer.settings.asked_bits, writer.settings.complete = wanted.asked_bits, True
        if writer.settings != stored:
            with writer.commit():
                pass
        else:
            writer.blobs.sweep(writer.blobs.sizes)


def _has_outgrown_descriptors(settings: Settings, listing: Listing) -> bool:
    """A vocabulary from a few pictures does not serve twice as many."""
    seen = settings.learnt_from
    return seen is not None and 2 * seen < min(len(listing.files), _PICTURES_TO_LEARN_FROM)
