"""What descriptors that run a network share."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from math import sqrt
from threading import Lock
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from kinhash.descriptors.base import Descriptor, Features
from kinhash.errors import ModelUnavailableError
from kinhash.media import ImageSource, Picture

Session = Any  # onnxruntime.InferenceSession

_CROP = 224 / 256  # the share of the shorter side that ImageNet's preprocessing keeps
_LONGEST_GRID = 8  # times its shorter side; a longer picture is squeezed
loading = Lock()  # held while any network loads


class Grid(NamedTuple):
    """How many patches a picture is cut into."""

    rows: int
    columns: int


class Network(Descriptor):
    """Runs one picture at a time, so that no row depends on another.

    Attributes
    ----------
    checksum_
        The SHA-256 of the weights that `fit` found.
    """

    images_a_task = 2
    weight = 30

    @abstractmethod
    def _checksum(self) -> str:
        """The SHA-256 of the weights that `_session` would run."""

    @abstractmethod
    def _session(self) -> Session:
        """The loaded network, which should be kept from one call to the next."""

    @abstractmethod
    def _run(self, session: Session, picture: Picture) -> Features:
        """One picture's row, of shape (n_features,)."""

    def fit(self, X: Iterable[ImageSource], y: object = None) -> Self:
        """Load the weights, and from now on accept only the same ones. `X` and `y` are ignored."""
        with loading:
            checksum = self._checksum()
            self._session()
        self.checksum_ = checksum
        return self

    def describe(self, pictures: Sequence[Picture]) -> Features:
        """Describe uint8 pictures (height, width, 3), as (n_pictures, n_features)."""
        with loading:
            self._require_same_weights()
            session = self._session()
        return np.stack([self._run(session, picture) for picture in pictures])

    def _require_same_weights(self) -> None:
        checksum = self._checksum()
        if checksum != getattr(self, "checksum_", checksum):
            raise ModelUnavailableError(
                f"The model's weights (SHA-256 {checksum[:12]}) are not the ones that made "
                f"the stored features ({self.checksum_[:12]}). Put those back, or index anew."
            )


def centre_crop(picture: Picture, width: int, height: int) -> Picture:
    """Scale the middle 7/8 of a picture to uint8 (height, width, 3), without stretching it."""
    image = Image.fromarray(picture)
    scale = _CROP * min(image.width / width, image.height / height)
    left = (image.width - scale * width) / 2
    top = (image.height - scale * height) / 2
    box = (left, top, image.width - left, image.height - top)
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC, box))


def grid_for(picture: Picture, n_patches: int) -> Grid:
    """The grid of at most so many patches that has about the picture's shape."""
    height, width = picture.shape[:2]
    aspect = min(max(height, width) / min(height, width), _LONGEST_GRID)
    shorter = max(round(sqrt(n_patches / aspect)), 1)
    longer = n_patches // shorter
    if longer < shorter:  # rounding up left no room for a square
        shorter = longer
    return Grid(shorter, longer) if width >= height else Grid(longer, shorter)


def whole_frame(picture: Picture, grid: Grid, patch: int) -> Picture:
    """Scale all of a picture to fill a grid of patches that are `patch` pixels a side."""
    size = (grid.columns * patch, grid.rows * patch)
    return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC))


def patches_of(picture: Picture, patch: int) -> Picture:
    """Cut a picture into (1, n_patches, patch · patch · 3), row by row."""
    n_rows = len(picture) // patch
    cells = picture.reshape(n_rows, patch, -1, patch * 3)
    return cells.swapaxes(1, 2).reshape(1, -1, patch * patch * 3)


def import_runtime() -> Any:
    """Import ONNX Runtime, whose compiled part does not load on every machine."""
    try:
        import onnxruntime
    except (ImportError, OSError) as error:
        raise ModelUnavailableError(
            f"ONNX Runtime cannot be imported ({error}). Reinstall the package onnxruntime, which "
            "on Windows also needs Microsoft's Visual C++ Redistributable. "
            "Or index with --features classic, which does without it."
        ) from error
    onnxruntime.disable_telemetry_events()  # Windows ignores the variable that kinhash sets
    return onnxruntime


def start_session(runtime: Any, model: bytes | str, n_threads: int = 1) -> Session:
    """Load a graph.

    Parameters
    ----------
    runtime
        What `import_runtime` returned.
    model
        An ONNX graph, or the path of one.
    n_threads
        With 1 it runs on its caller's thread, as cores are mostly shared out by picture.
    """
    options = runtime.SessionOptions()
    options.intra_op_num_threads = n_threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # threads rest after a run
    options.inter_op_num_threads = 1
    options.log_severity_level = 4  # errors arrive as exceptions
    return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
