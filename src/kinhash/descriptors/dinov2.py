"""The class token of DINOv2-small (Oquab et al., 2023), on ONNX Runtime."""

import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, Self

import numpy as np
from PIL import Image

from kinhash._files import StrPath, durable_write, sha256_of
from kinhash.descriptors.base import Descriptor, Features
from kinhash.descriptors.runtime import start_session
from kinhash.errors import ModelUnavailableError
from kinhash.media import ImageSource, Picture

REPOSITORY = "facebook/dinov2-small"
_COMMIT = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_FILE = "model.safetensors"
_PATCH = 14
_CROP = 224 / 256  # the share of the shorter side that the model's own preprocessing keeps
_WAYS_OUT = (
    f"Name a folder that holds its {_FILE} with --model-dir, "
    "or index with --features classic, which needs no model."
)

_loading = Lock()
_log = logging.getLogger(__name__)


class Dinov2(Descriptor):
    """384 values from the centre of the picture, scaled to `size` pixels, a multiple of 14.

    `size=224, quantize=False` is transformers' `pooler_output`. The weights are read from
    `model_dir`, else from $KINHASH_MODEL_DIR, else downloaded once.
    """

    n_features = 384
    images_a_task = 2
    weight = 30

    def __init__(
        self, size: int = 168, quantize: bool = True, model_dir: StrPath | None = None
    ) -> None:
        self.size = size
        self.quantize = quantize
        self.model_dir = model_dir

    def fit(self, X: Iterable[ImageSource], y: object = None) -> Self:
        """Load the weights, and from now on accept only ones with their `checksum_`."""
        self.checksum_ = self._network()[1]
        return self

    def describe(self, pictures: Sequence[Picture]) -> Features:
        session, checksum = self._network()
        if checksum != getattr(self, "checksum_", checksum):
            raise ModelUnavailableError(
                f"These dinov2 weights (SHA-256 {checksum[:12]}) are not the ones that made the "
                f"stored features ({self.checksum_[:12]}). Name those with --model-dir."
            )
        tokens = [session.run(None, {"patches": self._patches(one)})[0] for one in pictures]
        return np.concatenate(tokens)[:, 0]

    def _patches(self, picture: Picture) -> Picture:
        height, width, _ = picture.shape
        half = _CROP * min(height, width) / 2
        box = (width / 2 - half, height / 2 - half, width / 2 + half, height / 2 + half)
        crop = Image.fromarray(picture).resize(
            (self.size, self.size), Image.Resampling.BICUBIC, box
        )
        grid = self.size // _PATCH
        cells = np.asarray(crop).reshape(grid, _PATCH, grid, _PATCH * 3).swapaxes(1, 2)
        return cells.reshape(1, grid**2, -1)

    def _network(self) -> tuple[Any, str]:
        if self.size < _PATCH or self.size % _PATCH:
            raise ValueError(f"size must be a multiple of {_PATCH}, not {self.size}.")
        folder = self.model_dir or os.environ.get("KINHASH_MODEL_DIR")
        with _loading:
            return _load(folder and os.path.abspath(folder), self.size // _PATCH, self.quantize)


@lru_cache(maxsize=2)
def _load(folder: str | None, grid: int, quantize: bool) -> tuple[Any, str]:
    """Return a session and the weights' checksum. Building takes a second, so graphs are kept."""
    from huggingface_hub import constants

    weights = Path(folder, _FILE) if folder else _downloaded()
    if not weights.is_file():
        raise ModelUnavailableError(f"dinov2 has no model: {weights} does not exist. {_WAYS_OUT}")
    checksum, precision = sha256_of(weights), "int8" if quantize else "float32"
    name = f"dinov2-{Dinov2.revision}-{checksum[:16]}-{grid}-{precision}.onnx"
    kept = Path(constants.HF_ASSETS_CACHE, "kinhash", name)
    with suppress(Exception):  # not built yet, or damaged
        return start_session(kept.read_bytes()), checksum

    from safetensors.numpy import load_file

    from kinhash.descriptors.dinov2_graph import build_graph

    try:
        session = start_session(graph := build_graph(load_file(weights), grid, quantize))
    except Exception as error:  # three libraries, each with its own errors
        raise ModelUnavailableError(
            f"{weights} is damaged, or is not {REPOSITORY}. {_WAYS_OUT}"
        ) from error
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        with durable_write(kept) as file:
            file.write(graph)
    return session, checksum


def _downloaded() -> Path:
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, _FILE, revision=_COMMIT), str):
        return Path(cached)
    constants.HF_HUB_DISABLE_TELEMETRY = True  # in case it was imported before kinhash
    if not constants.HF_HUB_OFFLINE:
        _log.info("Downloading %s (88 MB), once.", REPOSITORY)
    try:
        return Path(hf_hub_download(REPOSITORY, _FILE, revision=_COMMIT, token=False))
    except Exception as error:  # the HTTP client's errors come through unwrapped
        raise ModelUnavailableError(
            f"The model {REPOSITORY} could not be downloaded from huggingface.co "
            f"({type(error.__cause__ or error).__name__}). {_WAYS_OUT}"
        ) from error
