"""The commands that make a collection and look after it."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from kinhash.cli.options import FolderOption, JsonOption, ModelOption, StoreOption, locate
from kinhash.cli.output import progress_bar, say, show, show_json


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
        bool, typer.Option("--prune", help="Forget files that may only be on an unplugged drive.")
    ] = False,
    folder: FolderOption = None,
    store: StoreOption = None,
    model_dir: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a folder searchable, or bring it up to date.

    Only files that changed are read. A setting that is left out stays as it was.
    """
    collection = locate(pictures or folder, store, model_dir)
    with progress_bar() as progress:
        report = collection.update(
            features=features,
            method=method,
            bits=bits,
            exclude=exclude or None,
            prune=prune,
            progress=progress,
        )
    if as_json:
        show_json(vars(report) | {"skipped": [one._asdict() for one in report.skipped]})
        return
    for path, reason in report.skipped:
        say(f"Skipped {path}: {reason}")
    counts = vars(report) | {"skipped": len(report.skipped)}
    show(", ".join(f"{count:,} {name}" for name, count in counts.items()))


def info(
    folder: FolderOption = None, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Say what a collection holds and how it was made."""
    facts = asdict(locate(folder, store).info())
    if as_json:
        show_json(facts)
        return
    weights = [f" ({weight:.0%})" for weight in facts.pop("view_weights")]
    weights = weights if len(weights) > 1 else [""] * len(facts["features"])
    facts["features"] = ", ".join(map(str.__add__, facts["features"], weights))
    facts["exclude"] = " ".join(facts["exclude"]) or "nothing"
    facts["complete"] = "yes" if facts["complete"] else "no: `kinhash index` will finish it"
    facts["learnt"] = "yes" if facts.pop("up_to_date") else "not all: run `kinhash teach`"
    facts["on disk"] = f"{facts.pop('store_bytes') / 1e6:,.1f} MB"
    for name, value in facts.items():
        show(f"{name:<9} {value}")


def check(
    repair: Annotated[
        bool, typer.Option("--repair", help="Rebuild what is damaged, keeping what you taught.")
    ] = False,
    folder: FolderOption = None,
    store: StoreOption = None,
    model_dir: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Verify every checksum, and name any damage."""
    with progress_bar() as progress:
        report = locate(folder, store, model_dir).check(repair=repair, progress=progress)
    if as_json:
        show_json(asdict(report))
    else:
        for damage in report.damage:
            show(f"Damaged: {damage}.")
        if not report.damage or report.repaired:
            show("Repaired." if report.repaired else f"All {report.checked} files are sound.")
    if report.damage and not report.repaired:
        advice = "Add your vectors again." if repair else "Run `kinhash check --repair`."
        say(f"The collection is damaged. {advice}")
        raise typer.Exit(1)
