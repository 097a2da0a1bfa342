"""Bringing a collection up to date with its folder."""

import os
import time
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from kinhash import __version__
from kinhash.collection.catalogue import FileRecord, stored_settings, transaction
from kinhash.collection.lessons import Lessons
from kinhash.collection.locking import sweep
from kinhash.collection.missing import sort_out_missing
from kinhash.collection.results import Progress, UpdateReport
from kinhash.collection.settings import STORE_NAME, Settings
from kinhash.errors import CollectionError, UnreadableImageError
from kinhash.media.walking import Listing, Skipped, Stamp, walk

if TYPE_CHECKING:
    from kinhash.collection.reading import Described, Reader, Reading
    from kinhash.media import Picture

CHECKPOINT_SECONDS = 3.0  # the most work that a crash can lose
_PICTURES_TO_LEARN_FROM = 2000
_STALE = Stamp(-1, 0, 0)  # matches no file

# Does what `Reader.read_all` does, perhaps elsewhere. If it has an `encode_all`, that is used too.
ReadAll = Callable[
    ["Reader", Sequence[str], Callable[[bytes], Collection[float | None]]],
    Generator["Reading", None, None],
]


@dataclass
class Update:
    """One run of `Collection.update`, under `write_lock`."""

    folder: Path
    store: Path
    model_dir: str | None
    progress: Progress
    features: str | list[str] | None = None
    method: str | None = None
    bits: int | None = None
    exclude: list[str] | None = None
    prune: bool = False
    read_all: ReadAll | None = None
    report: UpdateReport = field(default_factory=UpdateReport)

    def __post_init__(self) -> None:
        require_folder(self.folder)

    def run(self, *, from_nothing: bool = False) -> UpdateReport:
        """`from_nothing` is for a repair that has removed the catalogue."""
        stored = None if from_nothing else stored_settings(self.store)
        wanted = self._wanted(stored)
        self.progress("Listing", 0, None)
        listing = walk(self.folder, wanted.exclude)
        wanted.listing = _digest_of(listing, decoders := _decoders())
        self.report.skipped += listing.unreachable
        if wanted == stored and stored.complete and stored.teaching == Lessons(self.store).state():
            with transaction(self.store) as catalogue:
                self.report.unchanged = catalogue.count_files()
                self.report.skipped += catalogue.skipped()
                sweep(self.store, catalogue.blob_sizes())
        else:
            self._write(stored, wanted, listing, decoders)
        self.report.skipped.sort()
        return self.report

    def _wanted(self, stored: Settings | None) -> Settings:
        wanted = stored
        if stored and not stored.has_pictures:
            raise CollectionError(f"{self.store} holds your own vectors, not a folder's pictures.")
        if wanted is None or (self.features, self.method, self.bits) != (None, None, None):
            from kinhash.collection.recipe import with_codes, with_features

            wanted = with_codes(with_features(stored, self.features), self.method, self.bits)
        return replace(
            wanted,
            exclude=wanted.exclude if self.exclude is None else self.exclude,
            model_dir=wanted.model_dir if self.model_dir is None else self.model_dir or None,
            folder=None if self.store == self.folder / STORE_NAME else str(self.folder),
        )

    def _write(
        self, stored: Settings | None, wanted: Settings, listing: Listing, decoders: str
    ) -> None:
        from kinhash.collection.writer import Writer

        self.files: dict[str, FileRecord] = {}
        if stored:
            with transaction(self.store) as catalogue:
                self.files = catalogue.files()
        is_lost = not listing.files and any(one.digest for one in self.files.values())
        if wanted.folder and is_lost and not self.prune:
            raise CollectionError(
                f"{self.folder} holds none of the pictures that {self.store} knows. Is its drive "
                "plugged in? Nothing was changed. To forget them, run it with --prune."
            )
        settings = replace(wanted, listing="", complete=False)
        if stored and wanted.descriptors:  # new codes come at the end, all in one commit
            settings.method, settings.bits = stored.method, stored.bits
            settings.asked_bits = stored.asked_bits
        self.writer: Writer = Writer(self.store, settings, self.progress)
        self.writer.encode_all = getattr(self.read_all, "encode_all", self.writer.encode_all)
        if not wanted.descriptors or _has_outgrown_descriptors(settings, listing):
            self._adopt_descriptors(listing)

        # A newer decoder may open what an older one could not.
        self._read(self._changed(listing, retry=settings.decoders != decoders))
        # Files go last, so that a renamed one finds its views still there.
        gone, waiting, settings.mounts = sort_out_missing(
            self.files, self.changes, listing, settings, self.prune
        )
        if gone:
            self.report.removed += sum(self.files[path].digest is not None for path in gone)
            self.writer.add(dict.fromkeys(gone), [])
        self.report.skipped += waiting
        settings.decoders = decoders
        is_whole = not (waiting or listing.unreachable or self.must_retry)
        self.writer.finish(wanted if is_whole else replace(wanted, listing=""), stored)

    def _adopt_descriptors(self, listing: Listing) -> None:
        """Fit the descriptors, and drop the views that others made."""
        from kinhash.collection.recipe import with_weights_from
        from kinhash.descriptors import descriptor
        from kinhash.media import frame_at, kind_of, read_picture

        def sample() -> Iterator["Picture"]:
            paths = sorted(listing.files)
            for path in paths[:: len(paths) // _PICTURES_TO_LEARN_FROM + 1]:
                with suppress(UnreadableImageError, OSError):
                    is_video = kind_of(file := self.folder / path) == "video"
                    yield frame_at(file, 1.0) if is_video else read_picture(file)

        settings = self.writer.settings
        self.progress("Preparing", 0, None)
        fresh = with_weights_from(list(map(descriptor, settings.features)), settings.model_dir)
        fitted = with_weights_from([one.fit(sample()) for one in fresh], None)
        settings.learnt_from = len(listing.files) if any(one.learns for one in fresh) else None
        settings.descriptors = self.writer.blobs.write_object("descriptors", fitted)
        settings.plain, settings.hasher, settings.fitted_up_to = None, None, 0
        with self.writer.commit() as catalogue:
            catalogue.forget_items()
        self.files = {path: record._replace(stamp=_STALE) for path, record in self.files.items()}

    def _changed(self, listing: Listing, retry: bool) -> list[str]:
        changed = []
        for path, stamp in listing.files.items():
            record = self.files.get(path)
            if record is None or record.stamp != stamp or (retry and not record.digest):
                changed.append(path)
            elif record.reason:
                self.report.skipped.append(Skipped(path, record.reason))
            else:
                self.report.unchanged += record.digest is not None
        return sorted(changed)

    def _read(self, paths: list[str]) -> None:
        self.changes: set[bytes | None] = set()
        self.must_retry = False
        if not paths:
            return
        from kinhash.collection.reading import Reader
        from kinhash.collection.recipe import stored_descriptors

        with transaction(self.store) as catalogue:
            known = catalogue.known_digests()
        descriptors = stored_descriptors(self.writer.settings, self.writer.blobs)
        files: dict[str, FileRecord] = {}
        items: list[Described] = []

        def stored_times(digest: bytes) -> set[float | None]:
            with transaction(self.store) as catalogue:
                return catalogue.times_of(digest)

        def save() -> None:
            if files or items:
                self.writer.add(files, items)
                self.writer.compact(keep_absent=True)  # each segment holds files open
                files.clear()
                items.clear()

        self.progress("Reading", done := 0, len(paths))
        reader, saved_at = Reader(self.folder, descriptors, known), time.monotonic()
        with closing((self.read_all or Reader.read_all)(reader, paths, stored_times)) as readings:
            for reading in readings:
                items += (item for item in reading.items if item.facts.digest not in known)
                if reading.is_done:
                    self._count(reading)
                if record := reading.record:
                    files[reading.path] = record
                    known.add(record.digest or b"")
                if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    save()
                    saved_at = time.monotonic()
                self.progress("Reading", done := done + reading.is_done, len(paths))
        save()

    def _count(self, reading: "Reading") -> None:
        report, before, record = self.report, self.files.get(reading.path), reading.record
        if reading.reason:
            report.skipped.append(Skipped(reading.path, reading.reason))
        if record is None:
            self.must_retry = True
            return
        self.changes.add(record.digest)
        if before is None or before.digest is None:
            report.added += record.digest is not None
        elif record.digest is None:
            report.removed += 1
        elif record.digest == before.digest and before.stamp != _STALE:
            report.unchanged += 1  # touched or copied, with the same content
        else:
            report.updated += 1


def require_folder(folder: Path) -> None:
    if not folder.is_dir():
        trouble = "is not a folder" if folder.exists() else "does not exist"
        raise CollectionError(f"{folder} {trouble}.")


def _decoders() -> str:
    """Changes when a decoder is installed or upgraded, and costs no import."""
    origins = (
        getattr(find_spec(name), "origin", None) for name in ("PIL", "pillow_heif", "av", "rawpy")
    )
    return " ".join(
        [__version__, *(str(origin and os.stat(origin).st_mtime_ns) for origin in origins)]
    )


def _digest_of(listing: Listing, decoders: str) -> str:
    """Lets an unchanged folder be recognised without reading the catalogue's files."""
    rest = [hash(tuple(listing.files.values())), listing.unreachable, listing.mounts, decoders]
    return blake2b(os.fsencode("\0".join([repr(rest), *listing.files])), digest_size=16).hexdigest()


def _has_outgrown_descriptors(settings: Settings, listing: Listing) -> bool:
    """A vocabulary from a few pictures does not serve twice as many."""
    seen = settings.learnt_from
    return seen is not None and 2 * seen < min(len(listing.files), _PICTURES_TO_LEARN_FROM)
