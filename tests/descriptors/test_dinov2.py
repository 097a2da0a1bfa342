import hashlib
import sys

import dinov2_reference
import numpy as np
import pytest
from helpers import SCENES, photo
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file, save_file

import kinhash
from kinhash.descriptors.neural import dinov2 as module
from kinhash.descriptors.neural import published
from kinhash.errors import ModelUnavailableError

PICTURES = [np.array(photo(name).resize((256, 256))) for name in SCENES]


def cosines(a, b):
    return (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


@pytest.fixture
def graphs(tmp_path, monkeypatch):
    """An empty folder for built graphs, with none in memory either."""
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "graphs"))
    published._sessions.clear()
    return tmp_path / "graphs"


@pytest.fixture
def other_weights(weights_folder, tmp_path):
    """A folder of weights whose rows are greater than the published ones' by 1."""
    weights = load_file(weights_folder / "model.safetensors")
    weights["layernorm.bias"] += 1
    save_file(weights, tmp_path / "model.safetensors")
    return tmp_path


def zero_some_of(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(100_000))


def vouch_for(folder):
    checksum = hashlib.sha256((folder / "model.safetensors").read_bytes()).hexdigest()
    (folder / "model.safetensors.sha256").write_text(f"{checksum}  model.safetensors\n")
    return checksum


@pytest.mark.usefixtures("dinov2", "graphs")
def test_it_equals_transformers():
    expected = dict(np.load(dinov2_reference.OUTPUTS))
    full = kinhash.descriptor("dinov2:224", quantize=False)
    square = full.transform(dinov2_reference.pictures(256, 256))
    assert_allclose(square, expected["square"], atol=2e-3)
    oblong = full.transform(dinov2_reference.pictures(300, 450))
    assert cosines(oblong, expected["oblong"]).min() > 0.98  # it rounds its crop to whole pixels
    reduced = kinhash.descriptor("dinov2", size=168, quantize=False)
    found = reduced.transform(dinov2_reference.pictures(192, 192))
    assert_allclose(found, expected["reduced"], atol=2e-3)


def test_one_pass_gives_the_row_and_the_patches_as_they_lie(dinov2):
    picture = np.array(photo(SCENES[0]).resize((400, 300)))
    marked = picture.copy()
    marked[:60, -62:] = (255, 0, 255)  # the top right corner, two patches a side
    tokens = dinov2.tokens(picture)
    assert_array_equal(tokens.class_token, dinov2.transform([picture])[0])
    assert tokens.patches.shape == (10, 13, 384)
    change = np.linalg.norm(dinov2.tokens(marked).patches - tokens.patches, axis=2)
    row, column = np.unravel_index(change.argmax(), change.shape)
    assert row < 2
    assert column > 10
    assert dinov2.tokens(picture.swapaxes(0, 1), n_patches=12).patches.shape == (4, 3, 384)


@pytest.mark.parametrize("end", [np.s_[:, :100], np.s_[:, -100:]], ids=["left", "right"])
def test_what_lies_beside_the_central_square_is_seen(dinov2, end):
    subjects = [np.array(photo(name).resize((100, 224))) for name in SCENES[:3]]
    pictures = np.full((3, 224, 400, 3), 128, np.uint8)
    for picture, subject in zip(pictures, subjects, strict=True):
        picture[end] = subject
    similarities = dinov2.transform(subjects) @ dinov2.transform(pictures).T
    assert similarities.argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("shape", "grid"),
    [((300, 400), (10, 13)), ((600, 400), (14, 9)), ((64, 64), (11, 12)), ((1, 900), (4, 33))],
)
def test_no_shape_takes_more_patches(dinov2, shape, grid):
    assert dinov2.tokens(np.zeros((*shape, 3), np.uint8)).patches.shape[:2] == grid


def test_int8_stays_close_to_float32(dinov2):
    """Saturating products, as eight-bit weights give without VNNI, would fall to about 0.95."""
    exact = kinhash.descriptor("dinov2", quantize=False).transform(PICTURES)
    assert cosines(dinov2.transform(PICTURES), exact).min() > 0.98


def test_a_named_folder_gives_the_same_features(dinov2, weights_folder, monkeypatch):
    expected = dinov2.transform(PICTURES[:1])
    named = kinhash.descriptor("dinov2", model_dir=weights_folder)
    assert_array_equal(named.transform(PICTURES[:1]), expected)
    monkeypatch.setenv("KINHASH_MODEL_DIR", str(weights_folder / "elsewhere"))
    with pytest.raises(ModelUnavailableError, match=r"elsewhere.*--features classic"):
        kinhash.descriptor("dinov2").fit([])


@pytest.mark.usefixtures("graphs")
def test_weights_of_ones_own_are_used_and_never_mixed_in(dinov2, other_weights):
    vouch_for(other_weights)
    own = kinhash.descriptor("dinov2", model_dir=other_weights).fit_transform(PICTURES[:1])
    assert_allclose(own, dinov2.transform(PICTURES[:1]) + 1, atol=1e-5)
    fitted = kinhash.descriptor("dinov2").fit([]).set_params(model_dir=other_weights)
    with pytest.raises(ModelUnavailableError, match="not the ones that made"):
        fitted.transform(PICTURES[:1])


@pytest.mark.parametrize("is_vouched_for", [False, True])
def test_damaged_weights_in_a_folder_are_refused(weights_folder, tmp_path, is_vouched_for):
    (tmp_path / "model.safetensors").write_bytes(
        (weights_folder / "model.safetensors").read_bytes()
    )
    if is_vouched_for:
        vouch_for(tmp_path)
    zero_some_of(tmp_path / "model.safetensors")
    descriptor = kinhash.descriptor("dinov2", model_dir=tmp_path)
    for use in (descriptor.fit, descriptor.transform):
        with pytest.raises(ModelUnavailableError, match=r"damaged.*model\.safetensors\.sha256"):
            use(PICTURES[:1])


@pytest.mark.usefixtures("graphs")
def test_features_stored_from_unvouched_weights_can_still_be_searched(other_weights, caplog):
    vouch_for(other_weights)
    fitted = kinhash.descriptor("dinov2", model_dir=other_weights)
    expected = fitted.fit_transform(PICTURES[:1])
    (other_weights / "model.safetensors.sha256").unlink()
    assert_array_equal(fitted.transform(PICTURES[:1]), expected)
    assert "are damaged, or are not" in caplog.text


def test_what_is_no_model_is_named(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"version https://git-lfs")
    for _ in range(2):
        with pytest.raises(ModelUnavailableError, match=r"damaged.*--features classic"):
            kinhash.descriptor("dinov2", model_dir=tmp_path).fit([])
        vouch_for(tmp_path)


def test_a_damaged_graph_is_built_again(dinov2, graphs):
    expected = dinov2.transform(PICTURES[:1])
    for kept in graphs.rglob("*.graph"):
        zero_some_of(kept)  # ONNX Runtime would still load it
    published._sessions.clear()
    assert_array_equal(dinov2.transform(PICTURES[:1]), expected)


def test_a_sound_graph_spares_a_search_the_weights(dinov2, monkeypatch):
    published._sessions.clear()
    expected = dinov2.transform(PICTURES[:1])
    published._sessions.clear()
    monkeypatch.delattr(type(module.PUBLISHED), "downloaded")
    assert_array_equal(dinov2.transform(PICTURES[:1]), expected)


@pytest.mark.usefixtures("dinov2", "graphs")
@pytest.mark.parametrize("name", ["dinov2", f"onnx:{__file__}"], ids=["dinov2", "onnx"])
def test_a_runtime_that_does_not_load_is_not_blamed_on_the_model(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ModelUnavailableError, match=r"^ONNX Runtime cannot be imported"):
        kinhash.descriptor(name).fit([])
