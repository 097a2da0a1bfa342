"""The commands that find pictures."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinhash.cli.options import FolderOption, JsonOption, ModelOption, StoreOption, locate
from kinhash.cli.output import progress_bar, say, show, show_json

if TYPE_CHECKING:
    from kinhash.collection import Collection, Match


def search(
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGE...", help="Pictures or videos; each is a query.")
    ],
    k: Annotated[int, typer.Option("-k", metavar="N", min=1, help="Results a query.")] = 10,
    together: Annotated[
        bool, typer.Option("--together", help="Take the images as examples of one query.")
    ] = False,
    unlike: Annotated[
        list[Path] | None,
        typer.Option(metavar="IMAGE", help="Steer away from this; implies --together."),
    ] = None,
    under: Annotated[
        Path | None, typer.Option(metavar="SUBFOLDER", help="Search only this sub-folder.")
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw each query beside its results.")
    ] = None,
    folder: FolderOption = None,
    store: StoreOption = None,
    model_dir: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the pictures and videos most like an example.

    Prints rank, score (1 is identical), Hamming distance, path and any time into a video.
    """
    if sheet:
        from kinhash.cli.sheet import check_sheet, write_sheet

        check_sheet(sheet, 1 if together or unlike else len(images), k)
    collection = locate(folder, store, model_dir, near=images[0])
    like, away = ([_found(collection, image) for image in some or []] for some in (images, unlike))
    queries = [like] if together or unlike else [[image] for image in like]
    found = [(query, collection.search(query, k, unlike=away, under=under)) for query in queries]
    if sheet:
        write_sheet(sheet, collection, [(query[0], matches) for query, matches in found])
    for query, matches in found:
        name = " + ".join(collection.relative_path(image) or str(image) for image in query)
        if as_json:
            for match in matches:
                show_json({"query": name, **asdict(match)})
        else:
            show_matches(matches, heading=name if len(found) > 1 else None)
    if not found[0][1]:
        say(f"{collection.folder} holds no pictures yet.")


def duplicates(
    keep_apart: Annotated[
        list[Path] | None,
        typer.Option("--not", metavar="IMAGE", help="Twice or more: these are not duplicates."),
    ] = None,
    folder: FolderOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Group the copies of one picture, the best copy first. No file is deleted or moved."""
    collection = locate(folder, store)
    if keep_apart:
        collection.keep_apart(keep_apart)
        say("Remembered: those are not duplicates. `kinhash teach --undo` takes it back.")
        return
    with progress_bar() as progress:
        groups = collection.duplicates(progress=progress)
    for number, group in enumerate(groups):
        if as_json:
            show_json({"paths": group.paths, "best": group.paths[0]})
            continue
        if number:
            show("")
        for place, item in enumerate(group.items):
            shape = f"{item.width}×{item.height}" if item.width else "video"
            show(f"{'copy' if place else 'best'}  {shape:>11}  {item.size:>13,} B  {item.path}")
    say(f"{len(groups):,} group(s) of copies." + " Look before you delete." * bool(groups))


def show_matches(matches: list["Match"], heading: str | None) -> None:
    if heading:
        show(f"Like {heading}:")
    for match in matches:
        show(
            f"{match.rank:>3}  {match.score:6.3f}  {match.distance:>4}  {match.path}{moment(match)}"
        )


def moment(match: "Match") -> str:
    if match.time is None:
        return ""
    minutes, tenths = divmod(round(10 * match.time), 600)
    return f"  at {minutes}:{tenths / 10:04.1f}"


def _found(collection: "Collection", image: Path) -> Path:
    """Results are printed relative to the folder, so they work as queries from anywhere."""
    is_inside = not os.path.lexists(image) and (collection.folder / image).exists()
    return collection.folder / image if is_inside else image
