"""What a file's own tables say, where the decoders do not tell: its parts, and if all are there.

A small copy inside a file stands in for the picture only if the file is whole. Otherwise a
broken download would pass for a good copy.
"""

import struct
from collections import deque
from collections.abc import Iterator
from typing import Any, BinaryIO

from PIL import ExifTags
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from kinhash.media.kinds import TIFF
from kinhash.media.opening import read_at, size_of

Tag = ExifTags.Base
Directory = dict[int, tuple[int, ...]]

_MOST_PARTS = 32  # enough for any camera, and an end to loops
_PIECES = ((Tag.StripOffsets, Tag.StripByteCounts), (Tag.TileOffsets, Tag.TileByteCounts))
_TAGS = (
    *(Tag.PhotometricInterpretation, Tag.Compression, Tag.NewSubfileType, Tag.SubIFDs),
    *(*_PIECES[0], *_PIECES[1]),
)
_SENSOR_DATA = {32803, 34892}  # a colour filter array; linear raw
_CAMERA_COMPRESSIONS = {32767, 32769, 32770, 32772, 34713, 65000, 65535}


def holds_sensor_data(file: BinaryIO) -> bool:
    """Whether a TIFF is a camera's RAW, of which Pillow would show a thumbnail at best."""
    return any(
        _SENSOR_DATA.intersection(tags[Tag.PhotometricInterpretation])
        or _CAMERA_COMPRESSIONS.intersection(tags[Tag.Compression])
        # A thumbnail first and the picture beneath it, which damage may have put out of reach.
        or (number == 0 and tags[Tag.NewSubfileType] == (1,) and tags[Tag.SubIFDs])
        for number, tags in enumerate(_tiff_directories(file))
    )


def is_cut_short(file: BinaryIO) -> bool:
    """Whether a TIFF, an ISO media file (HEIF, CR3) or a RAF claims bytes that it lacks."""
    head, size = read_at(file, 0, 108), size_of(file)
    if head[4:8] == b"ftyp":
        return _end_of_media_data(file) > size
    if head.startswith(b"FUJIFILM"):
        return int.from_bytes(head[100:104]) + int.from_bytes(head[104:108]) > size
    return any(
        start + length > size
        for tags in _tiff_directories(file)
        for starts, lengths in _PIECES
        for start, length in zip(tags[starts], tags[lengths], strict=False)
    )


def is_lossless_webp(file: BinaryIO) -> bool:
    offset = 12
    for _ in range(_MOST_PARTS):
        header = read_at(file, offset, 8)
        if header[:4] in (b"VP8L", b"VP8 ", b""):
            return header[:4] == b"VP8L"
        length = int.from_bytes(header[4:], "little")
        offset += 8 + (16 if header[:4] == b"ANMF" else length + length % 2)  # step into a frame
    return False


def _end_of_media_data(file: BinaryIO) -> int:
    offset = end = 0
    for _ in range(_MOST_PARTS):
        if offset + 16 > size_of(file):
            break
        length, name, long_length = struct.unpack(">I4sQ", read_at(file, offset, 16))
        offset += long_length if length == 1 else length
        if name == b"mdat":  # phones append data of their own, which is no box
            end = offset
    return end


def _tiff_directories(file: BinaryIO) -> Iterator[Directory]:
    head = read_at(file, 0, 16)
    if len(head) < 16 or not TIFF.match(head):
        return
    directory = ImageFileDirectory_v2(head if head[2:3] == b"+" else head[:8])
    offsets = deque([directory.next])
    for _ in range(_MOST_PARTS):
        if not offsets:
            return
        if 0 < (offset := offsets.popleft()) < size_of(file):
            file.seek(offset)
            directory.next = 0  # a damaged directory leaves it unset
            directory.load(file)
            tags: Directory = {tag: _integers(directory.get(tag)) for tag in _TAGS}
            offsets.extend([*tags[Tag.SubIFDs], directory.next])
            yield tags


def _integers(value: Any) -> tuple[int, ...]:
    values = value if isinstance(value, tuple) else (value,)
    return tuple(one for one in values if isinstance(one, int))
