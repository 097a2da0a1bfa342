"""Turning files into rows of the columns that they lack. Each file is decoded once for all."""

from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from kinhash import media
from kinhash._util.batches import in_batches
from kinhash._util.files import sha256_of
from kinhash._util.threads import parallel_map
from kinhash.collection.ingest.makers import Decoded, Maker
from kinhash.collection.store.catalogue import FileRecord, ItemRecord, Place
from kinhash.errors import UnreadableImageError
from kinhash.media import Original, Stamp, kind_of, may_pass, read_original, reason_of

FILES_A_TASK = 4
_FRAMES_A_TASK = 2
_CHANGED = "it changed while it was being read"
_FIDELITY = {"GIF": 0, "RAW": 3}
_LOSSY = 1
_LOSSLESS = 2


class Job(NamedTuple):
    path: str
    digest: bytes | None = None  # if the file is known not to have changed


class Stored(NamedTuple):
    """What a store holds of one content."""

    is_whole: bool  # or else it may have further key frames
    lacking: Mapping[Place, Collection[str]]  # the columns that each of its items lacks

    @property
    def needs_work(self) -> bool:
        return not self.is_whole or any(self.lacking.values())


class ItemRows(NamedTuple):
    item: ItemRecord
    rows: dict[str, NDArray[Any]]  # by column


@dataclass
class FileResult:
    """What became of one file. A video or another sequence comes in several pieces."""

    path: str
    record: FileRecord | None = None  # None where the trouble may pass, so that it is retried
    reason: str | None = None
    items: list[ItemRows] = field(default_factory=list)
    is_done: bool = True


@dataclass(frozen=True)
class Postponed:
    """A file of many frames or pages, which gets a turn of its own."""

    path: str
    record: FileRecord
    template: ItemRecord  # what its items have in common


class _Wanted(NamedTuple):
    item: ItemRecord
    decoded: Decoded
    columns: Collection[str]


@dataclass(frozen=True)
class Reader:
    """It can be sent to another process."""

    folder: Path
    makers: Mapping[str, Maker]  # by column
    stored: Mapping[bytes, Stored]  # by digest
    n_threads: int | None = None  # for one sequence; None is all the cores

    def read_some(self, jobs: Sequence[Job]) -> list[FileResult | Postponed]:
        """A result for each job, on the calling thread."""
        opened = [self._open(job) for job in jobs]
        made = iter(self._make([wanted for _, some in opened for wanted in some]))
        for result, some in opened:
            if isinstance(result, FileResult):
                result.items += [next(made) for _ in some]
        return [result for result, _ in opened]

    def read_sequence(self, file: Postponed) -> Generator[FileResult, None, None]:
        try:
            with closing(self._frames_wanted(file)) as frames:
                tasks = in_batches(frames, _FRAMES_A_TASK)
                for items in parallel_map(self._make, tasks, self.n_threads):
                    yield FileResult(file.path, items=items, is_done=False)
            yield self._settled(file.path, file.record)
        except (UnreadableImageError, OSError) as error:
            yield _failed(file.path, file.record.stamp, error)

    def _open(self, job: Job) -> tuple[FileResult | Postponed, list[_Wanted]]:
        file = self.folder / job.path
        stamp = None
        try:
            stamp = Stamp.of_file(file)
            kind = kind_of(file)
            if kind is None:
                return FileResult(job.path, FileRecord(stamp, None)), []
            digest = job.digest or bytes.fromhex(sha256_of(file))
            record = FileRecord(stamp, digest)
            item = ItemRecord(digest)
            stored = self.stored.get(digest)

            if stored and stored.is_whole and not self._needs_pixels(stored):
                wanted = self._from_header(file, item, stored)
            elif kind == "video":
                return Postponed(job.path, record, item), []
            else:
                original = read_original(file)
                item = _item_of(digest, original)
                if original.n_frames > 1:
                    return Postponed(job.path, record, item), []
                columns = stored.lacking.get(Place(), self.makers) if stored else self.makers
                wanted = [_Wanted(item, Decoded(original.picture, original.metadata), columns)]
            result = self._settled(job.path, record)
            return result, wanted if result.record else []
        except (UnreadableImageError, OSError) as error:
            return _failed(job.path, stamp, error), []

    def _needs_pixels(self, stored: Stored) -> bool:
        lacking = {name for names in stored.lacking.values() for name in names}
        return any(self.makers[name].needs_pixels for name in lacking)

    def _from_header(self, file: Path, item: ItemRecord, stored: Stored) -> list[_Wanted]:
        if not stored.needs_work:
            return []
        decoded = Decoded(None, media.read_metadata(file))
        return [
            _Wanted(_at(item, place), decoded, columns) for place, columns in stored.lacking.items()
        ]

    def _frames_wanted(self, sequence: Postponed) -> Generator[_Wanted, None, None]:
        file = self.folder / sequence.path
        stored = self.stored.get(sequence.template.digest, Stored(False, {}))
        if not stored.needs_work:
            return
        for_a_new_place = () if stored.is_whole else self.makers
        unseen = dict(stored.lacking)
        metadata = media.read_metadata(file)

        def pictures() -> Iterator[tuple[Place, media.Picture]]:
            with closing(media.key_frames(file, n_threads=self.n_threads)) as frames:
                for frame in frames:
                    yield Place(frame.time, frame.page), frame.picture
            # Another version of kinhash may have chosen other key frames.
            for place in [place for place, columns in unseen.items() if columns]:
                yield place, media.picture_at(file, place.time, place.page)

        for place, picture in pictures():
            columns = unseen.pop(place, for_a_new_place)
            if columns:
                yield _Wanted(_at(sequence.template, place), Decoded(picture, metadata), columns)

    def _make(self, wanted: list[_Wanted]) -> list[ItemRows]:
        made = [ItemRows(one.item, {}) for one in wanted]
        for name, maker in self.makers.items():
            numbers = [number for number, one in enumerate(wanted) if name in one.columns]
            if numbers:
                rows = maker.rows([wanted[number].decoded for number in numbers])
                for number, some in zip(numbers, rows, strict=True):
                    made[number].rows[name] = some
        return made

    def _settled(self, path: str, record: FileRecord) -> FileResult:
        if Stamp.of_file(self.folder / path) == record.stamp:
            return FileResult(path, record)
        return changed_meanwhile(path)


def changed_meanwhile(path: str) -> FileResult:
    return FileResult(path, None, _CHANGED)


def _failed(path: str, stamp: Stamp | None, error: UnreadableImageError | OSError) -> FileResult:
    if isinstance(error, OSError):
        return FileResult(path, None, reason_of(error))
    if stamp is None or may_pass(error):
        return FileResult(path, None, error.reason)
    return FileResult(path, FileRecord(stamp, None, error.reason), error.reason)


def _item_of(digest: bytes, original: Original) -> ItemRecord:
    fidelity = _FIDELITY.get(original.format, _LOSSLESS if original.lossless else _LOSSY)
    return ItemRecord(
        digest,
        width=original.width,
        height=original.height,
        frames=original.n_frames,
        fidelity=fidelity,
    )


def _at(item: ItemRecord, place: Place) -> ItemRecord:
    return item._replace(time=place.time, page=place.page)
