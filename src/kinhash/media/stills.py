"""Reading the formats that Pillow decodes, each by its cheapest route."""

from contextlib import suppress
from typing import Any, BinaryIO

from PIL import ExifTags, Image, ImageFile
from PIL.TiffImagePlugin import TiffImageFile

from kinhash.media.appearance import as_seen, upright_size
from kinhash.media.limits import memory
from kinhash.media.opening import Refusal
from kinhash.media.original import Original
from kinhash.media.pillow_setup import open_image
from kinhash.media.structure import is_cut_short, is_lossless_webp

# Pillow's own four, and the copies that a library holds meanwhile.
_BYTES_A_PIXEL = {"WEBP": 16, "AVIF": 12, "HEIF": 12, "TIFF": 8}


def read_still(file: BinaryIO, side: int, orientation: int | None = None) -> Original:
    """`orientation` overrides the file's own."""
    with open_image(file) as image:
        size, format = image.size, "JPEG" if image.format == "MPO" else str(image.format)
        lossless = _is_lossless(image, file)
        # A progressive JPEG keeps every coefficient, whatever the size asked for.
        n_bytes = 6 * image.width * image.height if image.info.get("progressive") else 0
        info = dict(image.info)
        _choose_smaller_copy(image, file, side)
        n_bytes += _BYTES_A_PIXEL.get(format, 4) * image.width * image.height
        with memory.claim(n_bytes):
            image.load()
            orientation = orientation or orientation_of(image)
            picture = as_seen(image, side, orientation, info)
            n_frames = _count_frames(image)
            image.close()  # before the next thread takes the memory
    return Original(picture, *upright_size(size, orientation), n_frames, format, lossless)


def orientation_of(image: Image.Image) -> int:
    """The turn that a loaded image still needs. TIFF and HEIF have been turned by then."""
    with suppress(Exception):  # damaged metadata does not spoil the pixels
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def enough_for(side: int) -> int:
    """The shortest side at which a copy inside a file will do: an iPhone's has 240 pixels."""
    return side - side // 16


def _choose_smaller_copy(image: ImageFile.ImageFile, file: BinaryIO, side: int) -> None:
    if image.format == "HEIF":
        if is_cut_short(file):
            raise Refusal("the file is truncated")
        image.draft(None, (enough_for(side),) * 2)
    elif isinstance(image, TiffImageFile):
        if image.is_animated and not is_cut_short(file):
            image.seek(_smallest_level(image, enough_for(side)))
    else:
        image.draft(None, (side, side))  # JPEG can skip the detail while decoding


def _smallest_level(image: TiffImageFile, side: int) -> int:
    """The last page of a pyramid that is still large enough."""
    (width, height), level = image.size, 0
    turn = image.tag_v2.get(ExifTags.Base.Orientation, 1)
    with suppress(Exception):  # past the last page, or a damaged one
        while True:
            image.seek(level + 1)
            is_same_shape = abs(image.width * height - image.height * width) <= width + height
            is_same_turn = image.tag_v2.get(ExifTags.Base.Orientation, 1) == turn
            if (
                not (_is_reduced(image) and is_same_shape and is_same_turn)
                or min(image.size) < side
            ):
                break
            level += 1
    return level


def _is_reduced(image: TiffImageFile) -> bool:
    return bool(image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1)


def _count_frames(image: Any) -> int:
    try:
        if image.format == "MPO":  # cameras add previews and gain maps in the same way
            kinds = [entry["Attribute"]["MPType"] for entry in image.mpinfo[0xB002][1:]]
            return 1 + sum(kind.startswith("Multi-Frame") for kind in kinds)
        n_frames: int = getattr(image, "n_frames", 1)
        if isinstance(image, TiffImageFile):
            for page in range(1, n_frames):
                image.seek(page)
                n_frames -= _is_reduced(image)
    except Exception:
        return 2  # something follows the first frame, though it is damaged
    return n_frames


def _is_lossless(image: ImageFile.ImageFile, file: BinaryIO) -> bool:
    if image.format == "TIFF":
        return image.info.get("compression") not in ("jpeg", "tiff_jpeg", "webp")
    return is_lossless_webp(file) if image.format == "WEBP" else image.format in ("PNG", "BMP")
