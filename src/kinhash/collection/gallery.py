"""Matches as HTML, with their thumbnails inside it."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from io import BytesIO
from pathlib import Path

from PIL import Image

from kinhash import media
from kinhash._util.text import printable
from kinhash._util.threads import parallel_map
from kinhash.collection.results import Match
from kinhash.collection.store.unchanged import file_in
from kinhash.errors import UnreadableImageError

MOST_SHOWN = 60  # a notebook's file keeps every thumbnail
_SIDE = 160  # pixels


def gallery_of(matches: Sequence[Match], folder: Path) -> str:
    """The first matches, each with its rank, score and path."""
    figures = list(parallel_map(lambda match: _figure(match, folder), matches[:MOST_SHOWN]))
    if len(matches) > MOST_SHOWN:
        figures.append(f"<p>and {len(matches) - MOST_SHOWN:,} more</p>")
    # Without the last two classes, a notebook takes the text between two dollars for mathematics.
    start = (
        '<div style="display:flex;flex-wrap:wrap;gap:12px" class="tex2jax_ignore mathjax_ignore">'
    )
    return start + "".join(figures) + "</div>"


def _figure(match: Match, folder: Path) -> str:
    caption = f"{match.rank}. {match.score:.3f}<br>{escape(printable(match.path))}"
    return (
        f'<figure style="margin:0;width:{_SIDE}px;font-size:12px;overflow-wrap:anywhere">'
        f'<div style="position:relative;width:fit-content">{_picture(match, folder)}</div>'
        f"<figcaption>{caption}</figcaption></figure>"
    )


def _picture(match: Match, folder: Path) -> str:
    try:
        pixels = media.picture_at(file_in(folder, match.path), match.time, match.page, _SIDE)
    except (UnreadableImageError, OSError):  # gone or changed since it was indexed
        return "(cannot be read)"
    picture = Image.fromarray(pixels)
    picture.thumbnail((_SIDE, _SIDE))
    file = BytesIO()
    picture.save(file, "JPEG")
    source = "data:image/jpeg;base64," + b64encode(file.getvalue()).decode()
    return f'<img alt="" style="display:block;margin:0" src="{source}">{_outline(match)}'


def _outline(match: Match) -> str:
    if match.box is None:
        return ""
    left, top, right, bottom = match.box
    inset = f"{top:.1%} {1 - right:.1%} {1 - bottom:.1%} {left:.1%}"
    return f'<div style="position:absolute;inset:{inset};outline:2px solid #ffd400"></div>'
