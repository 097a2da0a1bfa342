import ast
from pathlib import Path

import pytest
from helpers import run_python

import kinhash
from kinhash._util.sources import source_files

ROOT = Path(kinhash.__file__).parents[1]
LOOP = """
from kinhash._util.jit import compiled
from toy.middle import STEP

@compiled
def advance(x):
    return x + STEP
"""


@pytest.fixture
def toy(tmp_path):
    """A package whose compiled function uses a constant that is two imports away."""
    package = tmp_path / "toy"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "loop.py").write_text(LOOP)
    (package / "middle.py").write_text("from toy import far\nSTEP = far.STEP")
    (package / "far.py").write_text("STEP = 1")
    (package / "unrelated.py").touch()
    return package


def advanced(toy):
    """What a new process computes, and whether it had to compile."""
    program = "from toy.loop import advance; print(advance(10), len(advance.stats.cache_misses))"
    done = run_python("-B", "-c", program, cwd=toy.parent, NUMBA_CACHE_DIR=toy.parent / "cache")
    assert done.returncode == 0, done.stderr
    value, n_misses = map(int, done.stdout.split())
    return value, "compiled" if n_misses else "loaded"


def test_code_is_compiled_again_just_when_a_file_that_it_uses_changes(toy):
    assert advanced(toy) == (11, "compiled")
    (toy / "unrelated.py").write_text("STEP = 3")
    assert advanced(toy) == (11, "loaded")
    (toy / "far.py").write_text("STEP = 2")
    assert advanced(toy) == (12, "compiled")


def test_a_damaged_cache_is_compiled_again(toy):
    def flip_a_bit(content):
        flipped = bytearray(content)
        flipped[len(content) // 2] ^= 1
        return flipped

    advanced(toy)
    for damage in (lambda _: b"", flip_a_bit):
        for path in filter(Path.is_file, (toy.parent / "cache").rglob("*")):
            path.write_bytes(damage(path.read_bytes()))
        assert advanced(toy) == (11, "compiled")
    assert advanced(toy) == (11, "loaded")


def test_the_scan_is_known_to_use_the_adders():
    names = {Path(path).name for path in source_files(str(ROOT), "kinhash.index.scan")}
    assert {"scan.py", "adders.py", "bit_planes.py", "jit.py"} <= names


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import, which would not be followed"
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_import_that_the_parser_sees_is_missed():
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "kinhash").rglob("*.py")
    }
    for module, path in modules.items():
        expected = {str(modules[name]) for name in imported_names(path) if name in modules}
        assert expected <= source_files(str(ROOT), module)


def test_a_terminal_is_told_of_compiling_only_when_it_happens(toy):
    program = "import sys; sys.stderr.isatty = lambda: True; import toy.loop; toy.loop.advance(1)"
    cache = toy.parent / "cache"
    first, second = (run_python("-c", program, cwd=toy.parent, NUMBA_CACHE_DIR=cache) for _ in "12")
    assert first.stderr.startswith("Compiling for this processor")
    assert (second.returncode, second.stderr) == (0, "")
