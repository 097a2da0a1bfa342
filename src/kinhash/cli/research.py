"""The commands on feature files, and the papers' experiments."""

import json
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from kinhash._util.outputs import check_output, written_together
from kinhash.cli.failing import FAILED
from kinhash.cli.options import (
    ColumnsOption,
    ForceOption,
    HeaderOption,
    IdColumnOption,
    JsonOption,
    LabelColumnOption,
)
from kinhash.cli.output import progress_bar, say, show, show_json
from kinhash.errors import DataError, KinhashError

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...", help=".npy, .npz, .mat, CSV or Parquet; each holds one or more views."
    ),
]
LabelsOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A class or 0/1 tags for each row, if FILE holds none."),
]

_PYTHON_TO_JSON = {"True": "true", "False": "false", "None": "null"}


def fit(
    files: Files,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="MODEL", help="Where to save it.")],
    method: Annotated[str, typer.Option(metavar="M", help="The hashing method.")] = "kinhash",
    bits: Annotated[int, typer.Option(metavar="N", min=1, help="The code's length.")] = 32,
    labels: LabelsOption = None,
    pairs: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table a,b,similar of row numbers from 0, or ids."),
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A method's parameter.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="For what is random.")] = 0,
    id_column: IdColumnOption = None,
    label_column: LabelColumnOption = None,
    columns: ColumnsOption = None,
    header: HeaderOption = None,
    force: ForceOption = False,
) -> None:
    """Learn hash functions from feature files."""
    from kinhash.hashers import make_hasher
    from kinhash.tables.choice import ColumnChoice
    from kinhash.tables.supervision import load_pairs, read_labelled_files

    inputs = [*files, labels, pairs]
    check_output(out, kind="an earlier model", is_earlier=_is_model, inputs=inputs, force=force)
    parameters = {"n_bits": bits, "random_state": seed}
    parameters.update(map(_setting, settings or []))
    hasher = make_hasher(method, **parameters)
    choice = ColumnChoice(id_column, label_column, columns or (), header)
    loaded = read_labelled_files(files, labels, choice)
    views, y, column_names = loaded.features
    n_rows = len(views[0])
    similar, dissimilar = load_pairs(pairs, n_rows, loaded.first_ids) if pairs else (None, None)
    if (labels or pairs) and not hasher.uses_supervision:
        say(f"{method} uses no labels or pairs.")
    with progress_bar() as progress:
        progress("Fitting", 0, None)
        try:
            hasher.fit(views, y, similar=similar, dissimilar=dissimilar)
        except TypeError as error:
            if not any(name in str(error) for name, _ in map(_setting, settings or [])):
                raise  # it is not about a --set value of the wrong type, so it is our bug
            raise ValueError(str(error)) from error
    hasher.columns_ = column_names
    hasher.save(out)
    say(f"Fitted {method} on {n_rows:,} rows, and saved it in {out}.")
    weights = getattr(hasher, "view_weights_", [])
    if len(weights) > 1:
        show("View weights: " + " ".join(f"{weight:.3f}" for weight in weights))


def encode(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="What `kinhash fit` saved.")],
    files: Files,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="CODES.npy", help="By default, print them in hex."),
    ] = None,
    id_column: IdColumnOption = None,
    label_column: LabelColumnOption = None,
    columns: ColumnsOption = None,
    header: HeaderOption = None,
    force: ForceOption = False,
) -> None:
    """Turn feature files into packed binary codes, one for each row."""
    from kinhash.hashers import load
    from kinhash.tables.choice import ColumnChoice
    from kinhash.tables.codes import holds_codes, write_codes
    from kinhash.tables.features import read_feature_files

    if out:
        if out.suffix != ".npy":
            raise ValueError(f"--out must end in .npy, and {out} does not.")
        check_output(
            out,
            kind="an earlier file of codes",
            is_earlier=holds_codes,
            inputs=[model, *files],
            force=force,
        )
    hasher = load(model)
    choice = ColumnChoice(id_column, label_column, columns or (), header)
    features = read_feature_files(files, choice).features
    codes = hasher.transform(features.ordered_as(hasher.columns_))
    if not out:
        print(codes.tobytes().hex(sep="\n", bytes_per_sep=codes.shape[1]))
        return
    with written_together([out]) as (file,):
        write_codes(file, codes)
    say(f"Saved {len(codes):,} codes in {out}.")


def evaluate(
    files: Files,
    labels: LabelsOption = None,
    methods: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="Names, or module:Class for your own. By default kinhash, and seven others.",
        ),
    ] = None,
    bits: Annotated[str, typer.Option(metavar="N,M", help="The code lengths.")] = "32",
    queries: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Rows held out: a tenth, up to 1,000.")
    ] = None,
    labelled: Annotated[
        int | None, typer.Option(metavar="N", min=2, help="Labels shown in fitting: up to 5,000.")
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, help="Splits to average over.")] = 3,
    k: Annotated[
        int, typer.Option("-k", metavar="N", min=1, help="The rank of the @k metrics.")
    ] = 100,
    radius: Annotated[int, typer.Option(metavar="N", min=0, help="Of the hash look-up.")] = 2,
    id_column: IdColumnOption = None,
    label_column: LabelColumnOption = None,
    columns: ColumnsOption = None,
    header: HeaderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare methods on your own labelled features, with held-out queries."""
    from kinhash.evaluation import compare
    from kinhash.tables.choice import ColumnChoice
    from kinhash.tables.supervision import read_labelled_files

    if not all(length.strip().isdecimal() for length in bits.split(",")):
        raise ValueError(f"--bits must be whole numbers with commas between, not {bits!r}.")
    lengths = [int(length) for length in bits.split(",")]
    names = [name.strip() for name in methods.split(",")] if methods else None
    if methods and ":" in methods:
        sys.path.append(str(Path.cwd()))  # last, so that no file here stands in for a library
    choice = ColumnChoice(id_column, label_column, columns or (), header)
    views, y, _ = read_labelled_files(files, labels, choice).features
    if y is None:
        raise DataError(
            f"{files[0]} holds no labels to judge by. "
            "Give them with --labels FILE, or name their column with --label-column."
        )
    rows = compare(
        views,
        y,
        names,
        lengths,
        n_queries=queries,
        n_labelled=labelled,
        n_seeds=seeds,
        k=k,
        radius=radius,
    )
    table = _ComparisonTable(names or [], k, radius, seeds)
    has_failed = False
    for row in rows:
        if as_json:
            show_json(row)
        if "error" in row:
            has_failed = True
            say(f"Error: {row['method']} failed at {row['bits']} bits. {row['error']}")
        elif not as_json:
            table.show(row)
    if has_failed:
        raise typer.Exit(FAILED)


def reproduce(
    experiment: Annotated[
        str,
        typer.Argument(
            metavar="EXPERIMENT", help="skhl-cifar100, skhl-nuswide, mfkh-cifar10 or mfkh-nuswide."
        ),
    ],
    data: Annotated[Path, typer.Option(metavar="DIR", help="The unpacked data set.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For the CSV, the report and the cache.")
    ],
    seeds: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="3, or 1 with --quick.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Try every step on a small sample.")
    ] = False,
    force: ForceOption = False,
) -> None:
    """Rerun a paper's experiment. Run it again to resume."""
    from kinhash.evaluation.papers import reproduction

    with progress_bar() as progress:
        results = reproduction.reproduce(
            experiment, data, out, n_seeds=seeds, quick=quick, force=force, progress=progress
        )
    show(results.metrics["precision_at_k"])
    for title, *cells in results.table("precision_at_k"):
        show(f"{title:<20}" + "".join(f"{cell:>15}" for cell in cells))
    name = reproduction.output_name(experiment, quick)
    say(f"The report is {out / name}.html, with a CSV beside it.")


class _ComparisonTable:
    """Each row is shown as soon as it is measured, and the heading only with the first."""

    def __init__(self, methods: list[str], k: int, radius: int, n_seeds: int) -> None:
        self._width = max([18, *(len(method) + 1 for method in methods)])
        self._has_heading = False
        self._titles = {
            "map": "mAP",
            "map_std": "±",
            "map_at_k": f"mAP@{k}",
            "precision_at_k": f"P@{k}",
            "precision_in_radius": f"P, r≤{radius}",
            "success_rate": "success",
            "fit_seconds": "fit, s",
        }
        if n_seeds == 1:
            del self._titles["map_std"]

    def show(self, row: dict[str, Any]) -> None:
        if not self._has_heading:
            titles = "".join(f"{title:>9}" for title in self._titles.values())
            show(f"{'method':<{self._width}}bits{titles}")
            self._has_heading = True
        figures = "".join(f"{row[name]:9.3f}" for name in self._titles)
        show(f"{row['method']:<{self._width}}{row['bits']:>4}{figures}")


def _is_model(path: Path) -> bool:
    from kinhash.hashers import load

    if not zipfile.is_zipfile(path):
        return False
    try:
        load(path)
    except KinhashError:
        return False
    return True


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE, not {text!r}.")
    return name, _value(value)


def _value(text: str) -> Any:
    """As JSON or Python spells it; or a list, with commas between; or a word."""
    with suppress(ValueError):
        return json.loads(_PYTHON_TO_JSON.get(text, text))
    return [_value(part) for part in text.split(",")] if "," in text else text
