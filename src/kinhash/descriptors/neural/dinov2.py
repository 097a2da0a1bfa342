"""The class token of DINOv2-small (Oquab et al., 2023), on ONNX Runtime."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinhash._util.files import StrPath
from kinhash.descriptors.base import Features
from kinhash.descriptors.neural.network import (
    Grid,
    Session,
    centre_crop,
    grid_for,
    loading,
    patches_of,
    whole_frame,
)
from kinhash.descriptors.neural.published import PublishedNetwork, Variant
from kinhash.descriptors.neural.weights import WEIGHTS_FILE, PublishedWeights
from kinhash.media import Picture

PUBLISHED = PublishedWeights(
    repository="facebook/dinov2-small",
    commit="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    megabytes=88,
    ways_out=(
        f"Name a folder that holds its {WEIGHTS_FILE} with --model-dir, "
        "or index with --features classic, which needs no model."
    ),
)
_PATCH = 14  # pixels a side
_LARGEST_SIZE = 518  # that it was trained at
_CENTRE_SPREAD = 0.45  # of each side; a patch at an edge then weighs half of one in the middle
_MOST_PATCHES = (_LARGEST_SIZE // _PATCH) ** 2


class Tokens(NamedTuple):
    """What one pass of the network makes of a picture."""

    class_token: Features  # (384,): the picture's row
    context: Features  # (1 + rows · columns, 384): what the last block attends to
    hidden: Features  # (rows, columns, 384): the patches, as they enter that block

    @property
    def patches(self) -> Features:
        """`hidden`, normalised: (rows, columns, 384), as they lie in the picture."""
        return self.context[1:].reshape(self.hidden.shape)


class _Sessions(NamedTuple):
    encoder: Session
    positions: Session
    regions: Session


class Dinov2(PublishedNetwork):
    """384 values from the whole picture, seen at its own shape.

    `size=224, corner=0, quantize=False` gives transformers' `pooler_output`.

    Parameters
    ----------
    size
        If given, only the central square is described, scaled to so many pixels a side: a
        multiple of 14, up to 518.
    corner
        With `size`, patches fewer than this many steps from a corner are left out.
    quantize
        Multiply in whole numbers, which is faster and changes the row a little.
    model_dir
        A folder that holds `model.safetensors`. By default it is $KINHASH_MODEL_DIR, and failing
        that the file is downloaded once. Weights other than the published ones are taken for
        damaged, unless `model.safetensors.sha256` beside them holds their SHA-256.
    n_patches
        Without `size`, the most patches that the picture is cut into. Time grows with it.
    """

    n_features = 384
    published = PUBLISHED

    def __init__(
        self,
        size: int | None = None,
        corner: int = 2,
        quantize: bool = True,
        model_dir: StrPath | None = None,
        n_patches: int = 132,
    ) -> None:
        self.size = size
        self.corner = corner
        self.quantize = quantize
        self.model_dir = model_dir
        self.n_patches = n_patches

    @property
    def revision(self) -> int:
        """The first saw the central square, and a descriptor that was stored then still does."""
        return 2 if self.size is None else 1

    def tokens(self, picture: Picture, n_patches: int | None = None) -> Tokens:
        """Run the network once on a whole picture, at its own shape.

        Parameters
        ----------
        picture : ndarray of shape (height, width, 3), uint8
        n_patches
            The most patches to cut it into. By default it is the descriptor's own, and without
            `size` the class token is then the row that `describe` gives.
        """
        return _whole_tokens(self._loaded_sessions(), picture, n_patches or self.n_patches)

    def regions(self, tokens: Tokens, shares: Features) -> Features:
        """Describe regions of a picture, as (n_regions, 384).

        Each is the mean of its patches, passed through the last block. That costs a third of what
        passing every patch would, for 27 regions.

        Parameters
        ----------
        tokens
            Of the picture.
        shares : ndarray of shape (n_regions, rows · columns)
            The weight of each patch in each region. A row adds up to 1.
        """
        means = shares @ tokens.hidden.reshape(-1, self.n_features)
        inputs = {"regions": means[None], "context": tokens.context[None]}
        (regions,) = self._loaded_sessions().regions.run(None, inputs)
        return np.asarray(regions[0])

    def _loaded_sessions(self) -> _Sessions:
        with loading:
            self._require_same_weights()
            return self._session()

    def _variant(self) -> Variant:
        if self.n_patches not in range(1, _MOST_PATCHES + 1):
            raise ValueError(f"n_patches must be from 1 to {_MOST_PATCHES}, not {self.n_patches}.")
        if self.size is not None:
            _check_square(self.size, self.corner)
        return Variant("dinov2", _build_encoder, (), self.quantize)

    def _session(self) -> _Sessions:
        checksum = self._checksum()
        encoder = self._session_of(self._variant(), checksum)
        positions = Variant("dinov2-positions", _build_positions, (), quantize=False)
        regions = Variant("dinov2-regions", _build_regions, (), self.quantize)
        return _Sessions(
            encoder, self._session_of(positions, checksum), self._session_of(regions, checksum)
        )

    def _run(self, session: _Sessions, picture: Picture) -> Features:
        if self.size is None:
            return _whole_tokens(session, picture, self.n_patches).class_token
        return _central_token(session, picture, self.size, self.corner)


def _check_square(size: int, corner: int) -> None:
    if size not in range(_PATCH, _LARGEST_SIZE + 1, _PATCH):
        raise ValueError(f"size must be a multiple of {_PATCH} up to {_LARGEST_SIZE}, not {size}.")
    if not 0 <= corner <= size // _PATCH // 2:
        raise ValueError(f"corner must be from 0 to half of size / 14, not {corner}.")


def _whole_tokens(sessions: _Sessions, picture: Picture, n_patches: int) -> Tokens:
    grid = grid_for(picture, n_patches)
    inputs = {
        "patches": patches_of(whole_frame(picture, grid, _PATCH), _PATCH),
        "positions": _positions(sessions.positions, grid),
        "prior": _centre_prior(grid),
    }
    class_token, context, hidden = sessions.encoder.run(None, inputs)
    return Tokens(class_token[0, 0], context[0], hidden[0, 1:].reshape(*grid, -1))


def _central_token(sessions: _Sessions, picture: Picture, size: int, corner: int) -> Features:
    side = size // _PATCH
    from_edge = np.minimum(np.arange(side), np.arange(side)[::-1])
    from_corner = from_edge[:, None] + from_edge
    kept = np.flatnonzero(from_corner >= corner)
    inputs = {
        "patches": patches_of(centre_crop(picture, size, size), _PATCH)[:, kept],
        "positions": _positions(sessions.positions, Grid(side, side))[:, kept],
        "prior": np.zeros(1 + len(kept), np.float32),
    }
    class_token, *_ = sessions.encoder.run(None, inputs)
    return np.asarray(class_token[0, 0])


@lru_cache(maxsize=64)
def _centre_prior(grid: Grid) -> Features:
    """The logarithm of each token's weight, (1 + rows · columns,). The weights' mean is 1.

    People put their subject near the middle, and the network alone often prefers what is around it.
    """
    down = (np.arange(grid.rows) + 0.5) / grid.rows - 0.5
    across = (np.arange(grid.columns) + 0.5) / grid.columns - 0.5
    squared_distances = (down[:, None] ** 2 + across**2).ravel()
    weights = np.exp(-squared_distances / (2 * _CENTRE_SPREAD**2))
    of_class_token = 1
    return np.log([of_class_token, *weights / weights.mean()]).astype(np.float32)


@lru_cache(maxsize=64)
def _positions(session: Session, grid: Grid) -> Features:
    """(1, rows · columns, 384). A collection's pictures have few shapes."""
    (positions,) = session.run(None, {"grid": np.array(grid, np.int64)})
    return np.asarray(positions)


def _build_encoder(weights: Path, quantize: bool) -> bytes:
    from safetensors.numpy import load_file

    from kinhash.descriptors.neural.dinov2_graph import encoder_graph

    return encoder_graph(load_file(weights), quantize)


def _build_regions(weights: Path, quantize: bool) -> bytes:
    from safetensors.numpy import load_file

    from kinhash.descriptors.neural.dinov2_graph import regions_graph

    return regions_graph(load_file(weights), quantize)


def _build_positions(weights: Path, quantize: bool) -> bytes:
    from safetensors.numpy import load_file

    from kinhash.descriptors.neural.dinov2_graph import positions_graph

    return positions_graph(load_file(weights))
