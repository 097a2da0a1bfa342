import ast
from functools import cache
from importlib.util import resolve_name

import pytest
from helpers import PROJECT, fill, path_of, run_python

import kinhash

# Each package's parts, in order. A part imports only from those before it.
LAYERS = {
    "kinhash": [
        *("errors", "_stored_classes", "_util", "media", "tables", "descriptors", "hashers"),
        *("index", "parts", "copies", "curation", "evaluation"),
        *("collection", "distributed", "web", "cli", "__main__"),
    ],
    "kinhash.hashers": ["core", "baselines", "papers", "kin", "registry"],
    "kinhash.descriptors": ["base", "classic", "neural"],
    "kinhash.collection": [
        *("results", "store", "paths", "learning", "items", "ingest", "search", "export"),
        *("curating", "duplicates", "moving", "repair", "summaries", "vector_files"),
        *("gallery", "matches", "collection"),
    ],
}
USEFUL_ALONE = ["media", "tables", "hashers", "index"]
PLUMBING = {"errors", "_stored_classes", "_util"}
SOURCE = PROJECT / "src"


def module_of(path):
    return ".".join(path.relative_to(SOURCE).with_suffix("").parts)


def imports_in(text, module):
    """The dotted name of all that a module imports, however it is written."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            for alias in node.names:
                value = getattr(kinhash, alias.name, None) if start == "kinhash" else None
                home = getattr(value, "__module__", None)  # as in `from kinhash import Collection`
                yield home or f"{start}.{alias.name}"


@cache
def all_imports():
    return [
        (module_of(path), imported)
        for path in SOURCE.rglob("*.py")
        for imported in imports_in(path.read_text(encoding="utf-8"), module_of(path))
    ]


def part_of(package, name):
    return (
        name.removeprefix(f"{package}.").split(".")[0] if name.startswith(f"{package}.") else None
    )


def upward(package, imports):
    order = LAYERS[package]
    found = []
    for module, imported in imports:
        own, other = part_of(package, module), part_of(package, imported)
        if own in (None, "__init__") or other is None or other.startswith("__"):
            continue
        if other not in order or order.index(other) > order.index(own):
            found.append((module, imported))
    return found


def test_importing_loads_nothing_heavy():
    done = run_python("-c", "import sys, kinhash, kinhash.cli; print(*sys.modules)")
    assert "kinhash.cli" in done.stdout.split()
    assert not {"numpy", "sklearn", "numba", "PIL", "onnxruntime"} & set(done.stdout.split())


def test_every_public_name_resolves():
    for name in kinhash.__all__:
        assert getattr(kinhash, name).__name__ == name
    with pytest.raises(AttributeError, match="nonsense"):
        _ = kinhash.nonsense


def test_telemetry_is_off_before_the_libraries_load():
    program = (
        "import os, kinhash, huggingface_hub.constants as hub;"
        "print(hub.HF_HUB_DISABLE_TELEMETRY, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    done = run_python("-c", program, HF_HUB_DISABLE_TELEMETRY=0, ORT_DISABLE_TELEMETRY=0)
    assert done.stdout.split() == ["True", "1"]


@pytest.mark.parametrize("package", LAYERS)
def test_a_part_imports_only_from_those_before_it(package):
    assert upward(package, all_imports()) == []


@pytest.mark.parametrize(
    "line",
    [
        "import kinhash.collection",
        "from kinhash import collection",
        "from kinhash import Collection",
        "from ..collection import Collection",
        "def later():\n    from kinhash.collection.store import store",
    ],
)
def test_every_way_to_write_an_upward_import_is_seen(line):
    module = "kinhash.media.walking"
    assert upward("kinhash", [(module, imported) for imported in imports_in(line, module)])


@pytest.mark.parametrize("package", USEFUL_ALONE)
def test_some_packages_stand_alone(package):
    pairs = [[part_of("kinhash", name) for name in pair] for pair in all_imports()]
    used = {other for own, other in pairs if own == package and other}
    assert used <= {package, "__version__", *PLUMBING}


def test_the_fronts_use_only_what_a_collection_makes_public():
    public = {*kinhash.collection.__all__, "vector_files"}
    for module, imported in all_imports():
        if part_of("kinhash", module) in ("web", "cli"):
            assert part_of("kinhash.collection", imported) in {None, *public}, module


def test_an_update_with_nothing_to_do_loads_nothing_heavy(tmp_path):
    kinhash.Collection(fill(tmp_path, range(3))).update(features="color-histogram", bits=8)
    program = "import sys, kinhash; it = kinhash.Collection('.'); it.update(); it.info();"
    loaded = run_python("-c", program + "print(*sys.modules)", cwd=tmp_path).stdout.split()
    assert "kinhash.collection" in loaded
    assert not {"numpy", "PIL"} & set(loaded)


def test_a_search_loads_no_scikit_learn(tmp_path):
    photos = kinhash.Collection(fill(tmp_path, range(30)))
    photos.update(features="classic", bits=16)
    assert photos.teach(labels={path_of(n): n % 5 % 2 for n in range(30)}).is_taught
    program = (
        "import sys, numpy, kinhash; kinhash.Collection('.').search(numpy.eye(9, dtype='u1'));"
    )
    loaded = run_python("-c", program + "print(*sys.modules)", cwd=tmp_path).stdout.split()
    assert ("kinhash.hashers.kin.coder" in loaded, "sklearn" in loaded) == (True, False)
