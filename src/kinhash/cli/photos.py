"""The commands on a folder of pictures."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinhash.cli.output import progress_bar, say, show, show_json
from kinhash.errors import CollectionError

if TYPE_CHECKING:
    from kinhash.collection import Collection, Match

FolderOption = Annotated[
    Path | None,
    typer.Option(
        "-C", metavar="FOLDER", help="The collection's folder; by default, the nearest one upward."
    ),
]
StoreOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Keep the collection here, not in FOLDER/.kinhash."),
]
ModelOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Read DINOv2's model.safetensors from here; no download."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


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
    method: Annotated[
        str | None, typer.Option(metavar="M", help="The hashing method: itq at first.")
    ] = None,
    bits: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The code's length: 256 at first.")
    ] = None,
    folder: FolderOption = None,
    store: StoreOption = None,
    model_dir: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a folder searchable, or bring it up to date.

    Only files that changed are read. A setting that is left out stays as it was.
    """
    collection = _locate(pictures or folder, store, model_dir)
    with progress_bar() as progress:
        report = collection.update(features=features, method=method, bits=bits, progress=progress)
    if as_json:
        show_json(asdict(report) | {"skipped": [one._asdict() for one in report.skipped]})
        return
    for path, reason in report.skipped:
        say(f"Skipped {path}: {reason}")
    counts = asdict(report) | {"skipped": len(report.skipped)}
    show(", ".join(f"{count:,} {name}" for name, count in counts.items()))


def search(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Each is one query.")],
    k: Annotated[int, typer.Option("-k", metavar="N", min=1, help="Results a query.")] = 10,
    sheet: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw each query beside its results.")
    ] = None,
    folder: FolderOption = None,
    store: StoreOption = None,
    model_dir: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the pictures most like an example.

    Prints rank, score (1 is identical), Hamming distance and path.
    """
    from kinhash.cli.sheet import check_sheet, write_sheet

    if sheet:
        check_sheet(sheet, len(images), k)
    collection = _locate(folder, store, model_dir, near=images[0])
    found = []
    for image in images:
        # Results are printed relative to the folder, so they work as queries from anywhere.
        if not os.path.lexists(image) and (collection.folder / image).exists():
            image = collection.folder / image
        found.append((image, collection.search(image, k)))
    if sheet:
        write_sheet(sheet, collection, found)
    for image, matches in found:
        query = collection.relative_path(image) or str(image)
        if as_json:
            for match in matches:
                show_json({"query": query, **asdict(match)})
        else:
            show_matches(matches, heading=query if len(found) > 1 else None)
    if not found[0][1]:
        say(f"{collection.folder} holds no pictures yet.")


def info(
    folder: FolderOption = None, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Say what a collection holds and how it was made."""
    facts = asdict(_locate(folder, store, None).info())
    if as_json:
        show_json(facts)
        return
    facts["features"] = ", ".join(facts["features"])
    facts["complete"] = "yes" if facts["complete"] else "no: `kinhash index` will finish it"
    facts["on disk"] = f"{facts.pop('store_bytes') / 1e6:,.1f} MB"
    for name, value in facts.items():
        show(f"{name:<9} {value}")


def show_matches(matches: list["Match"], heading: str | None) -> None:
    if heading:
        show(f"Like {heading}:")
    for match in matches:
        show(f"{match.rank:>3}  {match.score:6.3f}  {match.distance:>4}  {match.path}")


def _locate(
    folder: Path | None, store: Path | None, model_dir: Path | None, near: Path | None = None
) -> "Collection":
    """Take the named collection, else the one above the working directory or above `near`."""
    from kinhash.collection import Collection

    if folder:
        return Collection(folder, store=store, model_dir=model_dir)
    if store:
        return Collection.from_store(store, model_dir=model_dir)
    for start in (Path(), *([near.parent] if near else [])):
        if found := Collection.find(start, model_dir=model_dir):
            return found
    raise CollectionError(
        f"No collection in {Path.cwd()} or above it. "
        "Name one with -C FOLDER, or make one with `kinhash index FOLDER`."
    )
