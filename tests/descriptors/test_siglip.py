import shutil

import numpy as np
import pytest
import siglip_reference
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import kinhash
from kinhash.descriptors.neural import published
from kinhash.errors import ModelUnavailableError

PICTURES = [Image.new("RGB", (40, 30), colour) for colour in ("red", "lime", "blue")]


@pytest.fixture(scope="module")
def expected(siglip_weights):
    """transformers' outputs, of unit length."""
    outputs = np.load(siglip_reference.OUTPUTS)
    return {name: rows / np.linalg.norm(rows, axis=1)[:, None] for name, rows in outputs.items()}


@pytest.fixture
def tiny(colour_model):
    return kinhash.descriptor("siglip", model_dir=colour_model).fit([])


def test_both_towers_equal_transformers(expected, monkeypatch):
    monkeypatch.setattr(published, "_sessions", {})
    monkeypatch.setattr(published, "write_cached", lambda *_: None)  # these graphs fill 800 MB
    full = kinhash.descriptor("siglip", size=224, quantize=False)
    assert_allclose(full.describe(siglip_reference.PICTURES), expected["pictures"], atol=1e-4)
    assert_allclose(full.describe_texts(siglip_reference.TEXTS), expected["texts"], atol=1e-4)


def test_the_default_towers_stay_close_to_transformers(expected):
    usual = kinhash.descriptor("siglip")
    pictures = usual.transform(siglip_reference.PICTURES)
    assert np.vecdot(pictures, expected["reduced"]).min() > 0.96
    texts = usual.describe_texts(siglip_reference.TEXTS)
    assert np.vecdot(texts, expected["texts"]).min() > 0.98


def test_a_query_loses_some_of_what_names_share_and_keeps_its_own(tiny):
    """The tiny model reads every word but its colours as one and the same."""
    unknown, red = tiny.describe_texts(["giraffe", "red"])
    queries = tiny.describe_queries(["giraffe", "red"])
    assert_allclose(queries, [0.6 * unknown, red - 0.4 * unknown], atol=0.01)


def test_words_fit_their_pictures(tiny):
    fits = tiny.describe_texts(["Red!", "green", "blue"]) @ tiny.transform(PICTURES).T
    assert_array_equal(fits > 0, np.eye(3))
    assert tiny.describe_texts([]).shape == (0, 768)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no words"),
        (" ?!\n", "no words"),
        ("\udce9\0", "no words"),
        ("red " * 64, "too long"),
        ("r" * 10**6, "too long"),
        ("собака на пляже", "in English"),
        ("海辺の犬", "in English"),
    ],
    ids=["empty", "punctuation", "unprintable", "many words", "huge", "Russian", "Japanese"],
)
def test_text_that_the_model_cannot_read_is_refused(tiny, text, message):
    with pytest.raises(ValueError, match=message):
        tiny.describe_texts([text])


@pytest.mark.parametrize("text", ["red " * 63, "red crème brûlée", "red \udce9", "red 🚗"], ids=len)
def test_unusual_text_is_read(tiny, text):
    assert (tiny.describe_texts([text]) @ tiny.transform(PICTURES).T).argmax() == 0


def test_the_model_may_lie_beside_dinov2s(tiny, colour_model, tmp_path):
    beside = kinhash.descriptor("siglip", model_dir=tmp_path)
    with pytest.raises(ModelUnavailableError, match=r"siglip.model\.safetensors does not exist"):
        beside.fit([])
    shutil.copytree(colour_model, tmp_path / "siglip")
    assert_array_equal(beside.fit_transform(PICTURES), tiny.transform(PICTURES))


@pytest.mark.parametrize("name", ["model.safetensors", "spiece.model"])
def test_a_damaged_file_is_refused(colour_model, tmp_path, name):
    folder = shutil.copytree(colour_model, tmp_path / "model")
    with (folder / name).open("ab") as file:
        file.write(b"\0")
    with pytest.raises(ModelUnavailableError, match=f"{name} are damaged"):
        kinhash.descriptor("siglip", model_dir=folder).fit([])


def test_a_search_by_words_reads_no_weights(tiny, monkeypatch):
    before = tiny.describe_texts(["red"])
    monkeypatch.setattr(published, "_sessions", {})
    monkeypatch.delattr(published, "checksum_of")
    assert_array_equal(tiny.describe_texts(["red"]), before)


def test_words_are_never_described_by_other_weights_than_the_pictures(tiny):
    tiny.checksum_ = "0" * 64
    with pytest.raises(ModelUnavailableError, match="not the ones that made"):
        tiny.describe_texts(["red"])
