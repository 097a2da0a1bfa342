"""`kinhash index`."""

from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kinhash.cli.options import (
    ColumnsOption,
    FolderOption,
    HeaderOption,
    IdColumnOption,
    JsonOption,
    LabelColumnOption,
    ModelOption,
    SideBySideOption,
    StoreOption,
    locate,
    refuse_without_vectors,
)
from kinhash.cli.output import progress_bar, say, show, show_json
from kinhash.cli.rehearsal import compiling_meanwhile

if TYPE_CHECKING:
    from kinhash.collection import UpdateReport


def index(
    pictures: Annotated[
        Path | None, typer.Argument(metavar="[FOLDER]", help="By default, the nearest collection.")
    ] = None,
    features: Annotated[
        str | None,
        typer.Option(
            metavar="A,B", help="Descriptors: dinov2 at first; classic needs no download."
        ),
    ] = None,
    words: Annotated[
        bool | None,
        typer.Option("--words/--no-words", help="Allow search by words; downloads 813 MB, once."),
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="M", help="The hashing method: kinhash at first.")
    ] = None,
    bits: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The code's length: 256 at first.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Leave out, as in .gitignore; '' clears the list."),
    ] = None,
    prune: Annotated[
        bool,
        typer.Option(
            "--prune",
            help="Forget the files of unplugged drives, or the vectors that are not given.",
        ),
    ] = False,
    moved: Annotated[
        bool, typer.Option("--moved", help="The pictures of --store now lie in this folder.")
    ] = False,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Read the pictures on this Ray cluster, or local."),
    ] = None,
    vectors: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Your own vectors: .npy, .npz, .mat, CSV or Parquet."),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(metavar="M", help="For vectors: cosine at first; dot, euclidean or centred."),
    ] = None,
    ids: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Their ids, one a line or in a column.")
    ] = None,
    first_id: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Number rows with no ids from here.")
    ] = None,
    id_column: IdColumnOption = None,
    label_column: LabelColumnOption = None,
    columns: ColumnsOption = None,
    header: HeaderOption = None,
    side_by_side: SideBySideOption = False,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Forget the vector of this id.")
    ] = None,
    remove_ids: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Forget the vectors of the ids in here.")
    ] = None,
    folder: FolderOption = None,
    store: StoreOption = None,
    model_dir: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a folder of pictures, or your own vectors, searchable; or bring them up to date.

    Only files that changed are read. A setting that is left out stays as it was.
    """
    refuse_without_vectors(
        vectors,
        ids=ids,
        first_id=first_id,
        label_column=label_column,
        column=columns,
        header=header,
        side_by_side=side_by_side or None,
    )
    refuse_without_vectors(vectors or remove_ids, id_column=id_column)
    if pictures and folder and pictures.resolve() != folder.resolve():
        raise ValueError(f"Name one folder, not both {pictures} and {folder}.")
    collection = locate(pictures or folder, store, model_dir)
    outer = None if collection.store.exists() else collection.find(collection.folder.parent)
    if vectors or collection.holds_vectors():
        from kinhash.collection.vector_files import read_vectors
        from kinhash.tables.ids import load_ids

        if features or words or exclude or ray or moved:
            raise ValueError(
                "--words, --features, --exclude, --moved and --ray are for pictures only."
            )
        if prune and not vectors:
            raise ValueError("--prune keeps only what --vectors holds, so it needs --vectors.")
        batches = read_vectors(
            *vectors or [],
            ids=ids,
            id_column=id_column,
            first_id=first_id,
            columns=columns or (),
            side_by_side=side_by_side,
            label_column=label_column,
            header=header,
        )
        unwanted = list(remove or [])
        if remove_ids:
            unwanted += load_ids(remove_ids, id_column)
        with progress_bar() as progress:
            report = collection.update_vectors(
                batches,
                method=method,
                bits=bits,
                metric=metric,
                remove=unwanted,
                prune=prune,
                progress=progress,
            )
    elif metric:
        raise ValueError("--metric is for your own vectors only. See --vectors.")
    elif remove or remove_ids:
        raise ValueError(f"{collection.folder} holds no vectors to remove. See --exclude.")
    else:
        with (
            _executor(ray) as read_all,
            progress_bar() as progress,
            nullcontext() if collection.store.exists() else compiling_meanwhile(progress),
        ):
            report = collection.update(
                features=features,
                words=words,
                method=method,
                bits=bits,
                exclude=exclude or None,
                prune=prune,
                moved=moved,
                progress=progress,
                read_all=read_all,
            )
    if outer:
        say(f"This is a second collection, apart from the one in {outer.folder}.")
    if as_json:
        show_json(vars(report) | {"skipped": [one._asdict() for one in report.skipped]})
    else:
        _show_report(report)


def _show_report(report: "UpdateReport") -> None:
    unread = defaultdict(list)
    for path, reason in report.skipped:
        if reason.endswith(" are not read"):  # said of a whole format
            unread[reason].append(path)
        else:
            say(f"Skipped {path}: {reason}")
    for reason, paths in unread.items():
        which = paths[0] if len(paths) == 1 else f"{len(paths):,} files, such as {paths[0]}"
        say(f"Skipped {which}: {reason}")

    counts = {
        "added": report.added,
        "updated": report.updated,
        "removed": report.removed,
        "unchanged": report.unchanged,
        "skipped": len(report.skipped),
    }
    if report.away:
        counts["away"] = report.away
    show(", ".join(f"{count:,} {name}" for name, count in counts.items()))
    if report.detached:
        say(
            f"{report.detached:,} of your labels and answers are no longer in force, as their "
            "pictures were edited or removed. They come back if the pictures do."
        )


def _executor(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    from kinhash.distributed import reading_on

    return reading_on(address)
