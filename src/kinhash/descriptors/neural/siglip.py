"""SigLIP (Zhai et al., 2023), which puts pictures and English words in one space."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from kinhash._util.files import StrPath
from kinhash._util.threads import usable_cores
from kinhash.descriptors.base import Features
from kinhash.descriptors.neural.network import Session, loading, patches_of
from kinhash.descriptors.neural.published import PublishedNetwork, Variant
from kinhash.descriptors.neural.tokens import inputs_of, plain_text
from kinhash.descriptors.neural.weights import WEIGHTS_FILE, PublishedWeights
from kinhash.errors import ModelUnavailableError
from kinhash.media import ImageSource, Picture

SUB_FOLDER = "siglip"  # of a folder that holds DINOv2's weights too
_VOCABULARY_FILE = "spiece.model"
PUBLISHED = PublishedWeights(
    repository="google/siglip-base-patch16-224",
    commit="7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    sha256="2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
    megabytes=813,
    ways_out=(
        f"Put its {WEIGHTS_FILE} and {_VOCABULARY_FILE} in DIR/{SUB_FOLDER} and give "
        "--model-dir DIR, or index with --no-words."
    ),
)
VOCABULARY = replace(
    PUBLISHED,
    file=_VOCABULARY_FILE,
    sha256="1e5036bed065526c3c212dfbe288752391797c4bb1a284aa18c9a0b23fcaf8ec",
    megabytes=1,
)
_PATCH = 16  # pixels a side
_SIZES = (160, 176, 224)
DEFAULT_SIZE = 176
_MOST_TEXT_THREADS = 4
_COMMON_NAMES = (
    "house tree car bird food shoe computer river face toy flower tool street room sign animal"
)
_COMMON_WEIGHT = 0.4


class Siglip(PublishedNetwork):
    """768 values of unit length from the whole picture, which `describe_texts` gives words too.

    `size=224, quantize=False` gives the direction of transformers' `pooler_output`.

    Parameters
    ----------
    size
        The side that the picture is squeezed to, in pixels: 160, 176 or 224.
    quantize
        Multiply in whole numbers, and skip some of a text's padding. Both are faster, and change
        the row a little.
    model_dir
        A folder that holds `model.safetensors` and `spiece.model`, itself or in its sub-folder
        `siglip`. The rest is as for `Dinov2`.

    Attributes
    ----------
    common_direction_ : ndarray of shape (768,)
        The mean of the rows of some everyday names.
    """

    n_features = 768
    published = PUBLISHED

    def __init__(
        self, size: int = DEFAULT_SIZE, quantize: bool = True, model_dir: StrPath | None = None
    ) -> None:
        self.size = size
        self.quantize = quantize
        self.model_dir = model_dir

    def fit(self, X: Iterable[ImageSource], y: object = None) -> Self:
        """Verify the weights and prepare both towers, so that no search has to."""
        super().fit(X, y)
        self.common_direction_ = self.describe_texts(_COMMON_NAMES.split()).mean(axis=0)
        return self

    def describe_queries(self, texts: Sequence[str]) -> Features:
        """`describe_texts` for searching, after `fit`: each row less some of what all names share.

        Some pictures fit almost any name a little, and would otherwise crowd the right ones out.
        """
        return np.asarray(self.describe_texts(texts) - _COMMON_WEIGHT * self.common_direction_)

    def describe_texts(self, texts: Sequence[str]) -> Features:
        """Describe English words. A row's inner product with a picture's says how well they fit.

        Parameters
        ----------
        texts : sequence of str
            Each has up to about 45 words. Case and punctuation are ignored.

        Returns
        -------
        ndarray of shape (n_texts, 768), float32
            Rows of unit length.
        """
        if isinstance(texts, str):
            raise TypeError("texts must hold several texts; for one text, pass [text].")
        plain_texts = list(map(plain_text, texts))
        n_threads = min(usable_cores(), _MOST_TEXT_THREADS)
        variant = Variant("siglip-text", _build_text, (), self.quantize, n_threads)
        with loading:
            vocabulary = self._vocabulary()
            # A graph is named by its weights, so a search need not read those to check them.
            checksum = getattr(self, "checksum_", None) or self._checksum()
            session = self._session_of(variant, checksum)
        rows = [
            _describe_text(plain, vocabulary, session, not self.quantize) for plain in plain_texts
        ]
        return np.array(rows, np.float32).reshape(-1, self.n_features)

    def _own_folder(self) -> Path | None:
        folder = super()._own_folder()
        if folder is None or (folder / _VOCABULARY_FILE).exists():
            return folder
        return folder / SUB_FOLDER

    def _vocabulary(self) -> Path:
        folder = self._own_folder()
        if folder is None:
            return VOCABULARY.downloaded()
        path = VOCABULARY.in_folder(folder)
        if not VOCABULARY.is_vouched_for(path):
            raise ModelUnavailableError(f"{VOCABULARY.doubt_about(path)} {VOCABULARY.ways_out}")
        return path

    def _variant(self) -> Variant:
        if self.size not in _SIZES:
            raise ValueError(f"size must be 160, 176 or 224, not {self.size}.")
        return Variant("siglip", _build_picture, (self.size // _PATCH,), self.quantize)

    def _run(self, session: Session, picture: Picture) -> Features:
        square = Image.fromarray(picture).resize((self.size, self.size), Image.Resampling.BICUBIC)
        return _direction(session, {"patches": patches_of(np.asarray(square), _PATCH)})


@lru_cache(maxsize=64)
def _describe_text(plain: str, vocabulary: Path, session: Session, is_exact: bool) -> Features:
    """Marking and filtering ask for the same words again and again."""
    return _direction(session, inputs_of(plain, vocabulary, is_exact))


def _direction(session: Session, inputs: dict[str, Any]) -> Features:
    (output,) = session.run(None, inputs)
    vector = output[0, 0]
    return np.asarray(vector / np.linalg.norm(vector))


def _build_picture(weights: Path, grid: int, quantize: bool) -> bytes:
    from kinhash.descriptors.neural.siglip_graph import picture_graph

    return picture_graph(_tower(weights, "vision_model"), grid, quantize)


def _build_text(weights: Path, quantize: bool) -> bytes:
    from kinhash.descriptors.neural.siglip_graph import text_graph

    return text_graph(_tower(weights, "text_model"), quantize)


def _tower(weights: Path, prefix: str) -> dict[str, Any]:
    from safetensors import safe_open

    with safe_open(weights, "numpy") as file:
        names = file.keys()
        return {name: file.get_tensor(name) for name in names if name.startswith(prefix)}
