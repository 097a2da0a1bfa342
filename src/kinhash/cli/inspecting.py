"""The commands that say what a collection holds, and whether it is sound."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from kinhash.cli.options import FolderOption, JsonOption, ModelOption, StoreOption, locate
from kinhash.cli.output import progress_bar, say, show, show_json

if TYPE_CHECKING:
    from kinhash.collection import CheckReport, Info


def info(
    folder: FolderOption = None, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Say what a collection holds and how it was made."""
    found = locate(folder, store).info()
    if as_json:
        show_json(asdict(found))
        return
    lines = {
        "folder": found.folder,
        "items": f"{found.items:,}",
        "away": f"{found.away:,}, on a drive that is not plugged in" if found.away else None,
        "skipped": f"{found.skipped:,}",
        "exclude": " ".join(found.exclude) or "nothing",
        "features": _features(found),
        "metric": found.metric,
        "method": found.method,
        "bits": found.bits,
        "labels": f"{found.labels:,}",
        "pairs": f"{found.pairs:,}",
        "learnt": _learnt(found),
        "complete": "yes" if found.complete else "no: `kinhash index` will finish it",
        "missing": ", ".join(f"{name} for {n:,}" for name, n in found.missing.items()) or None,
        "format": found.format,
        "on disk": f"{found.store_bytes / 1e6:,.1f} MB",
    }
    for name, value in lines.items():
        if value is not None:
            show(f"{name:<9} {value}")


def check(
    repair: Annotated[
        bool,
        typer.Option("--repair", help="Make again what is damaged, and salvage what cannot be."),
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
        _show_findings(report)
    if report.lost:
        say("The rest is repaired. No damaged file of yours was deleted.")
    elif report.damage and not report.repaired:
        say("The collection is damaged. Run `kinhash check --repair`.")
    elif not report.complete:
        say("The collection is not complete: `kinhash index` will finish it.")
    if report.damage and not report.repaired:
        raise typer.Exit(1)


def _features(found: "Info") -> str:
    if len(found.view_weights) < 2:
        return ", ".join(found.features)
    weighted = zip(found.features, found.view_weights, strict=True)
    return ", ".join(f"{name} ({weight:.0%})" for name, weight in weighted)


def _learnt(found: "Info") -> str:
    if not found.up_to_date:
        return "not all: run `kinhash teach`"
    if not found.labels and not found.pairs:
        return "nothing is taught"
    return "yes" if found.is_taught else f"no: {found.method} has gained nothing from them"


def _show_findings(report: "CheckReport") -> None:
    for damage in report.damage:
        show(f"Damaged: {damage}.")
    for loss in report.lost:
        show(f"Lost: {loss}.")
    if report.repaired:
        show("Repaired.")
    elif not report.damage:
        show(f"All {report.checked} files are sound.")
