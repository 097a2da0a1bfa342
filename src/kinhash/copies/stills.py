"""Comparing two still pictures, each step at no more resolution than it needs."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from PIL import Image

from kinhash.copies.alignment import Warps
from kinhash.copies.cutting import with_crop_settled
from kinhash.copies.generations import Generation, generations
from kinhash.copies.model import advantages, chance_of_copy, evidence_of_original
from kinhash.copies.provenance import are_other_shots, evidence_of_metadata
from kinhash.copies.resaving import have_same_tones, largest_change, on_one_grid, turned_back
from kinhash.copies.residuals import DRAWN, Residuals, measure
from kinhash.copies.verdicts import Relation, Verdict, weigh
from kinhash.media import Metadata, Original, read_metadata, read_original, read_picture
from kinhash.media.appearance import WORKING_SIDE
from kinhash.media.formats.pillow_setup import open_image
from kinhash.media.opening import opened, size_of

READING_SIDE = 1024  # pixels, at which the print of a page can be told apart
_MOST_PIXELS = 2**26  # that are decoded whole. A larger picture cannot be promised to be resaved.
_LEAST_SCALE_OF_PRINT = 0.45  # shrunk further, one digit may look like another
_MOST_ERROR = 0.35  # in steps. Two roundings of one picture lie nearer than this.
_EXACT = 0.01  # in steps: an error that is only rounding
_MISPRINT = 10  # levels beyond the noise: on a page, this is another character
_LEAST_ATTACHMENT = 2**15  # bytes: a gain map, a depth map or a motion photo's video
# Log-odds for the original. They are set, not fitted: no edit makes these.
_FOR_RAW = 20.0
_FOR_TRANSPARENCY = 6.0
_FOR_DEPTH = 2.0
_FOR_LOSSY_TWIN = 2.0
_FOR_ATTACHMENT = 2.0
_FOR_CAMERA_FORMAT = 0.8
_WEB_FORMATS = ("WEBP", "AVIF", "GIF")  # no camera or scanner writes these
_PILLOW_READS_ALPHA = ("PNG", "WEBP", "GIF", "BMP")

Draw = Callable[[int], Image.Image]  # gives a picture with its shorter side under twice the number


class Still:
    """A picture file, of which the headers and the working size are read once, on demand."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def metadata(self) -> Metadata:
        return read_metadata(self.path)

    @cached_property
    def original(self) -> Original:
        return read_original(self.path)

    @property
    def size(self) -> tuple[int, int]:
        return self.original.width, self.original.height

    @property
    def n_bytes(self) -> int:
        with opened(self.path) as file:
            return size_of(file)

    @cached_property
    def is_transparent(self) -> bool:
        """Many files have a channel for transparency and do not use it."""
        if not self.original.has_alpha:
            return False
        if self.original.format not in _PILLOW_READS_ALPHA:
            return True
        with opened(self.path) as file, open_image(file, _PILLOW_READS_ALPHA) as image:
            return image.convert("RGBA").getchannel("A").getextrema() != (255, 255)

    def draw(self, side: int) -> Image.Image:
        """The picture, with its shorter side under twice `side`."""
        if side == WORKING_SIDE or min(self.size) < 2 * WORKING_SIDE:
            return Image.fromarray(self.original.picture)
        return Image.fromarray(read_picture(self.path, side))

    def draw_large(self) -> Image.Image:
        """The picture at full size, or as near to that as is safe for memory."""
        width, height = self.size
        factor = int((width * height / _MOST_PIXELS) ** 0.5) + 1
        return self.draw(max(min(self.size) // factor, WORKING_SIDE + 1))


def compare_stills(first: Still, second: Still, warp: Warps, are_twins: bool) -> Verdict | None:
    """Say how two pictures relate, or return None if they are not copies.

    Parameters
    ----------
    warp : (3, 3), roughly right, from the first to the second
    are_twins : whether their fingerprints are equal, as those of identical pictures are
    """
    if are_twins and _are_identical(first, second):
        return _verdict(first, second, "identical", {}, **_evidence_of_encoding(first, second))
    if are_other_shots(first.metadata, second.metadata):
        return None
    residuals = look(first.draw, second.draw, warp)
    if residuals:
        residuals = with_crop_settled(
            first.draw(WORKING_SIDE), second.draw(WORKING_SIDE), residuals
        )
    if residuals is None:
        return None

    ours = first.draw_large()
    theirs = second.draw_large()
    histories = generations(ours, theirs, residuals.warp)
    change = None
    if (ours.size, theirs.size) == (first.size, second.size):
        change = _whole_change(ours, theirs, residuals, histories)
    if change is not None and change > _MISPRINT and residuals.drawn >= DRAWN:
        return None  # print that was too small for `look` says something else
    pixels = evidence_of_original(advantages(residuals, *histories))
    if change != 0:
        return _verdict(first, second, "edited", pixels)
    facts = {}
    is_exact = all(one.coarseness and one.error < _EXACT for one in histories)
    if is_exact and first.original.lossless != second.original.lossless:  # as after a turn
        facts = _evidence_of_encoding(first, second)
    return _verdict(first, second, "resaved", pixels, **facts)


def look(first: Draw, second: Draw, warp: Warps) -> Residuals | None:
    """Measure two pictures, and return the residuals if they are copies."""
    ours = first(WORKING_SIDE)
    theirs = second(WORKING_SIDE)
    residuals = measure(ours, theirs, warp)
    if residuals is None or chance_of_copy(residuals) < 0.5:
        return None
    if residuals.drawn < DRAWN:
        return residuals

    larger = first(READING_SIDE), second(READING_SIDE)
    if (larger[0].size, larger[1].size) == (ours.size, theirs.size):
        return residuals
    closer = measure(*larger, residuals.warp)
    if closer is None:
        return None
    # Grain makes a scan look like a photograph from close by.
    closer = closer._replace(drawn=residuals.drawn)
    return closer if chance_of_copy(closer) >= 0.5 else None


def _are_identical(first: Still, second: Still) -> bool:
    if first.size != second.size or (first.original.picture != second.original.picture).any():
        return False
    ours = first.draw_large()
    return ours.size == first.size and ours.tobytes() == second.draw_large().tobytes()


def _evidence_of_encoding(first: Still, second: Still) -> dict[str, float]:
    """Log-odds for the first of two files that have the same pixels."""
    if first.original.lossless != second.original.lossless:
        # Nothing lossy is saved from other pixels and comes out the same.
        return {"saved_first": _FOR_LOSSY_TWIN if second.original.lossless else -_FOR_LOSSY_TWIN}
    surplus = first.n_bytes - second.n_bytes
    if first.original.lossless or abs(surplus) < _LEAST_ATTACHMENT:
        return {}
    return {"attached": _FOR_ATTACHMENT if surplus > 0 else -_FOR_ATTACHMENT}


def _whole_change(
    first: Image.Image,
    second: Image.Image,
    residuals: Residuals,
    histories: tuple[Generation, Generation],
) -> float | None:
    """The `largest_change` between two pictures. None if finding none would prove no resave."""
    turned = turned_back(first, second, residuals.warp)
    if turned is None:
        return None
    shrinkage = min(first.width, turned.width) / max(first.width, turned.width)
    if residuals.drawn >= DRAWN and shrinkage < _LEAST_SCALE_OF_PRINT:
        return None
    # More noise than JPEG adds is a filter's, or the sensor's in another shot.
    if shrinkage == 1 and min(history.error for history in histories) > _MOST_ERROR:
        return None
    frames = on_one_grid(first, turned)
    return largest_change(*frames) if have_same_tones(*frames) else None


def _verdict(
    first: Still, second: Still, relation: Relation, pixels: dict[str, float], **facts: float
) -> Verdict:
    ours = first.original
    theirs = second.original
    if "RAW" in (ours.format, theirs.format) or (ours.is_deep and theirs.is_deep):
        relation = "edited"  # 8 bits were compared, and these hold more
    facts["metadata"] = evidence_of_metadata(first.metadata, second.metadata)
    their_merits = _merits(second)
    for name, merit in _merits(first).items():
        facts[name] = merit - their_merits[name]
    return weigh(relation, pixels, facts)


def _merits(still: Still) -> dict[str, float]:
    """Log-odds for a file, from what it holds beside the pixels that were compared."""
    original = still.original
    return {
        "raw": _FOR_RAW if original.format == "RAW" else 0,
        "deep": _FOR_DEPTH if original.is_deep else 0,
        "transparent": _FOR_TRANSPARENCY if still.is_transparent else 0,
        "format": 0 if original.format in _WEB_FORMATS else _FOR_CAMERA_FORMAT,
    }
