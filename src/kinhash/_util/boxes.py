"""A box in a picture, as callers and users give it."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

# Left, top, right and bottom, as fractions of the upright picture.
Box = tuple[float, float, float, float]

WHOLE: Box = (0.0, 0.0, 1.0, 1.0)


def checked_box(box: Any) -> Box:
    """Raises ValueError for anything but four edges that enclose some of a picture."""
    edges = list(box) if isinstance(box, Iterable) else []
    if len(edges) == 4 and all(isinstance(edge, Real) for edge in edges):
        left, top, right, bottom = map(float, edges)
        if 0 <= left < right <= 1 and 0 <= top < bottom <= 1:
            return left, top, right, bottom
    raise _refusal(box)


def parsed_box(text: str) -> Box:
    """`checked_box`, for four numbers with commas between."""
    try:
        return checked_box([float(edge) for edge in text.split(",")])
    except ValueError as error:
        raise _refusal(text) from error


def _refusal(box: object) -> ValueError:
    return ValueError(
        "A box is left, top, right and bottom, as fractions of the picture from 0 to 1, such as "
        f"0.1,0.2,0.4,0.5. Left must be less than right, and top than bottom. This is {box!r}."
    )
