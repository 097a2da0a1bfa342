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
from kinhash.cli import demo, exporting, indexing, options, research, searching, serving, teaching
from kinhash.cli.output import say
from kinhash.errors import KinhashError

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
_COMMANDS: list[Callable[..., None]] = [
    *(demo.demo, indexing.index, searching.search, teaching.teach, searching.duplicates),
    *(serving.serve, indexing.info, indexing.check, exporting.export),
    *(research.fit, research.encode, research.evaluate, research.reproduce),
]
for command in _COMMANDS:
    app.command()(command)


@app.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
def kinhash(
    context: typer.Context,
    folder: options.FolderOption = None,
    store: options.StoreOption = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find similar images. Start with `kinhash demo`, or `kinhash index FOLDER`."""
    given = {"folder": folder, "store": store}
    context.default_map = {context.invoked_subcommand or "": given}
    if version or not context.invoked_subcommand:
        print(f"kinhash {__version__}" if version else context.get_help())
        raise typer.Exit


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def main() -> None:
    """Exit with 0 when done, 1 on failure and 2 on wrong usage, and give the cause in one line."""
    gc.set_threshold(100_000)  # importing makes many objects and little garbage
    atexit.register(gc.freeze)
    logging.getLogger("kinhash").addHandler(_Messages())
    logging.getLogger("kinhash").setLevel(logging.INFO)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # it would log every retry
    warnings.filterwarnings("ignore", module="PIL")  # odd metadata, in pictures that decode well
    try:
        sys.exit(app(standalone_mode=False, prog_name="kinhash"))
    except typer.TyperException as error:
        cause, status = error.format_message(), error.exit_code
    except KinhashError as error:
        cause, status = str(error), 1
    except ValueError as error:  # how the library refuses an argument
        cause, status = str(error), 2
    except MemoryError as error:
        cause, status = f"Out of memory. {error}", 1
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        cause, status = f"{where}{error.strerror or error}.", 1
    say(f"Error: {cause}")
    sys.exit(status)
