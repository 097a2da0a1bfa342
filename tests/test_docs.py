import re
import runpy
import shlex

import pytest
import typer
from helpers import PROJECT, framing

from kinhash.cli import app

PAGES = {
    page.relative_to(PROJECT).as_posix(): page.read_text(encoding="utf-8")
    for page in [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]
}


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```python" in text])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Pictures").mkdir()
    for number, name in enumerate(["rocket", "cat", "coffee"]):
        framing(number).save(f"Pictures/{name}.jpg")
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)), {})


def test_every_command_and_option_is_documented():
    manual = PAGES["docs/command-line.md"]
    for name, command in typer.main.get_command(app).commands.items():
        assert f"## kinhash {name}" in manual
        for option in (option for one in command.params for option in one.opts):
            assert not option.startswith("-") or f"`{option}" in manual


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        file = (PROJECT / page).parent / target if target else PROJECT / page
        assert file.exists(), target
        if anchor:
            assert anchor in anchors_in(file.read_text(encoding="utf-8")), (target, anchor)


def anchors_in(text):
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "\nkinhash " in text])
def test_the_commands_on_show_are_accepted(page):
    group = typer.main.get_command(app)
    blocks = re.findall(r"```sh\n(.*?)```", PAGES[page], re.DOTALL)
    for line in re.findall(r"^kinhash (.*)", "".join(blocks).replace("\\\n", ""), re.M):
        name, *arguments = shlex.split(re.split(" [|>&]", line)[0], comments=True)
        group.commands[name].make_context(name, arguments)  # raises if they are wrong


def test_the_reference_is_that_of_the_docstrings():
    script = runpy.run_path(str(PROJECT / "docs/make_reference.py"))
    assert PAGES["docs/reference.md"] == script["reference"](), "run docs/make_reference.py"
