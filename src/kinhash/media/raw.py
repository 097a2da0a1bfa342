"""Reading camera RAW with rawpy: the camera's own preview where it will do, else the sensor."""

import io
import subprocess
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

from PIL import Image

from kinhash.media.appearance import Picture, as_seen, upright_size
from kinhash.media.limits import check_size, memory
from kinhash.media.opening import Refusal, size_of
from kinhash.media.original import Original
from kinhash.media.stills import enough_for, read_still
from kinhash.media.structure import is_cut_short

if TYPE_CHECKING:
    from rawpy import RawPy

_ORIENTATION_OF_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)  # LibRaw's numbers to EXIF's
_DEVELOP = """
import sys, rawpy
from PIL import Image
with rawpy.imread(sys.stdin.buffer) as raw:
    pixels = raw.postprocess(half_size=sys.argv[1] == "True", use_camera_wb=True)
Image.fromarray(pixels.squeeze()).save(sys.stdout.buffer, "BMP")
"""


def read_raw(file: BinaryIO, side: int) -> Original:
    try:
        import rawpy
    except ImportError as error:
        raise Refusal("camera RAW needs rawpy: install kinhash's extra `raw`") from error
    is_whole = not is_cut_short(file)
    file.seek(0)
    try:
        with memory.claim(size_of(file)), rawpy.imread(file) as raw:
            size = raw.sizes.width, raw.sizes.height
            orientation = _ORIENTATION_OF_FLIP[raw.sizes.flip & 7]
            check_size(*size)
            preview = _preview(raw) if is_whole else None
    except rawpy.LibRawError as error:
        raise Refusal("not a camera RAW that LibRaw knows, or damaged") from error
    picture = None if preview is None else _upright(preview, size, orientation, side)
    if picture is None:
        picture = _develop(file, size, side)
    return Original(picture, *upright_size(size, orientation), 1, "RAW", True)


def _preview(raw: "RawPy") -> bytes | Picture | None:
    with suppress(Exception):  # there is none, or it is of an unknown kind
        return raw.extract_thumb().data
    return None


def _upright(
    preview: bytes | Picture, size: tuple[int, int], orientation: int, side: int
) -> Picture | None:
    """None if the preview is too small, or damaged."""
    try:
        if isinstance(preview, bytes):
            preview = read_still(io.BytesIO(preview), side, orientation=1).picture
        image = Image.fromarray(preview.squeeze())
    except MemoryError:
        raise
    except Exception:
        return None
    if min(image.size) < min(enough_for(side), *size):
        return None
    is_turned_already = (image.width - image.height) * (size[0] - size[1]) < 0
    return as_seen(image, side, 1 if is_turned_already else orientation)


def _develop(file: BinaryIO, size: tuple[int, int], side: int) -> Picture:
    """In a process of its own, since LibRaw prints what it thinks of damaged data."""
    command = [sys.executable, "-P", "-c", _DEVELOP, str(min(size) >= 2 * side)]
    with memory.claim(2 * size_of(file) + 8 * size[0] * size[1]):
        file.seek(0)
        done = subprocess.run(command, input=file.read(), capture_output=True)
    # LibRaw complains of corrupt data, but carries on.
    if done.returncode or b"data corrupted" in done.stderr:
        raise Refusal("the sensor data is truncated, damaged or of a kind that LibRaw lacks")
    return read_still(io.BytesIO(done.stdout), side).picture
