import pytest
from helpers import framing, run_python


@pytest.mark.usefixtures("dinov2")
def test_a_first_index_compiles_all_that_a_search_needs_and_only_once(tmp_path):
    cache = tmp_path / "cache"

    def compiled_after(*arguments):
        done = run_python("-m", "kinhash", *arguments, cwd=tmp_path, NUMBA_CACHE_DIR=cache)
        assert (done.returncode, done.stderr) == (0, "")
        return {path.name: path.stat().st_mtime_ns for path in cache.rglob("*.compiled")}

    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
        for number in range(3):
            framing(number).save(tmp_path / folder / f"{number}.jpg")
    photo = framing(1)
    photo.crop((0, 0, photo.width // 2, photo.height // 2)).save(tmp_path / "crop.jpg")

    compiled = compiled_after("index", "first")
    assert compiled
    assert compiled_after("search", "-C", "first", "crop.jpg") == compiled
    assert compiled_after("search", "-C", "first", "crop.jpg", "--part") == compiled
    assert compiled_after("index", "second") == compiled
