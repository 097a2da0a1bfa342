"""The immutable files of a collection: arrays, and archives of fitted objects."""

import re
import uuid
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike, NDArray

from kinhash._archive import read_archive, write_archive
from kinhash._files import durable_write, sha256_of
from kinhash.errors import CollectionError

FOLDER_NAME = "blobs"
_NAME = re.compile(r"[a-z]+-[0-9a-f]{32}\.np[yz]|\.[0-9a-f]{32}\.partial")


class Blobs:
    """A blob is written and synced first, and counts only once the catalogue names it."""

    def __init__(self, store: Path, sizes: dict[str, int]) -> None:
        self.folder = store / FOLDER_NAME
        self.sizes = sizes
        self.unpublished: list[tuple[str, int, str]] = []

    def write_rows(
        self, kind: str, parts: Iterable[NDArray[Any]], shape: tuple[int, ...], dtype: DTypeLike
    ) -> str:
        """Stream runs of rows into one `.npy`."""

        def fill(file: BinaryIO) -> None:
            header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
            npy.write_array_header_1_0(file, header)
            for part in parts:
                file.write(np.ascontiguousarray(part, dtype).data)

        return self._write(kind, "npy", fill)

    def write_array(self, kind: str, array: NDArray[Any]) -> str:
        return self.write_rows(kind, [array], array.shape, array.dtype)

    def write_object(self, kind: str, content: object) -> str:
        return self._write(kind, "npz", lambda file: write_archive(file, content))

    def array(self, name: str) -> NDArray[Any]:
        try:
            return np.asarray(npy.open_memmap(path := self._checked_path(name), "r"))
        except ValueError as error:
            raise self._damaged(f"{path} is not an array") from error

    def restore(self, name: str) -> Any:
        return read_archive(self._checked_path(name))

    def sweep(self, published: Collection[str]) -> None:
        """Delete what a finished commit replaced, or an interrupted one left."""
        for path in self.folder.iterdir():
            if path.name not in published and _NAME.fullmatch(path.name):
                with suppress(
                    PermissionError
                ):  # Windows keeps a mapped file; a later sweep gets it
                    path.unlink()

    def _write(self, kind: str, suffix: str, fill: Callable[[BinaryIO], None]) -> str:
        path = self.folder / f"{kind}-{uuid.uuid4().hex}.{suffix}"
        with durable_write(path) as file:
            fill(file)
        self.sizes[path.name] = path.stat().st_size
        self.unpublished.append((path.name, self.sizes[path.name], sha256_of(path)))
        return path.name

    def _checked_path(self, name: str) -> Path:
        if name not in self.sizes or not _NAME.fullmatch(name):
            raise self._damaged(f"the catalogue names an unknown file, {name!r}")
        path = self.folder / name
        if not path.is_file():
            raise self._damaged(f"{path} is missing")
        if (size := path.stat().st_size) != self.sizes[name]:
            raise self._damaged(f"{path} holds {size:,} bytes, not {self.sizes[name]:,}")
        return path

    def _damaged(self, cause: str) -> CollectionError:
        return CollectionError(
            f"The collection is damaged: {cause}. An interrupted copy can cause this. "
            f"Copy it again, or delete {self.folder.parent} and run `kinhash index`."
        )
