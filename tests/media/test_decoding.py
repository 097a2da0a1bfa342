import os
import struct
import zlib

import numpy as np
import pytest
from helpers import photo, sample_data
from PIL import ExifTags, Image, ImageOps

from kinhash.errors import UnreadableImageError
from kinhash.media import read_picture

CAT = photo("chelsea.png").resize((150, 100))


def gap(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "bmp", "gif", "avif", "heic"])
def test_every_format_decodes_even_under_a_wrong_name(tmp_path, suffix):
    CAT.save(path := tmp_path / f"cat.{suffix}")
    assert gap(read_picture(path.rename(tmp_path / "cat.jpeg")), CAT) < 5


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_upright_once(tmp_path, suffix, orientation):
    tagged = CAT.copy()
    tagged.getexif()[ExifTags.Base.Orientation] = orientation
    CAT.save(path := tmp_path / f"cat.{suffix}", exif=tagged.getexif().tobytes())
    assert gap(read_picture(path), ImageOps.exif_transpose(tagged)) < 5


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_large_picture_shrinks_but_not_below_the_working_size(tmp_path, suffix):
    CAT.resize((2100, 1400)).save(path := tmp_path / f"large.{suffix}")
    picture = read_picture(path)
    assert 256 <= picture.shape[0] < 512
    assert gap(Image.fromarray(picture).resize(CAT.size), CAT) < 3


def test_sixteen_bits_are_scaled_not_clipped(tmp_path):
    grey = np.asarray(CAT.convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(path := tmp_path / "deep.png")
    assert gap(read_picture(path)[..., 0], grey) == 0


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_is_transparent_shows_white(tmp_path, mode):
    Image.new("RGBA", (8, 8), (10, 20, 30, 0)).convert(mode).save(path := tmp_path / "clear.png")
    assert (read_picture(path) == 255).all()


def test_cmyk_and_damaged_metadata(tmp_path):
    path = tmp_path / "print.jpg"
    CAT.convert("CMYK").save(path, icc_profile=b"no profile", exif=b"Exif\0\0damaged")
    assert gap(read_picture(path), CAT) < 5


def test_paths_images_and_arrays_agree_and_stay_unchanged(tmp_path):
    large = CAT.resize((900, 600))
    large.save(path := tmp_path / "cat.png")
    assert gap(read_picture(large), read_picture(path)) == 0
    assert gap(read_picture(np.asarray(large)), read_picture(path)) == 0
    assert large.size == (900, 600)


def test_what_cannot_be_read_says_why(tmp_path):
    CAT.save(whole := tmp_path / "whole.jpg")
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    huge = b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + zlib.crc32(header).to_bytes(4) + b"\0\0\0\0IDAT"
    for content, reason in [
        (b"", "empty"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a picture"),
        (whole.read_bytes()[:2000], "truncated"),
        (huge, "exceeds limit"),
    ]:
        (path := tmp_path / "bad.jpg").write_bytes(content)
        with pytest.raises(UnreadableImageError, match=rf"bad\.jpg.*{reason}"):
            read_picture(path)
    with pytest.raises(UnreadableImageError, match="no such file"):
        read_picture(tmp_path / "missing.jpg")
    os.mkfifo(pipe := tmp_path / "pipe.jpg")
    with pytest.raises(UnreadableImageError, match="not a file"):
        read_picture(pipe)


@pytest.mark.parametrize(
    ("one", "twin"),
    [
        *(
            (f"exif-orientation/Landscape_{n}.jpg", "exif-orientation/Landscape_1.jpg")
            for n in "068"
        ),
        ("avif/kimono.rotate90.avif", "avif/kimono.jpg"),
        ("avif/fox.profile2.12bpc.yuv444.avif", "avif/fox.jpg"),
        ("pillow/pil_sample_cmyk.jpg", "pillow/pil_sample_rgb.jpg"),
        ("pillow/tiff_16bit_RGB.tiff", "pillow/tiff_16bit_RGB_target.png"),
    ],
)
def test_real_files_look_like_their_twins(one, twin):
    a, b = (Image.fromarray(read_picture(sample_data("formats") / name)) for name in (one, twin))
    assert gap(a.resize((32, 32)), b.resize((32, 32))) < 12
