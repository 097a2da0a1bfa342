import os

import pillow_heif
import pytest
from helpers import framing

from kinhash.media import kind_of


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "bmp", "gif", "avif", "heic"])
def test_a_picture_is_known_under_any_name(tmp_path, suffix):
    pillow_heif.register_heif_opener()
    framing(0).save(path := tmp_path / f"a.{suffix}")
    for name in ("no suffix", "a.txt", "a.mp4"):
        assert kind_of(path := path.rename(tmp_path / name)) == "picture"


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("empty.JPG", b"", "picture"),
        ("page.nef", b"<html>", "picture"),
        ("zeros.MOV", bytes(999), "video"),
        ("zeros.MTS", bytes(999), "video"),
        ("code.ts", b"export const a = 1;\n", None),
        ("code.mts", "export const a = 1;\n".encode("utf-16"), None),
        ("empty.ts", b"", None),
        ("cars.txt", b"BMW and other makers of cars\n", None),
        ("genes.txt", b"G" * 999, None),
        ("list.m3u8", b"#EXTM3U\n", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_without_a_signature_the_suffix_decides(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    assert kind_of(tmp_path / name) == kind


def test_a_pipe_is_not_opened_and_a_missing_file_is_an_error(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    assert kind_of(tmp_path / "pipe.jpg") is None
    with pytest.raises(FileNotFoundError):
        kind_of(tmp_path / "missing.jpg")
