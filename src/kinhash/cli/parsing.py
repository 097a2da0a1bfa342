"""What every command does with its arguments, beyond what Typer does."""

import glob
import os
from collections import Counter
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from kinhash.cli.examples import EXAMPLES

SHELL_EXPANDS = os.name != "nt"  # cmd and PowerShell hand "*.jpg" and "~" on as they are


class Group(TyperGroup):
    """The options before a command's name."""

    def get_params(self, ctx: Any) -> list[Any]:
        """Without Typer's --install-completion, which would edit the user's start-up file."""
        return [one for one in super().get_params(ctx) if one.name != "install_completion"]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)


class Command(TyperCommand):
    """Refuses an option that is given twice, and expands wildcards where no shell has.

    Its help has examples, and none of Python's types.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not SHELL_EXPANDS:
            args = _with_wildcards_expanded(self, args)
        _refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        pieces = ["[OPTIONS]"]
        for argument in _arguments(self):
            pieces.append(_name_of(argument) if argument.required else f"[{_name_of(argument)}]")
        return pieces

    def format_options(self, ctx: Any, formatter: Any) -> None:
        options = [one for one in self.get_params(ctx) if isinstance(one, TyperOption)]
        sections = {
            "Arguments": [(_name_of(one), one.help or "") for one in _arguments(self)],
            "Options": [option.get_help_record(ctx) for option in options if not option.hidden],
        }
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Examples"):
            for example in EXAMPLES[str(self.name)]:
                formatter.write(f"  kinhash {self.name} {example}".rstrip() + "\n")


def _arguments(command: Any) -> list[TyperArgument]:
    return [one for one in command.params if isinstance(one, TyperArgument)]


def _name_of(argument: TyperArgument) -> str:
    return (argument.metavar or str(argument.name).upper()).strip("[]")


def with_home_expanded(args: list[str]) -> list[str]:
    """Spell out a leading "~", where no shell has. A pattern such as "~*" is left alone."""
    if SHELL_EXPANDS:
        return args
    return [os.path.expanduser(arg) if arg[:2] in ("~", "~/", "~\\") else arg for arg in args]


def _value_options(command: Any) -> list[TyperOption]:
    options = [one for one in command.params if isinstance(one, TyperOption)]
    return [option for option in options if not option.is_flag]


def _refuse_repeats(command: Any, context: Any, args: list[str]) -> None:
    """Typer would keep the last value, and drop the others without a word."""
    _, _, given = command.make_parser(context).parse_args(list(args))
    # A context's `meta` is shared with its group's, so counts go on past the command's name.
    counts = context.meta.setdefault(__name__, Counter())
    for option in _value_options(command):
        name = option.opts[0]
        counts[name] += given.count(option)
        if counts[name] > 1 and not option.multiple:
            raise typer.BadParameter("give it once, since it takes one value.", context, option)


def _with_wildcards_expanded(command: Any, args: list[str]) -> list[str]:
    """Expand arguments, but not options' values: `--exclude "*.gif"` is a pattern of its own."""
    names_with_values = {name for option in _value_options(command) for name in option.opts}
    expanded = []
    is_value = False
    for arg in args:
        if is_value or arg.startswith("-"):
            expanded.append(arg)
        else:
            expanded += _matching_paths(arg) or [arg]
        is_value = not is_value and arg in names_with_values
    return expanded


def _matching_paths(pattern: str) -> list[str]:
    """As in cmd, only * and ? are special, which no name on Windows can hold. Brackets can."""
    if "*" not in pattern and "?" not in pattern:
        return []
    return sorted(glob.glob(pattern.replace("[", "[[]"), recursive=True))
