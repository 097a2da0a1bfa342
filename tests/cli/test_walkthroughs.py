"""The manual's `console` blocks, run in turn as a reader would."""

import re
import shlex
import subprocess
import sys

import pytest
from helpers import PROJECT

PATHS = {
    "pictures": ["photos", "words", "parts", "teaching", "curating", "duplicates"],
    "vectors": ["embeddings"],
    "research": ["features"],
}


def steps_of(page):
    """Each command, and the lines that the page shows of its output."""
    text = (PROJECT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    for block in re.findall(r"```console\n(.*?)```", text, re.DOTALL):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = step.splitlines()
            yield command, [line for line in shown if line not in ("", "...")]


def wording(line):
    """Figures differ a little between processors."""
    return re.sub(r"-?[\d.,]*\d", "N", line).split()


def test_every_walkthrough_is_run():
    pages = {page.stem for page in (PROJECT / "docs").glob("*.md") if list(steps_of(page.stem))}
    assert pages == {page for path in PATHS.values() for page in path}


@pytest.mark.skipif(sys.platform == "win32", reason="The commands are for a POSIX shell.")
@pytest.mark.parametrize("path", PATHS)
def test_commands_print_what_the_manual_shows(path, kinhash, monkeypatch, request):
    if path == "pictures":
        request.getfixturevalue("dinov2")
        request.getfixturevalue("siglip_weights")
    for page in PATHS[path]:
        for command, shown in steps_of(page):
            program, *arguments = shlex.split(command)
            if program == "cd":
                monkeypatch.chdir(*arguments)
            elif program == "python":
                subprocess.run([sys.executable, *arguments], check=True)
            elif program == "kinhash":
                done = kinhash(*arguments)
                assert done.status == 0, done.err
                printed = [wording(line) for line in (done.out + done.err).splitlines()]
                for line in shown:
                    assert wording(line) in printed, (page, command, done.out, done.err)
            else:
                subprocess.run(command, shell=True, check=True)
