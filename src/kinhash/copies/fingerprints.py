"""What is kept of each picture for finding its copies.

The layout is a stored format: 32 × 32 bytes of luma, row by row, squashed to a square, and then
the mean red, green and blue, and a byte for the shape, 128 + 16 log2(width / height).
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from kinhash.media import Picture

SIDE = 32
FINGERPRINT_BYTES = SIDE * SIDE + 4
_COLOUR_SAMPLES = 16  # along each side
_MOST_GAP = 0.12  # of the contrast
_MOST_COLOUR_GAP = 10  # levels


def fingerprint(picture: "Picture") -> NDArray[np.uint8]:
    """Return `FINGERPRINT_BYTES` bytes for an RGB picture of any size."""
    from PIL import Image

    height, width = picture.shape[:2]
    luma = Image.fromarray(picture).convert("L").resize((SIDE, SIDE), Image.Resampling.BOX)
    samples = picture[:: -(-height // _COLOUR_SAMPLES), :: -(-width // _COLOUR_SAMPLES)]
    summary = np.append(samples.mean(axis=(0, 1)), 128 + 16 * np.log2(width / height))
    return np.append(np.asarray(luma), np.rint(summary).clip(0, 255)).astype(np.uint8)


def thumbnails(fingerprints: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The luma of (n, FINGERPRINT_BYTES) fingerprints, as (n, SIDE, SIDE)."""
    return np.array(fingerprints[:, : SIDE * SIDE], np.float32).reshape(-1, SIDE, SIDE)


def aspects(fingerprints: NDArray[np.uint8]) -> NDArray[np.float64]:
    """The pictures' widths over their heights, to within 2%: (n,)."""
    return np.asarray(2 ** ((fingerprints[:, -1] - 128.0) / 16))


def are_resizings(one: NDArray[np.uint8], others: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Which fingerprints differ from `one` by no more than resizing and recompressing do."""
    # At full size, fine texture differs with where each resizing put its pixels' edges.
    planes = thumbnails(np.vstack([one, others]))
    own, theirs = np.split(planes.reshape(-1, SIDE // 4, 4, SIDE // 4, 4).mean(axis=(2, 4)), [1])
    gaps = np.square(theirs - own).mean(axis=(1, 2))
    colour_gaps = np.abs(others[:, -4:].astype(np.int16) - one[-4:]).max(axis=1)
    return np.asarray((gaps < _MOST_GAP**2 * own.var()) & (colour_gaps <= _MOST_COLOUR_GAP))
