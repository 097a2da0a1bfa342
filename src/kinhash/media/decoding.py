"""Decoding a picture as a person sees it: upright, in sRGB, and no larger than needed."""

import io
import os
from contextlib import suppress
from functools import lru_cache
from stat import S_ISREG

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from kinhash._files import StrPath
from kinhash.errors import UnreadableImageError
from kinhash.media.walking import reason_of

Picture = NDArray[np.uint8]  # (height, width, 3)
ImageSource = StrPath | Image.Image | NDArray[np.uint8]

WORKING_SIDE = 256
# Content decides among these. Pillow's other plug-ins are rarely photos, and one runs a program.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
_TURN_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()


def read_picture(source: ImageSource, side: int = WORKING_SIDE) -> Picture:
    """Return a file, PIL image or uint8 array as RGB, its shorter side under twice `side`.

    A picture shrinks by a whole factor, never below `side`. Of an animation, the first frame is
    read. Raises `UnreadableImageError` for a file that cannot be decoded.
    """
    if isinstance(source, np.ndarray):
        return _from_array(source, side)
    if isinstance(source, Image.Image):
        return _as_seen(source, side)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(
            f"An image is a path, a PIL image or an array, not {type(source).__name__}."
        )
    try:
        status = os.stat(source)
        if not S_ISREG(status.st_mode):
            raise ValueError("it is not a file")
        if not status.st_size:
            raise ValueError("the file is empty")
        with Image.open(source, formats=_FORMATS) as image:
            image.draft(None, (side, side))  # JPEG can skip the detail while decoding
            return _as_seen(image, side)
    except Exception as error:  # decoders raise all kinds on damaged data
        raise UnreadableImageError(os.fspath(source), _why_unreadable(error)) from error


def _why_unreadable(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "not a picture in a known format, or damaged"
    if isinstance(error, OSError) and error.errno:
        return reason_of(error)
    return " ".join(str(error).split()).rstrip(".") or type(error).__name__


def _from_array(array: NDArray[np.uint8], side: int) -> Picture:
    if array.dtype != np.uint8:
        raise TypeError(f"An image array must be uint8, not {array.dtype}.")
    if array.ndim not in (2, 3) or array.shape[2:] not in ((), (1,), (3,), (4,)) or not array.size:
        raise ValueError(f"An image array must be (height, width, 3), not {array.shape}.")
    if array.shape[2:] == (3,) and min(array.shape[:2]) < 2 * side:
        return array
    return _as_seen(Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array), side)


def _as_seen(image: Image.Image, side: int) -> Picture:
    image.load()
    turn, profile = None, image.info.get("icc_profile")
    with suppress(Exception):  # damaged metadata does not spoil the pixels
        turn = _TURN_UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    elif image.has_transparency_data and image.mode != "RGBA":
        image = image.convert("RGBA")
    elif image.mode not in ("RGB", "RGBA", "L", "CMYK"):
        image = image.convert("RGB")
    if (factor := min(image.size) // side) > 1:
        image = image.reduce(factor)
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    if isinstance(profile, bytes) and (to_srgb := _transform_to_srgb(profile, image.mode)):
        image = to_srgb.apply(image)
    if turn is not None:
        image = image.transpose(turn)
    return np.asarray(image.convert("RGB"))


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow's own conversion would clip to white."""
    values = np.asarray(image)
    if values.itemsize == 2:
        return Image.fromarray((values >> 8).astype(np.uint8))
    # 32-bit integers and floats have no agreed white, so viewers stretch them.
    values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    return Image.fromarray(((values - low) * (255 / (high - low or 1))).astype(np.uint8))


@lru_cache(maxsize=16)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself, and for a profile that is damaged or belongs to another mode."""
    with suppress(OSError, ImageCms.PyCMSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if not ImageCms.getProfileDescription(source).startswith("sRGB IEC61966"):
            # The transform's one-pixel cache is not safe across threads.
            srgb, flags = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE
            return ImageCms.buildTransform(source, srgb, mode, "RGB", flags=flags)
    return None
