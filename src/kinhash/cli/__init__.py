"""The `kinhash` command: a thin front over the library, which it imports only once it is needed."""

import atexit
import gc
import logging
import os
import sys
import warnings
from collections.abc import Callable
from typing import Annotated

import typer

from kinhash import __version__
from kinhash.cli import (
    curating,
    demo,
    duplicates,
    exporting,
    indexing,
    inspecting,
    options,
    parsing,
    research,
    searching,
    serving,
    teaching,
)
from kinhash.cli.failing import exit_status_of
from kinhash.cli.output import say

_COMMANDS: list[Callable[..., None]] = [
    demo.demo,
    indexing.index,
    searching.search,
    teaching.teach,
    curating.suggest,
    curating.review,
    curating.clusters,
    duplicates.duplicates,
    serving.serve,
    inspecting.info,
    inspecting.check,
    exporting.export,
    research.fit,
    research.encode,
    research.evaluate,
    research.reproduce,
]


def kinhash(
    context: typer.Context,
    folder: options.FolderOption = None,
    store: options.StoreOption = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find similar images. Start with `kinhash demo`, or `kinhash index FOLDER`."""
    given = {"folder": folder, "store": store}
    context.default_map = {context.invoked_subcommand or "": given}
    if version:
        print(f"kinhash {__version__}")
        raise typer.Exit
    if not context.invoked_subcommand:
        print(context.get_help())


def _app_of(commands: list[Callable[..., None]]) -> typer.Typer:
    app = typer.Typer(
        cls=parsing.Group,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    settings = {"help_option_names": ["-h", "--help"]}
    app.callback(invoke_without_command=True, context_settings=settings)(kinhash)
    for command in commands:
        app.command(cls=parsing.Command)(command)
    return app


app = _app_of(_COMMANDS)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def main() -> None:
    """Exit with 0 when done, 1 on failure, 2 on wrong usage and 130 on Ctrl-C."""
    gc.set_threshold(100_000)  # importing makes many objects and little garbage
    atexit.register(gc.freeze)
    logging.getLogger("kinhash").addHandler(_Messages())
    logging.getLogger("kinhash").setLevel(logging.INFO)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # it would log every retry
    warnings.filterwarnings("ignore", module="PIL")  # odd metadata, in pictures that decode well
    sys.exit(exit_status_of(_run))


def _run() -> int | None:
    # Given its arguments, Typer expands none of them. On Windows it would expand every one.
    arguments = parsing.with_home_expanded(sys.argv[1:])
    # Typer builds every command that it has before it runs one, which slows the brief ones.
    named = [command for command in _COMMANDS if command.__name__ in arguments[:1]]
    run = _app_of(named or _COMMANDS)
    status: int | None = run(arguments, standalone_mode=False, prog_name="kinhash")
    return status
