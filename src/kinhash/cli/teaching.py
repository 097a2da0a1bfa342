"""`kinhash teach`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinhash.cli.options import FolderOption, JsonOption, StoreOption, locate
from kinhash.cli.output import progress_bar, say, show, show_json

if TYPE_CHECKING:
    from kinhash.collection import Lesson, TeachReport


def teach(
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV with the columns path,label.")
    ] = None,
    pairs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV with the columns a,b,similar.")
    ] = None,
    folders: Annotated[
        bool, typer.Option("--folders", help="Take the sub-folders as classes.")
    ] = False,
    listing: Annotated[bool, typer.Option("--list", help="List the lessons so far.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the newest lesson.")] = False,
    lesson: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="With --undo: take back this one.")
    ] = None,
    folder: FolderOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Teach a collection what "similar" means.

    Lessons add up, and the newest wins. With no option, it learns from marks made on the web page.
    """
    is_new = bool(labels or pairs or folders)
    if is_new + listing + undo > 1 or (lesson and not undo):
        raise ValueError("Give something to teach, or --list, or --undo with or without --lesson.")
    collection = locate(folder, store, near=labels or pairs)
    if listing:
        for one in (lessons := collection.lessons()):
            show_json(asdict(one)) if as_json else show(_described(one))
        if not lessons:
            say("Nothing has been taught.")
        return
    if not (is_new or undo or collection.lessons()):
        raise ValueError("There is nothing to learn from. Give --labels, --pairs or --folders.")
    with progress_bar() as progress:
        if undo:
            report = collection.undo(lesson, progress=progress)
        else:
            report = collection.teach(
                labels=labels, pairs=pairs, folders=folders, progress=progress
            )
    if as_json:
        show_json(asdict(report))
        return
    if report.lesson:
        show(f"{'Took back' if undo else 'Stored'} lesson {_described(report.lesson)}")
    elif is_new:
        show("All of that was known already.")
    _show_outcome(report)


def _described(lesson: "Lesson") -> str:
    counts = {
        "labels": lesson.labels,
        "pairs": lesson.pairs,
        "not duplicates": lesson.not_duplicates,
    }
    held = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "nothing"
    return f"{lesson.number}: {held}, from {lesson.source}, at {lesson.time}"


def _show_outcome(report: "TeachReport") -> None:
    show(f"In force: {report.labels:,} labelled items and {report.pairs:,} pairs.")
    for one in report.quality:
        show(
            f"{one.measure} on {one.held_out:,} held out: "
            f"{one.before:.3f} before teaching, {one.after:.3f} after."
        )
    if report.labels + report.pairs:
        if not report.quality:
            show("That is too little to hold some out and measure the gain.")
        if not report.is_taught:
            show("It shows nothing to gain yet, so the ranking of other pictures is unchanged.")
    show("View weights: " + ", ".join(f"{name} {w:.2f}" for name, w in report.view_weights.items()))
