"""The public face of a collection."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from numbers import Integral
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Self

from kinhash._files import StrPath, sha256_of
from kinhash.collection.catalogue import FILE_NAME, Catalogue, Settings, transaction
from kinhash.collection.results import Info, Match, Progress, UpdateReport
from kinhash.errors import CollectionError

if TYPE_CHECKING:
    from kinhash.collection.snapshot import Snapshot
    from kinhash.media import ImageSource

STORE_NAME = ".kinhash"


class Collection:
    """The pictures under `folder`, searchable by example. The pictures are only ever read.

    What kinhash learns lies in `store`, by default `folder/.kinhash`. `model_dir` names a folder
    with DINOv2's `model.safetensors`, in place of the download; `update` remembers it.
    Any number of threads and processes may search, while one updates.
    """

    def __init__(
        self, folder: StrPath, *, store: StrPath | None = None, model_dir: StrPath | None = None
    ) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.store = (
            self.folder / STORE_NAME if store is None else Path(store).expanduser().resolve()
        )
        self._model_dir = None if model_dir is None else os.path.abspath(model_dir)
        self._snapshot: Snapshot | None = None

    @classmethod
    def find(cls, start: StrPath = ".", *, model_dir: StrPath | None = None) -> Self | None:
        """The collection in `start` or the nearest folder above it, if there is one."""
        here = Path(start).resolve()
        for folder in (here, *here.parents):
            if os.path.isfile(folder / STORE_NAME / FILE_NAME):
                return cls(folder, model_dir=model_dir)
        return None

    @classmethod
    def from_store(cls, store: StrPath, *, model_dir: StrPath | None = None) -> Self:
        """The collection kept in `store`, on the folder that it was last updated from."""
        beside = cls(Path(store).expanduser().resolve().parent, store=store)
        with beside._reading() as (_, settings):
            return cls(settings.folder or beside.folder, store=store, model_dir=model_dir)

    def __repr__(self) -> str:
        return f"Collection({str(self.folder)!r})"

    def update(
        self,
        *,
        features: str | list[str] | None = None,
        method: str | None = None,
        bits: int | None = None,
        progress: Progress | None = None,
    ) -> UpdateReport:
        """Create the collection, or bring it up to date, reading only the files that changed.

        A setting that is left out stays as it was. New `features` describe every picture again;
        a new `method` or `bits` needs only the stored views.
        """
        from kinhash.collection.updating import Update

        if not self.folder.is_dir():
            trouble = "is not a folder" if self.folder.exists() else "does not exist"
            raise CollectionError(f"{self.folder} {trouble}.")
        update = Update(self.folder, self.store, self._model_dir, progress or (lambda *_: None))
        return update.run(features, method, bits)

    def search(self, image: "ImageSource", k: int = 10) -> list[Match]:
        """Return the k pictures most like a path, PIL image or uint8 array, the best first."""
        from kinhash.collection.model import describe
        from kinhash.media import read_picture

        if not isinstance(k, Integral) or k < 1:
            raise ValueError(f"k must be a whole number of at least 1, not {k!r}.")
        digest, own_path, views, described_by = b"", None, None, None
        if isinstance(image, str | os.PathLike) and os.path.isfile(image):
            with suppress(OSError):  # reading the picture reports it
                digest, own_path = bytes.fromhex(sha256_of(image)), self.relative_path(image)
        # Describing is slow, so it happens between transactions, where it holds up no writer.
        while True:
            with self._reading() as (catalogue, settings):
                snapshot = self._snapshot_of(catalogue, settings)
                if (item := catalogue.item_with(digest)) is not None:
                    return snapshot.search(catalogue, item, k, own_path)
                if views is not None and described_by == settings.descriptors:
                    return snapshot.search(catalogue, views, k, own_path)
            views = describe(snapshot.descriptors, [read_picture(image)])
            described_by = settings.descriptors

    def info(self) -> Info:
        with self._reading() as (catalogue, settings):
            items, skipped = catalogue.count_files()
            size = sum(catalogue.blob_sizes().values()) + (self.store / FILE_NAME).stat().st_size
            return Info(
                folder=str(self.folder),
                items=items,
                bits=settings.bits,
                method=settings.method,
                features=settings.features,
                skipped=skipped,
                complete=settings.complete,
                store_bytes=size,
                format=catalogue.version(),
            )

    def relative_path(self, file: StrPath) -> str | None:
        """How results name a file, or None if it lies outside the folder."""
        written = Path(os.path.abspath(file))
        # Links inside the folder keep their own names, so as few as possible are resolved.
        for parent in reversed(written.parents):
            if (path := parent.resolve() / written.relative_to(parent)).is_relative_to(self.folder):
                return path.relative_to(self.folder).as_posix()
        return None

    def file_of(self, match: Match) -> Path:
        """Where a result lies. A catalogue may be a stranger's, so it cannot point outside."""
        if (path := PurePath(match.path)).anchor or ".." in path.parts:
            raise CollectionError(f"The catalogue's path {match.path!r} leaves {self.folder}.")
        return self.folder / path

    @contextmanager
    def _reading(self) -> Iterator[tuple[Catalogue, Settings]]:
        if (self.store / FILE_NAME).is_file():
            with transaction(self.store) as catalogue:
                if settings := catalogue.settings():
                    yield catalogue, settings
                    return
        where = self.folder if self.store.name == STORE_NAME else self.store
        trouble = "holds no collection" if where.exists() else "does not exist"
        raise CollectionError(f"{where} {trouble}. Make a collection with `kinhash index FOLDER`.")

    def _snapshot_of(self, catalogue: Catalogue, settings: Settings) -> "Snapshot":
        from kinhash.collection.snapshot import Snapshot

        snapshot = self._snapshot
        if snapshot is None or snapshot.settings.commit != settings.commit:
            snapshot = self._snapshot = Snapshot(self.store, catalogue, settings, self._model_dir)
        return snapshot
