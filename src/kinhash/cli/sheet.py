"""Drawing queries beside their results."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont, ImageOps, PngImagePlugin

from kinhash import media
from kinhash._util.files import durable_write
from kinhash._util.outputs import check_output
from kinhash._util.text import printable
from kinhash._util.threads import parallel_map
from kinhash.cli.searching import place_of
from kinhash.collection import Collection, Match
from kinhash.errors import UnreadableImageError

MOST_TILES = 500
_RESULTS_A_ROW = 5
_TILE = 192  # pixels
_CAPTION = 40
_GAP = 12
_WIDTH = _TILE + _GAP
_HEIGHT = _TILE + _CAPTION + _GAP

_PAPER = "#ffffff"
_EMPTY = "#f1f2f4"
_INK = "#1c1e21"
_FAINT = "#6a707a"
_ACCENT = "#2563eb"
_BOX = "#ffd400"

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_SIGNATURE = "kinhash search sheet"


class _Tile(NamedTuple):
    row: int
    column: int  # 0 is the query's
    title: str
    name: str
    file: Path | None  # words have none
    time: float | None = None
    page: int | None = None
    box: Sequence[float] | None = None


def check_sheet(
    path: Path, n_queries: int, k: int, inputs: Iterable[Path] = (), force: bool = False
) -> None:
    """Refuse before searching."""
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"--sheet must end in .png or .jpg, and {path} does not.")
    if n_queries * (k + 1) > MOST_TILES:
        raise ValueError(f"--sheet draws at most {MOST_TILES:,} pictures; lower -k.")
    check_output(path, kind="an earlier sheet", is_earlier=_is_sheet, inputs=inputs, force=force)


def write_sheet(
    path: Path,
    collection: Collection,
    found: Sequence[tuple[Path | str, Sequence[Match]]],
    box: Sequence[float] | None = None,
) -> None:
    """Each query, a file or words, takes the first column, and its results the rows beside it.

    `box` is the part of each query that was looked for.
    """
    tiles = _lay_out(collection, found, box)
    n_columns = max(max(tile.column for tile in tiles), 1) + 1
    n_rows = max(tile.row for tile in tiles) + 1
    sheet = Image.new("RGB", (n_columns * _WIDTH + 2 * _GAP, n_rows * _HEIGHT + _GAP), _PAPER)
    for tile, thumbnail in zip(tiles, parallel_map(_thumbnail, tiles), strict=True):
        _draw(sheet, tile, thumbnail)

    text = PngImagePlugin.PngInfo()
    text.add_text("comment", _SIGNATURE)
    with durable_write(path) as file:
        format = _FORMATS[path.suffix.lower()]
        sheet.save(file, format, pnginfo=text, comment=_SIGNATURE, quality=90, compress_level=2)


def _is_sheet(path: Path) -> bool:
    with suppress(OSError), Image.open(path, formats=("PNG", "JPEG")) as old:
        return old.info.get("comment") in (_SIGNATURE, _SIGNATURE.encode())
    return False


def _lay_out(
    collection: Collection,
    found: Sequence[tuple[Path | str, Sequence[Match]]],
    box: Sequence[float] | None,
) -> list[_Tile]:
    tiles: list[_Tile] = []
    for query, matches in found:
        top = tiles[-1].row + 1 if tiles else 0
        if isinstance(query, Path):
            tiles.append(_Tile(top, 0, "Query", query.name, query, box=box))
        else:
            tiles.append(_Tile(top, 0, "Query", query, None))
        for number, match in enumerate(matches):
            down, across = divmod(number, _RESULTS_A_ROW)
            word = "source" if match.is_source else "score"
            title = f"{match.rank}.  {word} {match.score:.3f}{place_of(match)}"
            place = collection.file_of(match), match.time, match.page, match.box
            tiles.append(_Tile(top + down, across + 1, title, match.path, *place))
    return tiles


def _draw(sheet: Image.Image, tile: _Tile, thumbnail: Image.Image) -> None:
    is_query = tile.column == 0
    left = tile.column * _WIDTH + (_GAP if is_query else 2 * _GAP)
    top = tile.row * _HEIGHT + _GAP
    sheet.paste(thumbnail, (left, top))
    pen = ImageDraw.Draw(sheet)
    if is_query:
        frame = (left - 3, top - 3, left + _TILE + 2, top + _TILE + 2)
        pen.rectangle(frame, outline=_ACCENT, width=3)
    font = _font()
    name = printable(tile.name)[-80:]
    while pen.textlength(name, font) > _TILE:
        name = "..." + name[4:]
    pen.text((left, top + _TILE + 6), tile.title, _ACCENT if is_query else _INK, font)
    pen.text((left, top + _TILE + 23), name, _FAINT, font)


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(13)


def _thumbnail(tile: _Tile) -> Image.Image:
    blank = Image.new("RGB", (_TILE, _TILE), _EMPTY)
    if tile.file is None:
        return blank
    try:
        picture = Image.fromarray(media.picture_at(tile.file, tile.time, tile.page, _TILE))
    except (UnreadableImageError, OSError):  # gone or changed since it was indexed
        return blank
    picture.thumbnail((_TILE, _TILE))  # unlike pad, this keeps a sliver one pixel wide
    picture = ImageOps.contain(picture, (_TILE, _TILE))
    if tile.box:
        _outline(picture, tile.box)
    return ImageOps.pad(picture, (_TILE, _TILE), color=_EMPTY)


def _outline(picture: Image.Image, box: Sequence[float]) -> None:
    """In two colours, so that it shows on any ground."""
    last_pixels = (picture.width - 1, picture.height - 1) * 2
    corners = [round(edge * last) for edge, last in zip(box, last_pixels, strict=True)]
    pen = ImageDraw.Draw(picture)
    pen.rectangle(corners, outline=_INK, width=3)
    pen.rectangle(corners, outline=_BOX, width=2)
