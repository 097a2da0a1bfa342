"""What makes each of a folder's columns, and which stored columns are still of that make.

To give pictures a new column, write its maker and list it in `_FIXED`. Every collection then
fills it at its next update.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from kinhash.collection.store.blobs import Blobs
from kinhash.collection.store.manifest import (
    FINGERPRINT,
    METADATA,
    PARTS,
    PARTS_VIEW,
    Column,
    Manifest,
    View,
    view_column,
)
from kinhash.copies import fingerprint
from kinhash.descriptors import Descriptor, descriptor
from kinhash.descriptors.neural.dinov2 import Dinov2, Tokens
from kinhash.errors import CollectionError
from kinhash.media import Metadata, Picture
from kinhash.media.pieces import pieces_of
from kinhash.parts import encoding

_CAMERA_BYTES = 64
_METADATA_ROW = np.dtype(
    [
        ("captured", "datetime64[us]"),
        ("camera", f"S{_CAMERA_BYTES}"),
        ("has_position", "?"),
        ("orientation", "u1"),
        ("duration", "<f8"),
        ("exposure", "<f8"),
    ]
)


@dataclass(frozen=True)
class Decoded:
    """One item, as far as its makers need it."""

    picture: Picture | None  # None if no maker needs pixels
    metadata: Metadata
    passes: dict[str, Tokens] = field(default_factory=dict)  # see `tokens_of`


class Maker(Protocol):
    """It must survive pickling, as it may be sent to other machines."""

    @property
    def revision(self) -> int:
        """Rises when the output changes, so that old rows and new are never mixed."""

    @property
    def needs_pixels(self) -> bool:
        """Or else the file's header will do."""

    def rows(self, items: Sequence[Decoded]) -> list[NDArray[Any]]:
        """One or more rows for each item."""


@dataclass(frozen=True)
class ViewMaker:
    """An item's first row describes its whole picture, and any others its pieces."""

    descriptor: Descriptor
    needs_pixels = True

    @property
    def revision(self) -> int:
        return self.descriptor.revision

    def rows(self, items: Sequence[Decoded]) -> list[NDArray[Any]]:
        one = self.descriptor
        if isinstance(one, Dinov2) and one.size is None:
            views = _as_stored(np.stack([tokens_of(item, one).class_token for item in items]))
        else:
            views = describe([one], _pictures(items))
        return [self._with_pieces(whole, item) for whole, item in zip(views, items, strict=True)]

    def _with_pieces(self, whole: NDArray[np.float16], item: Decoded) -> NDArray[np.float16]:
        """A film is wide throughout, and each of its frames is composed as one picture."""
        assert item.picture is not None
        is_film = item.metadata.duration is not None
        pieces = [] if is_film else pieces_of(item.picture)
        if not pieces:
            return whole[None]
        return np.vstack([whole, describe([self.descriptor], pieces)])


@dataclass(frozen=True)
class PartsMaker:
    network: Dinov2
    revision = encoding.REVISION
    needs_pixels = True

    def rows(self, items: Sequence[Decoded]) -> list[NDArray[Any]]:
        return [
            encoding.encode(self.network, tokens_of(item, self.network))[None] for item in items
        ]


class FingerprintMaker:
    revision = 1
    needs_pixels = True

    def rows(self, items: Sequence[Decoded]) -> list[NDArray[Any]]:
        return [fingerprint(picture)[None] for picture in _pictures(items)]


class MetadataMaker:
    revision = 1
    needs_pixels = False

    def rows(self, items: Sequence[Decoded]) -> list[NDArray[Any]]:
        return [_metadata_row(item.metadata) for item in items]


_FIXED: dict[str, Maker] = {FINGERPRINT: FingerprintMaker(), METADATA: MetadataMaker()}


def describe(descriptors: Sequence[Descriptor], pictures: Sequence[Picture]) -> NDArray[np.float16]:
    """Queries are rounded as stored views are, so a picture scores exactly 1 against itself."""
    return _as_stored(np.hstack([one.describe(pictures) for one in descriptors]))


def tokens_of(item: Decoded, network: Dinov2) -> Tokens:
    """The network runs once on an item, however many makers ask."""
    assert item.picture is not None
    settings = repr(network)
    if settings not in item.passes:
        item.passes[settings] = network.tokens(item.picture)
    return item.passes[settings]


def revisions(features: Iterable[str]) -> dict[str, int]:
    """The columns that a folder should have, each with the revision of its maker."""
    return {column.name: column.revision for column in empty_columns(features)}


def empty_columns(features: Iterable[str]) -> list[Column]:
    """Those columns as this kinhash would start them, but for their fitted descriptors."""
    columns = []
    for name in features:
        one = descriptor(name)
        view = View(name, one.n_features, one.weight, one.is_histogram, one.has_mixed_units)
        columns.append(Column(view_column(name), name, one.revision, (view,)))
    if any(column.name == PARTS_VIEW for column in columns):
        columns.append(Column(PARTS, PARTS, PartsMaker.revision))
    return columns + [Column(name, name, maker.revision) for name, maker in _FIXED.items()]


def fitted_descriptor(
    name: str, model_dir: str | None, sample: Callable[[], Iterable[Picture]]
) -> Descriptor:
    """Ready to be stored: where the weights lie is the recipe's business."""
    one = descriptor(name)
    _take_weights_from(one, model_dir)
    one.fit(sample())
    _take_weights_from(one, None)
    return one


def stored_descriptor(column: Column, blobs: Blobs, model_dir: str | None) -> Descriptor:
    """The one that made a column of views."""
    assert column.descriptors
    one: Descriptor = blobs.restore(column.descriptors)[column.descriptor_number]
    if one.revision != column.revision:
        raise CollectionError(
            f"This kinhash describes pictures by {column.maker} in another way than the one that "
            "indexed the collection. Run `kinhash index`. Until then, only its own pictures can be "
            "searched for."
        )
    _take_weights_from(one, model_dir)
    return one


def parts_network(manifest: Manifest, blobs: Blobs, model_dir: str | None) -> Dinov2:
    """The one that made the parts, of a collection that has them."""
    view = manifest.column(PARTS_VIEW)
    assert view
    network = stored_descriptor(view, blobs, model_dir)
    assert isinstance(network, Dinov2)
    return network


def maker_of(column: Column, manifest: Manifest, blobs: Blobs) -> Maker:
    model_dir = manifest.recipe.model_dir
    if column.name == PARTS:
        return PartsMaker(parts_network(manifest, blobs, model_dir))
    if column.views:
        return ViewMaker(stored_descriptor(column, blobs, model_dir))
    return _FIXED[column.name]


def metadata_from(row: Any) -> Metadata:
    captured, camera, has_position, orientation, duration, exposure = row.item()
    return Metadata(
        captured=captured,
        camera=camera.decode(errors="ignore") or None,  # a long name may be cut within a letter
        has_position=has_position,
        orientation=orientation,
        duration=None if np.isnan(duration) else duration,
        exposure=None if np.isnan(exposure) else exposure,
    )


def _metadata_row(metadata: Metadata) -> NDArray[np.void]:
    """NumPy stores None as NaT or NaN."""
    camera = (metadata.camera or "").encode(errors="replace")
    values = metadata._replace(camera=None)._asdict() | {"camera": camera}
    return np.array([tuple(values[name] for name in _METADATA_ROW.names or ())], _METADATA_ROW)


def _as_stored(views: NDArray[np.float32]) -> NDArray[np.float16]:
    largest = np.finfo(np.float16).max
    return views.clip(-largest, largest).astype(np.float16)


def _pictures(items: Sequence[Decoded]) -> list[Picture]:
    return [item.picture for item in items if item.picture is not None]


def _take_weights_from(one: Descriptor, model_dir: str | None) -> None:
    if "model_dir" in one.get_params():
        one.set_params(model_dir=model_dir)
