"""What all commands share: how arguments are taken, and how failures are told."""

import os
import re
import shlex
import signal

import numpy as np
import pytest
import typer
from helpers import fill, framing

from kinhash.cli import app, parsing

COMMANDS = typer.main.get_command(app).commands


def takes_one_value(parameter):
    is_option = parameter.param_type_name == "option"
    return is_option and not parameter.is_flag and not parameter.multiple


@pytest.mark.parametrize("command", COMMANDS)
def test_no_option_silently_drops_a_value(kinhash, command):
    for option in filter(takes_one_value, COMMANDS[command].params):
        done = kinhash(command, option.opts[0], 1, option.opts[-1], 2)
        assert done.status == 2
        assert option.opts[0] in done.err
        assert "give it once" in done.err


@pytest.mark.parametrize(
    "arguments",
    ["-C a -C b info", "-C a info -C b", "-Ca info -Cb", "--store=a info --store b"],
)
def test_nor_does_one_before_the_command(kinhash, arguments):
    done = kinhash(*arguments.split())
    assert done.status == 2
    assert "give it once" in done.err


@pytest.fixture
def windows_shell(monkeypatch):
    monkeypatch.setattr(parsing, "SHELL_EXPANDS", False)


@pytest.mark.usefixtures("windows_shell")
def test_wildcards_are_expanded_in_arguments_and_kept_in_patterns(kinhash, tmp_path):
    fill(tmp_path, range(3))
    for name in ["a.gif", "b.gif", "scene0/c.gif", "~draft.png", "q [1] b.png", "q [1] a.png"]:
        framing(9).save(tmp_path / name)
    done = kinhash("index", ".", "--features", "classic", "--exclude", "*.gif", "--exclude", "~*")
    assert done.status == 0, done.err
    found = kinhash("search", "q [1]*.png", "-k", 99, "--json").records
    assert list(dict.fromkeys(one["query"] for one in found)) == ["q [1] a.png", "q [1] b.png"]
    assert not [one for one in found if one["path"].endswith(("gif", "draft.png"))]
    assert "*.none" in kinhash("search", "*.none").err


@pytest.mark.usefixtures("windows_shell")
def test_a_tilde_is_the_home_folder(kinhash, tmp_path, monkeypatch):
    monkeypatch.setenv("USERPROFILE" if os.name == "nt" else "HOME", str(tmp_path / "home"))
    fill(tmp_path / "home" / "photos", range(3))
    assert kinhash("index", "~/photos", "--features", "classic").status == 0
    assert kinhash("-C", "~/photos", "info").status == 0


def as_ours(source):
    """A function that stands in one of kinhash's modules."""
    names = {"__name__": "kinhash.somewhere", "np": np, "signal": signal}
    exec(f"def find(*_, **__):\n    {source}", names)
    return names["find"]


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("np.zeros(2) + np.zeros(3)", "ValueError"),
        ("np.stack([])", "ValueError"),
        ("one, other = [1]", "ValueError"),
        ("len(None)", "TypeError"),
        ("raise EOFError", "EOFError"),
    ],
)
def test_a_bug_is_told_as_a_bug(kinhash, monkeypatch, source, name):
    monkeypatch.setattr("kinhash.collection.Collection.find", as_ours(source))
    done = kinhash("info")
    assert done.status == 1
    assert "Traceback" in done.err
    assert name in done.err
    assert "a bug in kinhash" in done.err.splitlines()[-1]


def test_a_refused_argument_is_told_in_one_line(kinhash, monkeypatch):
    monkeypatch.setattr(
        "kinhash.collection.Collection.find", as_ours("raise ValueError('k is too small.')")
    )
    done = kinhash("info")
    assert (done.status, done.err) == (2, "Error: k is too small.\n")


@pytest.mark.parametrize(
    "source",
    [
        "signal.raise_signal(signal.SIGINT)",
        # An extension that is interrupted while it loads
        "try: signal.raise_signal(signal.SIGINT)\n    finally: raise ImportError from None",
    ],
)
def test_ctrl_c_ends_quietly(kinhash, monkeypatch, source):
    monkeypatch.setattr("kinhash.collection.Collection.find", as_ours(source))
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        done = kinhash("info")
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert (done.status, done.err) == (130, "")


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_help_has_no_types_and_its_examples_parse(kinhash, name):
    text = kinhash(name, "--help").out
    assert not re.search(r"<[a-z]+[\[>| ]|\.\.\.\]\.\.\.|[{}]", text)
    examples = text.partition("Examples:\n")[2].splitlines()
    assert examples
    command = typer.main.get_command(app).commands[name]
    for example in examples:
        program, its_name, *arguments = shlex.split(example)
        assert (program, its_name) == ("kinhash", name)
        command.make_context(name, arguments)  # raises if they are wrong


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("kinhash se", ["search", "serve"]), ("kinhash teach --fo", ["--folders"])],
)
def test_the_shell_is_told_what_may_follow(kinhash, monkeypatch, typed, offered):
    monkeypatch.setenv("_KINHASH_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", typed)
    monkeypatch.setenv("COMP_CWORD", str(typed.count(" ")))
    assert kinhash().out.split() == offered


def test_no_option_edits_the_shells_start_up_file(kinhash, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert kinhash("--install-completion").status == 2
    assert "--show-completion" in kinhash("--help").out
