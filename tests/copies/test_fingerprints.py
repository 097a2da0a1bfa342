import numpy as np
import pytest
from helpers import photo, run_python
from numpy.testing import assert_allclose, assert_array_equal

from kinhash.copies import FINGERPRINT_BYTES, fingerprint
from kinhash.copies.fingerprints import are_resizings


def test_the_stored_layout():
    picture = np.asarray(photo("astronaut.png"))[:256]
    found = fingerprint(picture)
    luma = (picture @ [0.299, 0.587, 0.114]).reshape(32, 8, 32, 16).mean(axis=(1, 3))
    assert_allclose(found[:1024], luma.ravel(), atol=1.5)
    assert_allclose(found[1024:1027], picture[::16, ::32].mean(axis=(0, 1)), atol=0.5)
    assert found[1027:].tolist() == [128 + 16]


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (700, 2), (511, 511)])
def test_any_size_gives_the_same_number_of_bytes(shape):
    found = fingerprint(np.full((*shape, 3), 90, np.uint8))
    assert (found.dtype, found.shape) == (np.uint8, (FINGERPRINT_BYTES,))
    assert_array_equal(found[:-1], 90)


def test_making_fingerprints_loads_nothing_heavy():
    program = "import sys; from kinhash.copies import fingerprint; print(*sys.modules)"
    loaded = set(run_python("-c", program).stdout.split())
    assert "kinhash.copies" in loaded
    assert not {"numba", "scipy", "sklearn"} & loaded


def test_a_resizing_of_fine_texture_is_told_from_a_crop():
    coins = photo("coins.png").resize((240, 161))
    own, *others = (
        fingerprint(np.asarray(one))
        for one in (coins, coins.reduce(2), coins.crop((12, 0, 240, 161)))
    )
    assert are_resizings(own, np.array(others)).tolist() == [True, False]
