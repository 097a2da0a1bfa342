"""Describing a query that is not stored: a picture, the frames of a video, or a part."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import ceil, floor

import numpy as np

from kinhash._util.boxes import Box
from kinhash.collection.ingest.makers import describe
from kinhash.collection.ingest.source import Example
from kinhash.collection.store.columns import Views
from kinhash.copies import fingerprint
from kinhash.descriptors import Descriptor
from kinhash.descriptors.neural.dinov2 import Dinov2, Tokens
from kinhash.media import Picture, read_picture
from kinhash.media.appearance import WORKING_SIDE
from kinhash.parts.encoding import describe_part, encode

_LARGEST_SIDE = 2048  # that a picture is decoded at, however small a box is cut from it

Draw = Callable[[int], Picture]  # takes a side, as `read_picture` does


def of_frames(frames: Sequence[Picture], descriptors: Sequence[Descriptor]) -> Example:
    return Example(views=describe(descriptors, frames))


def of_picture(picture: Picture, draw: Draw, descriptors: Sequence[Descriptor]) -> Example:
    """`picture` is what `draw` gives at the working side."""

    def draw_again(side: int) -> Picture:
        return picture if side == WORKING_SIDE else draw(side)

    example = Example(fingerprint=fingerprint(picture), draw=draw_again)
    network = _network_among(descriptors)
    if network is None:
        return example._replace(views=describe(descriptors, [picture]))
    tokens = network.tokens(picture)
    views = _views(picture, descriptors, tokens)
    return example._replace(views=views, regions=encode(network, tokens))


def of_part(draw_whole: Draw, box: Box, descriptors: Sequence[Descriptor]) -> Example:
    """It is empty if the descriptors hold no network for parts."""
    draw = cache(partial(_cut, draw_whole, box))
    picture = draw(WORKING_SIDE)
    network = _network_among(descriptors)
    if network is None:
        return Example()
    tokens, vectors = describe_part(network, picture)
    views = _views(picture, descriptors, tokens)
    return Example(views=views, fingerprint=fingerprint(picture), draw=draw, part=vectors)


def _cut(draw_whole: Draw, box: Box, side: int) -> Picture:
    """The whole is decoded large enough for the box to have about that side."""
    left, top, right, bottom = box
    whole_side = min(side / min(right - left, bottom - top), _LARGEST_SIDE)
    whole = draw_whole(round(whole_side))
    height, width = whole.shape[:2]
    rows = slice(floor(top * height), ceil(bottom * height))
    columns = slice(floor(left * width), ceil(right * width))
    return read_picture(whole[rows, columns], side)


def _network_among(descriptors: Sequence[Descriptor]) -> Dinov2 | None:
    whole_framed = (one for one in descriptors if isinstance(one, Dinov2) and one.size is None)
    return next(whole_framed, None)


def _views(picture: Picture, descriptors: Sequence[Descriptor], tokens: Tokens) -> Views:
    """The network's view comes from the pass that was made already."""
    network = _network_among(descriptors)
    class_token = tokens.class_token[None].astype(np.float16)
    views = [class_token if one is network else describe([one], [picture]) for one in descriptors]
    return np.hstack(views)
