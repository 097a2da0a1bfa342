import numpy as np
import onnx
import pytest
from helpers import fill, framing, path_of
from numpy.testing import assert_allclose

import kinhash

COLOR = (200, 100, 50)
NORMALISED = (np.divide(COLOR, 255) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


def save(path, signature, body):
    header = '<ir_version: 9, opset_import: ["" : 13]>'
    onnx.save(onnx.parser.parse_model(f"{header} net {signature} {{ {body} }}"), path)
    return f"onnx:{path}"


@pytest.mark.parametrize(
    ("signature", "body", "expected"),
    [
        ("(float[N,3,H,W] x) => (float[N,3,H,W] y)", "y = Identity(x)", NORMALISED),
        (
            "(float[4,8,6,3] x) => (float[4,3] y)",
            "y = ReduceMean<axes=[1,2], keepdims=0>(x)",
            NORMALISED,
        ),
        (
            "(float[1,8,6,3] x) => (float[1,6,3] y)",
            "y = ReduceMean<axes=[1], keepdims=0>(x)",
            NORMALISED,
        ),
        ("(uint8[1,3,5,5] x) => (float[1,3,5,5] y)", "y = Cast<to=1>(x)", COLOR),
    ],
)
def test_layouts_types_and_outputs(tmp_path, signature, body, expected):
    descriptor = kinhash.descriptor(save(tmp_path / "m.onnx", signature, body))
    found = descriptor.fit_transform(np.full((2, 30, 40, 3), COLOR, np.uint8))
    assert_allclose(found, [expected] * 2, rtol=1e-3)
    assert descriptor.n_features == 3


def test_a_collection_keeps_the_model_and_notices_a_swap(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = save("m.onnx", "(float[1,3,4,4] x) => (float[1,48] y)", "y = Flatten(x)")
    kinhash.Collection(fill(tmp_path / "photos", range(10))).update(features=name)
    monkeypatch.chdir(tmp_path / "photos")
    assert kinhash.Collection(".").search(framing(12))[0].path[:6] == path_of(12)[:6]
    save(
        tmp_path / "m.onnx", "(float[1,3,4,4] x) => (float[1,48] y)", "z = Neg(x)\n y = Flatten(z)"
    )
    with pytest.raises(kinhash.KinhashError, match="not the ones"):
        kinhash.Collection(".").search(framing(12))


def test_what_is_no_picture_model_is_named(tmp_path):
    (tmp_path / "text.onnx").write_text("hello")
    save(tmp_path / "flat.onnx", "(float[1,9] x) => (float[1,9] y)", "y = Identity(x)")
    for name, cause in [("gone", "does not exist"), ("text", "not an ONNX"), ("flat", "one batch")]:
        with pytest.raises(kinhash.KinhashError, match=cause):
            kinhash.descriptor(f"onnx:{tmp_path / name}.onnx").fit([])
