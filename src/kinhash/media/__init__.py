"""Files to pictures: walking folders and decoding."""

from kinhash.media.decoding import ImageSource, Picture, read_picture
from kinhash.media.walking import Listing, Skipped, Stamp, walk

__all__ = ["ImageSource", "Listing", "Picture", "Skipped", "Stamp", "read_picture", "walk"]
