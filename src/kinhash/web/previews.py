"""JPEGs of any picture or moment, which every browser can show, made once for each content."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from PIL import Image

from kinhash import media
from kinhash.web.cache import DiskCache
from kinhash.web.threads import in_threads

Size = Literal["thumbnail", "large"]

# The shorter side to decode at, then the longest side to keep.
_SIDES = {"thumbnail": (300, 448), "large": (1400, 2560)}
_QUALITY = 85
# By a file's first bytes, never its name. None of these can hold a script.
_BROWSER_TYPES = {
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG\r\n",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF.{4}WEBP",
    "image/avif": rb".{4}ftypavi[fs]",
    "video/mp4": rb".{4}(?:ftyp(?!he[iv]|m[is]f1|crx )|moov|mdat|wide)",
    "video/webm": rb"\x1a\x45\xdf\xa3",
    "video/ogg": rb"OggS\0",
}


async def preview(
    cache: DiskCache, digest: bytes, time: float | None, size: Size, find: Callable[[], Path]
) -> bytes:
    """`find` gives the file, and is called only if it must be decoded."""
    name = f"{digest.hex()}-{time}-{_SIDES[size][1]}"

    def make() -> bytes:
        if (content := cache.get(name)) is None:  # an earlier request may have made it meanwhile
            cache.put(name, content := _rendered(find(), time, size))
        return content

    return cache.get(name) or await in_threads("previews", make)


def browser_type(file: Path) -> str | None:
    """The media type, if it is one that browsers may be able to show."""
    with file.open("rb") as opened:
        head = opened.read(16)
    matching = (name for name, start in _BROWSER_TYPES.items() if re.match(start, head, re.DOTALL))
    return next(matching, None)


def _rendered(file: Path, time: float | None, size: Size) -> bytes:
    shorter, longest = _SIDES[size]
    image = Image.fromarray(
        media.read_picture(file, shorter) if time is None else media.frame_at(file, time, shorter)
    )
    image.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    image.save(content := io.BytesIO(), "JPEG", quality=_QUALITY)
    return content.getvalue()
