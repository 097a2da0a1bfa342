"""From a user's words to the tokens that SigLIP reads."""

import string
import unicodedata
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_N_TOKENS = 64
# The model computes in its padding, but its output depends least on the padding at these places.
_IDLE_PLACES = (6, 7, 8, 9, 10, 12, 13, 14, 17, 23, 29, 37, 38, 50, 55)
_MOST_CHARACTERS = 2000  # no text that fits is longer, so more is refused unread
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_TOO_LONG = "That text is too long: the model reads about 45 words. Keep to what the picture shows."


def plain_text(text: str) -> str:
    """Return text as the model saw it in training, or raise ValueError if it cannot read it."""
    if not isinstance(text, str):
        raise TypeError(f"Words must be a string, not {type(text).__name__}.")
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(_TOO_LONG)
    words = text.lower().translate(_NO_PUNCTUATION).split()
    plain = "".join(filter(str.isprintable, " ".join(words)))
    signs = list(filter(str.isalnum, unicodedata.normalize("NFKD", plain)))
    if not signs:
        raise ValueError('The text holds no words. Describe the picture, as in "a dog on a beach".')
    if 2 * sum(map(str.isascii, signs)) < len(signs):
        raise ValueError(
            "The model knows English, and reads only the Latin alphabet. "
            "Describe the picture in English."
        )
    return plain


def inputs_of(plain: str, vocabulary: Path, is_exact: bool) -> dict[str, NDArray[np.int64]]:
    """Split what `plain_text` returned into padded `tokens` (1, n), with their `places` (n,).

    There are 64 if `is_exact`. Otherwise the padding is left out where it is idle.
    """
    splitter = _splitter(vocabulary)
    ids = splitter.encode(plain)
    if len(ids) >= _N_TOKENS:  # the last token must be padding
        raise ValueError(_TOO_LONG)
    tokens = np.full((1, _N_TOKENS), splitter.eos_id(), np.int64)
    tokens[0, : len(ids)] = ids
    places = np.arange(_N_TOKENS, dtype=np.int64)
    if not is_exact:
        places = np.delete(places, [place for place in _IDLE_PLACES if place > len(ids)])
    return {"tokens": tokens[:, places], "places": places}


@lru_cache(maxsize=2)
def _splitter(vocabulary: Path) -> Any:
    from sentencepiece import SentencePieceProcessor

    return SentencePieceProcessor(model_proto=vocabulary.read_bytes())
