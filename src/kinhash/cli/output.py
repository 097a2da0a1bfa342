"""Results go to standard output; progress and messages go to standard error."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinhash.collection import Progress

_CODE_POINTS = (
    *range(0x20),  # terminal controls
    *range(0x7F, 0xA0),
    *range(0x2028, 0x202F),  # line breaks, and controls that reverse text
    *range(0x2066, 0x206A),
    *range(0xD800, 0xE000),  # the bytes of a name that is not UTF-8
)
_ESCAPES = {point: ascii(chr(point))[1:-1] for point in _CODE_POINTS}


def printable(text: str, encoding: str = "utf-8") -> str:
    """Spell out what a terminal would act on, or could not encode."""
    return text.translate(_ESCAPES).encode(encoding, "backslashreplace").decode(encoding)


def show(line: str) -> None:
    print(printable(line, sys.stdout.encoding), flush=True)


def show_json(record: dict[str, Any]) -> None:
    print(json.dumps(record), flush=True)


def say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """Show the current stage with its rate and time left, on a terminal only."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bar = progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        "{task.fields[count]}",
        progress.TimeRemainingColumn(),
        "{task.fields[left]}",
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )

    def report(stage: str, done: int, total: int | None) -> None:
        if not bar.tasks or bar.tasks[0].description != stage:
            for old in bar.task_ids:
                bar.remove_task(old)
            bar.add_task(stage, total=total, count="", left="")
        if total:
            task = bar.tasks[0]
            count = f"{done:,} of {total:,}, {task.speed or 0:,.1f}/s,"
            bar.update(task.id, completed=done, count=count, left="left")

    with bar:
        yield report
