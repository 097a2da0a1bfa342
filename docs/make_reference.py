"""Write reference.md from the docstrings: `python docs/make_reference.py`."""

import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).with_name("reference.md")
MODULES = ("collection", "index", "hashers", "descriptors", "curation", "evaluation", "distributed")
HEAD = """# Python reference

`python docs/make_reference.py` writes this page from the docstrings. `Collection`, `VectorIndex`,
`HammingIndex`, `KinhashError`, `descriptor` and `load` are also names of `kinhash` itself.
"""
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
LISTS = ("Parameters", "Attributes")


class Unquoted(str):
    def __repr__(self):
        return str(self)


def signature_of(function):
    """Names and defaults. Types would be spelt differently by each Python."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        if inspect.isfunction(default):
            default = Unquoted(default.__name__)
        if parameter.name != "self":
            parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(parameters))


def as_markdown(docstring):
    """From NumPy's style."""
    summary, *sections = SECTION.split(docstring)
    paragraphs = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in LISTS:
            entries = re.split(r"\n(?=\S)", body.strip())
            paragraphs.append("\n".join(map(as_bullet, entries)))
        else:
            paragraphs.append(f"{title}: {' '.join(body.split())}")
    return "\n\n".join(paragraphs)


def as_bullet(entry):
    name, _, meaning = entry.partition("\n")
    return f"- `{name.strip()}` {' '.join(meaning.split())}".rstrip()


def own_members(kind, documented):
    """The public methods and properties that kinhash gives a class, less those listed elsewhere."""
    members = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("kinhash") and (base is kind or base not in documented):
            members |= vars(base)
    for name, member in members.items():
        is_routine = inspect.isfunction(member) or isinstance(member, classmethod)
        if not name.startswith("_") and (is_routine or isinstance(member, property)):
            yield name, getattr(kind, name)


def docstring_of(thing, name):
    text = inspect.getdoc(thing)
    if not text:
        raise ValueError(f"{name} has no docstring.")
    return as_markdown(text)


def fields_of(kind):
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if not field.name.startswith("_")]
    return getattr(kind, "_fields", [])


def entry_for(name, thing, documented):
    yield f"### {name}"
    fields = fields_of(thing)
    if inspect.isfunction(thing) or (not fields and inspect.isfunction(thing.__init__)):
        function = thing if inspect.isfunction(thing) else thing.__init__
        yield f"`{name}{signature_of(function)}`"
    yield docstring_of(thing, name)
    if fields:
        yield "Fields: " + ", ".join(f"`{field}`" for field in fields) + "."
    if inspect.isclass(thing):
        for member_name, member in own_members(thing, documented):
            call = "" if isinstance(member, property) else signature_of(member)
            yield f"**`{name}.{member_name}{call}`**"
            yield docstring_of(member, f"{name}.{member_name}")


def reference():
    blocks = [HEAD.rstrip()]
    for module_name in MODULES:
        module = import_module(f"kinhash.{module_name}")
        things = {name: getattr(module, name) for name in module.__all__}
        classes = [thing for thing in things.values() if inspect.isclass(thing)]
        blocks.append(f"## kinhash.{module_name}")
        for name, thing in things.items():
            if inspect.isfunction(thing) or thing in classes:
                blocks += entry_for(name, thing, classes)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
