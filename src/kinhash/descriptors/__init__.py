"""Pictures to views: one feature matrix for each descriptor."""

from collections.abc import Callable
from functools import partial
from typing import Any

from kinhash.descriptors.base import Descriptor
from kinhash.descriptors.color_histogram import ColorHistogram
from kinhash.descriptors.color_moments import ColorMoments
from kinhash.descriptors.dinov2 import Dinov2
from kinhash.descriptors.gist import Gist

__all__ = ["DESCRIPTORS", "Descriptor", "descriptor", "expand_names"]

DESCRIPTORS: dict[str, Callable[..., Descriptor]] = {
    "dinov2": Dinov2,
    "gist320": partial(Gist, orientations=(8, 8, 4)),
    "gist384": partial(Gist, orientations=(8, 8, 8)),
    "gist512": partial(Gist, orientations=(8, 8, 8, 8)),
    "color-moments": ColorMoments,
    "color-histogram": ColorHistogram,
}
CLASSIC = ("gist384", "color-moments", "color-histogram")


def descriptor(name: str, **settings: Any) -> Descriptor:
    """Make the descriptor of that name; `settings` go to its constructor."""
    if name == "classic":
        raise ValueError(
            f"'classic' is a set of descriptors: ask for {', '.join(CLASSIC)} in turn."
        )
    if (size := name.removeprefix("dinov2:")).isdecimal() and size != name:
        return Dinov2(int(size), **settings)
    if name not in DESCRIPTORS:
        raise ValueError(
            f"Unknown features {name!r}. Choose from {', '.join(DESCRIPTORS)}, classic."
        )
    return DESCRIPTORS[name](**settings)


def expand_names(features: str | list[str] | tuple[str, ...]) -> list[str]:
    """Split "a,b", spell `classic` out and drop repeats."""
    names = [
        name.strip() for name in (features.split(",") if isinstance(features, str) else features)
    ]
    expanded = [one for name in names if name for one in (CLASSIC if name == "classic" else [name])]
    if not expanded:
        raise ValueError("features must name at least one descriptor.")
    return list(dict.fromkeys(expanded))
