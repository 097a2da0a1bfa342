"""Making Pillow read HEIF, obey our pixel limit, and keep off the standard error stream."""

import ctypes
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, BinaryIO

import pillow_heif
from PIL import Image, ImageFile, _imaging

from kinhash.media.limits import check_size

# Content decides among these. Pillow's other plug-ins are rarely photos, and one runs a program.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")

_is_ours = ContextVar("is_ours", default=False)
_pillows_check = Image._decompression_bomb_check


@contextmanager
def open_image(file: BinaryIO) -> Iterator[ImageFile.ImageFile]:
    """Read the header. The pixels are freed at the end, even if a traceback holds the image."""
    token = _is_ours.set(True)
    try:
        image = Image.open(file, formats=_FORMATS)
        try:
            yield image
        finally:
            image.close()
    finally:
        _is_ours.reset(token)


def _check(size: tuple[int, int], *args: Any, **kwargs: Any) -> None:
    if _is_ours.get():
        check_size(*size)
    else:
        _pillows_check(size, *args, **kwargs)


pillow_heif.register_heif_opener()

# Raising MAX_IMAGE_PIXELS, however briefly, would drop the guard of the host program's threads.
Image._decompression_bomb_check = _check

# Damage reaches the caller as an error. Python cannot mute these for one thread alone.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg|Png)ImagePlugin")
logging.getLogger("PIL").addHandler(logging.NullHandler())
with suppress(OSError, AttributeError):  # some builds hide libtiff's symbols
    ctypes.CDLL(_imaging.__file__).TIFFSetErrorHandler(None)
