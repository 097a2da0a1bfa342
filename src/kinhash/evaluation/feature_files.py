"""Feature files: `.npy`, `.npz`, MATLAB's `.mat`, and text tables."""

import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kinhash._files import StrPath
from kinhash.errors import DataError
from kinhash.evaluation.feature_tables import LABEL_NAMES, read_features, read_labels

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")


class FeatureSet(NamedTuple):
    views: list[NDArray[Any]]
    labels: NDArray[Any] | None
    columns: list[list[str]]  # for each view, the names in a table's header, or none

    def ordered_as(self, columns: list[list[str]]) -> list[NDArray[Any]]:
        """The views, with named columns in the order that a model was fitted on."""
        views = list(self.views)
        for place, (own, wanted) in enumerate(zip(self.columns, columns, strict=False)):
            if own and wanted and own != wanted:
                if sorted(own) != sorted(set(wanted)):
                    odd = ", ".join(sorted(set(own) ^ set(wanted))[:5]) or "repeated names"
                    raise DataError(f"The columns differ from those of the fit: {odd}.")
                position = {name: column for column, name in enumerate(own)}
                views[place] = views[place][:, [position[name] for name in wanted]]
        return views


def load_features(*paths: StrPath) -> FeatureSet:
    """Read the views in each file, in order, with the first labels that any of them holds."""
    views: list[NDArray[Any]] = []
    labels, columns = None, []
    for path in map(Path, paths):
        names: list[str] = []
        if path.suffix.lower() in _TABLE_SUFFIXES:
            matrix, own_labels, names = read_features(path)
            found = [matrix]
        else:
            found, own_labels = _split(path, _arrays(path))
        labels = own_labels if labels is None else labels
        for view in found:
            if views and len(view) != len(views[0]):
                raise DataError(
                    f"{path} has a view of {len(view):,} rows, after one of {len(views[0]):,}."
                )
            views.append(view)
            columns.append(names)
    return FeatureSet(views, labels, columns)


def load_labels(path: StrPath, n_rows: int) -> NDArray[Any]:
    """Read a class, or a row of 0/1 tags, for each of `n_rows` items."""
    if (path := Path(path)).suffix.lower() in _TABLE_SUFFIXES:
        labels = read_labels(path, n_rows)
    else:
        arrays = _arrays(path)
        named = [arrays[name] for name in arrays if len(arrays) == 1 or name.lower() in LABEL_NAMES]
        if not named:
            raise DataError(f"{path} has no array called y or labels.")
        labels = _as_labels(named[0])
    if len(labels) != n_rows:
        raise DataError(f"{path} holds {len(labels):,} labels, but there are {n_rows:,} items.")
    return labels


def _arrays(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat, matlab

    if (suffix := path.suffix.lower()) not in (".npy", ".npz", ".mat"):
        raise DataError(f"{path} must end in .npy, .npz, .mat, {', '.join(_TABLE_SUFFIXES)}.")
    with path.open("rb") as file:
        try:
            if suffix == ".npy":
                return {"X": np.lib.format.open_memmap(path, "r")}
            if suffix == ".npz":
                return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            return {name: value for name, value in loadmat(file).items() if name[0] != "_"}
        except NotImplementedError as error:
            raise DataError(f"{path} is a MATLAB 7.3 file. Save it with -v7.") from error
        except (
            EOFError,
            IndexError,
            OSError,
            TypeError,
            ValueError,
            zipfile.BadZipFile,
            matlab.MatReadError,
        ) as error:
            raise DataError(
                f"{path} is damaged, or holds more than plain arrays: {error}"
            ) from error


def _split(path: Path, arrays: dict[str, Any]) -> tuple[list[NDArray[Any]], NDArray[Any] | None]:
    """The views are `X`, a matrix or a cell array of them, or else every matrix by name."""
    label_names = [name for name in arrays if name.lower() in LABEL_NAMES]
    labels = _as_labels(arrays[label_names[0]]) if label_names else None
    others = sorted(arrays.keys() - set(label_names), key=_natural_order)
    names = [name for name in others if name.lower() == "x"] or [
        name
        for name in others
        if arrays[name].ndim == 2 and (min(arrays[name].shape) > 1 or _is_cell(arrays[name]))
    ]
    views = []
    for name in names:
        for part in arrays[name].ravel() if _is_cell(arrays[name]) else [arrays[name]]:
            view = part.toarray() if sparse.issparse(part) else np.asarray(part)
            if view.ndim != 2 or view.dtype.kind not in "biuf" or not view.size:
                raise DataError(
                    f"{path}: {name} must be a matrix of numbers, not {view.dtype} {view.shape}."
                )
            views.append(view)
    if not views:
        raise DataError(f"{path} holds no matrix of features.")
    # MATLAB users often keep one item a column.
    n_items = len(views[0]) if labels is None else len(labels)
    if labels is None and len(set(map(len, views))) > 1:
        n_items = views[0].shape[1]
    views = [view.T if len(view) != n_items == view.shape[1] else view for view in views]
    if labels is not None and len(views[0]) != n_items:
        raise DataError(f"{path} holds {n_items:,} labels, but {len(views[0]):,} items.")
    return views, labels


def _is_cell(array: Any) -> bool:
    return bool(array.dtype == object)


def _as_labels(array: Any) -> NDArray[Any]:
    labels: NDArray[Any] = np.atleast_1d(array.toarray() if sparse.issparse(array) else array)
    if _is_cell(labels):  # class names, or the same labels once for each view
        cells = [np.ravel(cell) for cell in labels.ravel()]
        return np.hstack(cells) if cells[0].size == 1 else cells[0]
    return labels.ravel() if 1 in labels.shape else labels


def _natural_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
