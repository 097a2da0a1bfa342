"""A decoded picture, with the facts that tell a better copy from a worse."""

from typing import NamedTuple

from kinhash.media.appearance import Picture


class Original(NamedTuple):
    picture: Picture
    width: int  # upright, at full size
    height: int
    n_frames: int  # frames or pages, of which `picture` shows one; previews do not count
    format: str  # JPEG, PNG, WEBP, AVIF, HEIF, TIFF, GIF, BMP or RAW
    lossless: bool  # False for GIF, which keeps 256 colours, and always for AVIF and HEIF
