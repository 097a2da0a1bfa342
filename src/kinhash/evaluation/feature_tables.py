"""Features, labels and pairs from text tables."""

import re
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinhash._files import StrPath
from kinhash._names import class_name, plain_number
from kinhash.errors import DataError
from kinhash.evaluation.tables import Table, column_name, open_table, yes_or_no
from kinhash.hashers.supervision import Pairs

LABEL_NAMES = ("y", "label", "labels", "class", "target", "gt", "gnd", "truth", "tags")
_ID_NAMES = ("", "id", "index", "row", "name", "path", "file", "filename", "image", "unnamed: 0")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def read_features(path: Path) -> tuple[NDArray[np.float64], NDArray[Any] | None, list[str]]:
    """Every column is a feature, but for a label or id that the header names.

    Returns the features, any labels, and the features' names if there is a header.
    """
    with open_table(path) as table:
        names = _header(table)
        width = len(names)
        columns = [i for i, name in enumerate(names) if name not in LABEL_NAMES + _ID_NAMES]
        label_columns = [i for i, name in enumerate(names) if name in LABEL_NAMES]
        if len(label_columns) > 1:
            raise DataError(
                f"{path} has several label columns: {[names[i] for i in label_columns]}."
            )
        rows, labels = [], []
        commas: dict[bool, int] = {}  # a line where one could mark thousands, or could not
        for line, cells in table.rows:
            if not width:
                width, columns = len(cells), list(range(len(cells)))
            if len(cells) > width or len(cells) <= max(columns, default=width):
                raise table.error(
                    line, f"{len(cells)} cells, where {width} with numbers are expected"
                )
            if column_name(cells[0]) in ("total", "totals", "sum"):
                raise table.error(line, "a row of totals is not an item; remove it")
            for i in label_columns:
                labels.append(label := _cell(cells, i))
                if names[i] == "y" and not (table.number(label) or 0.0).is_integer():
                    raise table.error(
                        line,
                        f"column y holds {label}, which is no class; rename it if it is a feature",
                    )
            try:
                rows.append(np.array([cells[i] for i in columns], np.float64))
            except ValueError:
                rows.append(np.array([_number(table, line, i, cells[i]) for i in columns]))
                commas |= {
                    bool(_THOUSANDS.fullmatch(cells[i])): line for i in columns if "," in cells[i]
                }
            if not np.isfinite(rows[-1]).all():
                raise table.error(line, "a feature is NaN or infinite")
        if commas.keys() == {True}:
            raise table.error(
                commas[True], "commas may mark decimals or thousands; use points for decimals"
            )
    if not rows:
        raise DataError(f"{path} holds no rows of numbers.")
    return (
        np.vstack(rows),
        _classes(labels) if labels else None,
        [names[i] for i in columns if names],
    )


def read_labels(path: Path, n_rows: int) -> NDArray[Any]:
    """One class a line, a `label` column, or a 0/1 column for each tag."""
    with open_table(path) as table:
        rows = [cells for _, cells in table.rows]
    for start, cells in enumerate(rows[:10]):
        names = list(map(column_name, cells))
        if named := [i for i, name in enumerate(names) if name in LABEL_NAMES]:
            return _classes([_cell(cells, named[0]) for cells in rows[start + 1 :]])
    if all(len(cells) == 1 for cells in rows):
        labels = [cell for (cell,) in rows]
        has_header = len(labels) == n_rows + 1 and labels.count(labels[0]) == 1
        return _classes(labels[has_header:])
    return read_features(path)[0]


def load_pairs(path: StrPath, n_rows: int) -> tuple[Pairs, Pairs]:
    """Read a table `a,b,similar` of row numbers from 0; return the similar and dissimilar pairs."""
    pairs: dict[bool, list[list[int]]] = {True: [], False: []}
    with open_table(Path(path)) as table:
        names = _header(table) or ["a", "b", "similar"]
        if missing := {"a", "b", "similar"} - set(names):
            raise DataError(f"{path} needs the columns a, b and similar; it lacks {min(missing)}.")
        for line, cells in table.rows:
            *ends, answer = (_cell(cells, names.index(n)) for n in ("a", "b", "similar"))
            for end in (ends := list(map(plain_number, ends))):
                if not (end.isdecimal() and int(end) < n_rows):
                    raise table.error(line, f"{end!r} is not a row number from 0 to {n_rows - 1}")
            try:
                pairs[yes_or_no(answer)].append(list(map(int, ends)))
            except ValueError as error:
                raise table.error(line, str(error)) from error
    if not any(pairs.values()):
        raise DataError(f"{path} holds no pairs.")
    similar, dissimilar = (np.array(pairs[kind], np.int64).reshape(-1, 2) for kind in (True, False))
    return similar, dissimilar


def _header(table: Table) -> list[str]:
    """Take the header off the table and return its names, or nothing if it has none."""
    top = list(islice(table.rows, 2))
    if not top:
        return []
    (line, first), (_, second) = top[0], top[-1]
    numbers = [sum(table.number(cell) is not None for cell in cells) for cells in (first, second)]
    names = list(map(column_name, first))
    counting = [name for name in names if name not in LABEL_NAMES + _ID_NAMES]
    is_header = not numbers[0] and any(names)
    if len(counting) > 1 and counting == list(
        map(str, range(len(counting)))
    ):  # as pandas names columns
        is_header = len(counting) < len(names) or not all(cell.isdecimal() for cell in second)
        if not is_header and len(counting) > 3 and numbers[1]:
            raise table.error(
                line, "0, 1, 2, ... may be a header or an item; give the columns names"
            )
    table.rows = chain(top[is_header:], table.rows)
    return names if is_header else []


def _cell(cells: list[str], column: int) -> str:
    """A row ends at its last filled cell."""
    return cells[column] if column < len(cells) else ""


def _number(table: Table, line: int, column: int, cell: str) -> float:
    if (number := table.number(cell)) is None:
        raise table.error(
            line,
            f"column {column + 1} holds {cell!r}, not a number. If it is a label or an id, "
            "call it label or id in a header",
        )
    return number


def _classes(cells: list[str]) -> NDArray[Any]:
    """An empty cell is unlabelled."""
    return np.array([class_name(cell) or "-1" for cell in cells])
