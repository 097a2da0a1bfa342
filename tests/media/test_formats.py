"""JPEG XL, PSD, JPEG 2000, icons, Netpbm, and the colour codes and crop of AVIF and PNG."""

import inspect
import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from media.samples import CAT, SHOTS, box, gap, shot_of, swapped_profile
from PIL import Image

from kinhash.errors import UnreadableImageError
from kinhash.media import key_frames, kind_of, read_original, read_picture, was_misread
from kinhash.media.colour import SRGB, to_srgb
from kinhash.media.limits import memory

PIXELS = np.asarray(CAT)


def encoded(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def written(folder, name, content):
    (folder / name).write_bytes(content)
    return folder / name


def psd(pixels, *, version=1, packed=False, resources=None):
    height, width, n_channels = pixels.shape
    mode = 3  # RGB
    header = struct.pack(">H6xHIIHH", version, n_channels, height, width, 8 * pixels.itemsize, mode)
    blocks = b"".join(
        b"8BIM"
        + number.to_bytes(2)
        + bytes(2)
        + len(data).to_bytes(4)
        + data
        + bytes(len(data) % 2)
        for number, data in (resources or {}).items()
    )
    planes = pixels.transpose(2, 0, 1).astype(pixels.dtype.newbyteorder(">"))
    rows = [row.tobytes() for row in planes.reshape(-1, width)]
    if packed:
        rows = [imagecodecs.packbits_encode(row) for row in rows]
        rows = [len(row).to_bytes(2 * version) for row in rows] + rows
    sections = bytes(4) + len(blocks).to_bytes(4) + blocks + bytes(4 * version)
    return b"8BPS" + header + sections + int(packed).to_bytes(2) + b"".join(rows)


def jxl(pixels, **options):
    return bytes(imagecodecs.jpegxl_encode(pixels, effort=2, **options))


def jxl_with_fields(*fields):
    """Only a header. Each field is a value and its number of bits."""
    bits = "".join(f"{value:0{count}b}"[::-1] for value, count in fields)
    return b"\xff\x0a" + int(bits[::-1], 2).to_bytes(64, "little")


@pytest.mark.parametrize("usecontainer", [False, True])
@pytest.mark.parametrize("lossless", [False, True])
def test_jpeg_xl_is_read(tmp_path, usecontainer, lossless):
    options = {"lossless": True} if lossless else {"distance": 1.0}
    path = written(tmp_path, "a.jxl", jxl(PIXELS, usecontainer=usecontainer, **options))
    original = read_original(path)
    assert kind_of(path) == "picture"
    assert original[1:6] == (150, 100, 1, "JXL", lossless)
    assert gap(original.picture, CAT) <= (0 if lossless else 4)


@pytest.mark.parametrize(("dtype", "white"), [("u2", 1023), ("u2", 65535), ("f4", 1)])
def test_deep_jpeg_xl_in_linear_light_is_brought_to_srgb(tmp_path, dtype, white):
    light = ((PIXELS / 255) ** 2.2 * white).astype(dtype)
    options = {"bitspersample": 10} if white == 1023 else {}
    if "transfer" in inspect.signature(imagecodecs.jpegxl_encode).parameters:
        options["transfer"] = 8  # linear, which earlier versions took for granted
    original = read_original(written(tmp_path, "a.jxl", jxl(light, lossless=True, **options)))
    assert gap(original.picture, CAT) < 2.5
    assert original.is_deep


@pytest.mark.parametrize("mode", ["LA", "RGBA"])
def test_transparent_jpeg_xl_shows_white(tmp_path, mode):
    clear = np.asarray(Image.new(mode, (16, 8)))
    assert (read_picture(written(tmp_path, "a.jxl", jxl(clear, lossless=True))) == 255).all()


def test_a_repacked_jpeg_gives_the_pixels_and_metadata_of_its_original(tmp_path):
    exif = Image.Exif()
    exif.update({274: 6, 272: "Model 7"})
    jpeg = encoded(CAT, "JPEG", exif=exif, icc_profile=swapped_profile())
    repacked = read_original(written(tmp_path, "a.jxl", imagecodecs.jpegxl_encode_jpeg(jpeg)))
    original = read_original(written(tmp_path, "a.jpg", jpeg))
    assert gap(repacked.picture, original.picture) == 0
    assert repacked.metadata == original.metadata == (None, "Model 7", False, 6, None, None)


def test_every_frame_of_an_animated_jpeg_xl_is_kept(tmp_path):
    path = written(tmp_path, "a.jxl", jxl(np.stack(SHOTS), lossless=True))
    assert read_original(path).n_frames == 5
    assert [shot_of(one.picture) for one in key_frames(path)] == [0, 1, 2, 3, 4]


def test_primaries_that_a_file_spells_out_are_converted():
    red, green, blue = SRGB.primaries
    swapped = to_srgb(CAT, {"space": SRGB._replace(primaries=(blue, green, red))})
    assert gap(swapped, PIXELS[..., ::-1]) < 0.1
    warm = SRGB._replace(white=(0.3457, 0.3585), gamma=1.0)
    assert (
        to_srgb(Image.new("RGB", (1, 1), (55,) * 3), {"space": warm}).getpixel((0, 0)) == (128,) * 3
    )


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("version", [1, 2], ids=["psd", "psb"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_photoshop_files_are_read_at_every_depth(tmp_path, dtype, version, packed):
    pixels = {"u1": PIXELS, "u2": PIXELS.astype("u2") * 257, "f4": (PIXELS / 255) ** 2.2}[dtype]
    path = written(tmp_path, "a", psd(pixels.astype(dtype), version=version, packed=packed))
    original = read_original(path)
    assert kind_of(path) == "picture"
    assert gap(original.picture, CAT) < 2.5
    assert original[1:6] == (150, 100, 1, "PSD", True)


def test_a_psds_profile_and_metadata_are_read(tmp_path):
    exif = Image.Exif()
    exif[272] = "Model 7"
    resources = {1039: swapped_profile(), 1058: exif.tobytes()[6:]}
    original = read_original(written(tmp_path, "a.psd", psd(PIXELS, resources=resources)))
    assert gap(original.picture[..., ::-1], CAT) < 1
    assert original.metadata.camera == "Model 7"


def test_a_psd_without_a_flattened_copy_is_not_taken_for_a_blank_page(tmp_path):
    no_composite = (1).to_bytes(4) + b"\0" + bytes(8) + (1).to_bytes(4)
    path = written(
        tmp_path, "a.psd", psd(np.full_like(PIXELS, 255), resources={1057: no_composite})
    )
    with pytest.raises(UnreadableImageError, match="Maximize compatibility"):
        read_picture(path)


def test_a_jpeg_2000_files_profile_and_metadata_are_read(tmp_path):
    exif = Image.Exif()
    exif[272] = "Model 7"
    data = encoded(CAT, "JPEG2000")
    start = data.index(b"jp2h") - 4
    image_header = data[start + 8 : start + 30]
    header = box(b"jp2h", image_header + box(b"colr", b"\x02\0\0" + swapped_profile()))
    tags = box(b"uuid", b"JpgTiffExif->JP2" + exif.tobytes()[6:])
    stream = data[data.index(b"jp2c") - 4 :]
    original = read_original(written(tmp_path, "a.jp2", data[:start] + header + tags + stream))
    assert gap(original.picture[..., ::-1], CAT) < 1
    assert (original.metadata.camera, original.lossless) == ("Model 7", True)
    lossy = written(tmp_path, "b.jp2", encoded(CAT, "JPEG2000", irreversible=True))
    assert not read_original(lossy).lossless


@pytest.mark.parametrize("bitmap_format", ["png", "bmp"])
def test_an_icons_largest_size_is_its_one_picture(tmp_path, bitmap_format):
    square = CAT.resize((64, 64)).convert("RGBA")
    content = encoded(
        square, "ICO", sizes=[(16, 16), (64, 64), (32, 32)], bitmap_format=bitmap_format
    )
    original = read_original(written(tmp_path, "a.ico", content))
    assert gap(original.picture, square.convert("RGB")) == 0
    assert original[1:5] == (64, 64, 1, "ICO")


@pytest.mark.parametrize("white", [100, 255, 1023, 65535])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_netpbm_is_scaled_by_its_stated_white(tmp_path, mode, white):
    image = CAT.convert(mode)
    samples = np.rint(np.asarray(image) / 255 * white).astype(">u2" if white > 255 else "u1")
    header = f"{'P5' if mode == 'L' else 'P6'}\n# a comment\n150 100\n{white}\n"
    path = written(tmp_path, "a.pnm", header.encode() + samples.tobytes())
    assert gap(read_picture(path), image.convert("RGB")) < 1


NEW_FORMATS = {
    "a.jxl": lambda: jxl(PIXELS),
    "a.psd": lambda: psd(PIXELS),
    "packed.psd": lambda: psd(PIXELS, packed=True),
    "deep.ppm": lambda: b"P6 150 100 65535\n" + PIXELS.astype(">u2").tobytes(),
    "a.ppm": lambda: encoded(CAT, "PPM"),
    "a.ico": lambda: encoded(CAT, "ICO"),
    "a.jp2": lambda: encoded(CAT, "JPEG2000"),
    "a.tga": lambda: encoded(CAT, "TGA"),
    "a.pcx": lambda: encoded(CAT, "PCX"),
}


@pytest.mark.parametrize("name", NEW_FORMATS)
def test_a_file_cut_short_is_refused(tmp_path, name):
    content = NEW_FORMATS[name]()
    with pytest.raises(UnreadableImageError, match=r"damaged|truncated"):
        read_picture(written(tmp_path, name, content[: len(content) * 9 // 10]))


@pytest.mark.parametrize("name", NEW_FORMATS)
def test_the_size_limit_and_the_memory_budget_hold(tmp_path, monkeypatch, name):
    path = written(tmp_path, name, NEW_FORMATS[name]())
    claims = []
    claim = memory.claim
    monkeypatch.setattr(memory, "claim", lambda n_bytes: claims.append(n_bytes) or claim(n_bytes))
    original = read_original(path)
    assert max(claims) >= 4 * original.width * original.height
    monkeypatch.setattr("kinhash.media.limits.MAX_PIXELS", 1000)
    with pytest.raises(UnreadableImageError, match="past the limit"):
        read_picture(path)
    assert len(claims) == 1


def test_a_huge_jpeg_xl_is_refused_from_its_header(tmp_path):
    # Not in eighths; a height of 18 bits; as wide as it is high; all else by default.
    header = jxl_with_fields((0, 1), (2, 2), (59_999, 18), (1, 3), (1, 1))
    with pytest.raises(UnreadableImageError, match="60,000 × 60,000 pixels is past the limit"):
        read_picture(written(tmp_path, "a.jxl", header))


def with_codes(image, suffix, primaries, transfer):
    if suffix == "png":
        data = encoded(image, "PNG")
        chunk = b"cICP" + bytes([primaries, transfer, 0, 1])
        return data[:33] + (4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) + data[33:]
    data = bytearray(encoded(image, "AVIF", quality=95, speed=10))
    start = data.index(b"colrnclx") + 8
    data[start : start + 4] = struct.pack(">HH", primaries, transfer)
    return data


@pytest.mark.parametrize("suffix", ["avif", "png"])
@pytest.mark.parametrize(("transfer", "level"), [(16, 97), (18, 96)])
def test_hdr_is_tone_mapped_as_in_a_heic(tmp_path, suffix, transfer, level):
    grey = Image.new("RGB", (64, 64), (level,) * 3)
    path = written(tmp_path, f"a.{suffix}", with_codes(grey, suffix, 9, transfer))
    assert was_misread(path)
    white = Image.new("RGB", (64, 64), (191,) * 3)
    assert read_picture(written(tmp_path, "b", with_codes(white, suffix, 9, transfer))).min() > 225
    heic = tmp_path / "a.heic"
    grey.save(heic, color_primaries=9, transfer_characteristics=transfer)
    assert gap(read_picture(path), read_picture(heic)) < 3


@pytest.mark.parametrize("suffix", ["avif", "png"])
def test_ordinary_colour_codes_change_nothing(tmp_path, suffix):
    path = written(tmp_path, f"a.{suffix}", with_codes(CAT, suffix, 1, 13))
    assert gap(read_picture(path), Image.open(path)) == 0
    assert not was_misread(path)


def test_an_avifs_crop_is_applied_before_its_turn(tmp_path):
    exif = Image.Exif()
    exif[274] = 3
    # The box of an ICC profile has room for a crop, and is as long.
    data = encoded(CAT, "AVIF", quality=95, speed=10, icc_profile=bytes(28), exif=exif)
    crop = struct.pack(">8i", 60, 1, 40, 1, -45, 1, 30, 1)  # the bottom left corner
    data = bytearray(data.replace(b"colrprof" + bytes(28), b"clap" + crop))
    associations = data.index(b"ipma") + 15
    for offset in range(associations, associations + data[associations - 1]):
        data[offset] |= 0x80  # a crop must be marked as essential
    path = written(tmp_path, "a.avif", data)
    original = read_original(path)
    assert gap(original.picture, CAT.crop((0, 60, 60, 100)).rotate(180)) < 4
    assert (original.width, original.height, was_misread(path)) == (60, 40, True)
