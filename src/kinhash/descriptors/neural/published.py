"""Networks whose graph is built from published weights, and kept for the next time."""

import logging
import os
from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

from kinhash._util.cached import read_cached, write_cached
from kinhash._util.files import StrPath
from kinhash.descriptors.neural.network import Network, Session, import_runtime, start_session
from kinhash.descriptors.neural.weights import PublishedWeights, checksum_of
from kinhash.errors import ModelUnavailableError
from kinhash.media import ImageSource

_MOST_SESSIONS = 6
_GRAPHS_VERSION = 20  # rises when any builder changes, so that kept graphs are built again

_log = logging.getLogger(__name__)
_sessions: dict[str, Session] = {}  # by their graphs' names, the oldest first


class Variant(NamedTuple):
    """One graph of a network, which is `build(weights, *settings, quantize)`."""

    name: str
    build: Callable[..., bytes]
    settings: tuple[int, ...]
    quantize: bool
    n_threads: int = 1


class PublishedNetwork(Network):
    """Its weights are downloaded once, unless the user names a folder that holds them."""

    published: ClassVar[PublishedWeights]
    model_dir: StrPath | None

    @abstractmethod
    def _variant(self) -> Variant:
        """The graph that describes pictures. Raises ValueError for wrong settings."""

    def fit(self, X: Iterable[ImageSource], y: object = None) -> Self:
        """Verify and load the weights, and from now on accept only the same ones."""
        self._variant()
        if self._own_weights() is None:
            self.published.downloaded()
        return super().fit(X, y)

    def _own_folder(self) -> Path | None:
        folder = self.model_dir or os.environ.get("KINHASH_MODEL_DIR")
        return Path(os.path.abspath(folder)) if folder else None

    def _own_weights(self) -> Path | None:
        folder = self._own_folder()
        return self.published.in_folder(folder) if folder else None

    def _checksum(self) -> str:
        weights = self._own_weights()
        if weights is None:
            return self.published.sha256
        checksum = checksum_of(weights)
        if not self.published.is_vouched_for(weights):
            doubt = self.published.doubt_about(weights)
            if checksum != getattr(self, "checksum_", None):
                raise ModelUnavailableError(f"{doubt} {self.published.ways_out}")
            _warn_once(doubt)  # stored features were made with them, and need no others
        return checksum

    def _session(self) -> Session:
        return self._session_of(self._variant(), self._checksum())

    def _session_of(self, variant: Variant, checksum: str) -> Session:
        """Building takes seconds, so graphs are kept. With a sound one, no weights are read."""
        precision = "int8" if variant.quantize else "float32"
        parts = [variant.name, _GRAPHS_VERSION, checksum[:16], *variant.settings, precision]
        name = "-".join(map(str, parts)) + ".graph"
        if name not in _sessions:
            _sessions[name] = self._loaded(variant, checksum, name)
            if len(_sessions) > _MOST_SESSIONS:
                del _sessions[next(iter(_sessions))]
        return _sessions[name]

    def _loaded(self, variant: Variant, checksum: str, name: str) -> Session:
        from huggingface_hub import constants

        runtime = import_runtime()
        kept = Path(constants.HF_ASSETS_CACHE, "kinhash", name)
        graph = read_cached(kept, name)
        if graph is not None:
            return start_session(runtime, graph, variant.n_threads)

        self._require_same_weights()
        weights = self._own_weights() or self.published.downloaded()
        try:
            graph = variant.build(weights, *variant.settings, variant.quantize)
            session = start_session(runtime, graph, variant.n_threads)
        except Exception as error:  # three libraries, each with its own errors
            if checksum == self.published.sha256:
                raise  # these weights are sound, so the fault is not theirs
            raise ModelUnavailableError(
                f"{weights} is damaged, or is not a model like {self.published.repository} in "
                f"float32. {self.published.ways_out}"
            ) from error
        write_cached(kept, name, graph)
        return session


@cache
def _warn_once(doubt: str) -> None:
    _log.warning("%s", doubt)
