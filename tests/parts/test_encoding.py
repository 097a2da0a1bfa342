import numpy as np
import pytest
from helpers import photo
from numpy.testing import assert_allclose, assert_array_equal

import kinhash
from kinhash.parts.encoding import describe_part, encode
from kinhash.parts.layout import GRID_AT, MEMBERS_AT, N_REGIONS, as_vectors, codes_in
from kinhash.parts.regions import divide


def test_a_small_odd_thing_keeps_a_region_of_its_own():
    rng = np.random.default_rng(0)
    ground, sky, sign = rng.normal(size=(3, 16))
    patches = np.tile(ground, (10, 13, 1))
    patches[:4] = sky
    patches[7, 2] = sign
    patches += 0.01 * rng.normal(size=patches.shape)
    members = divide(patches.astype(np.float32), 3).reshape(10, 13)
    assert np.bincount(members.ravel())[members[[0, 9, 7], 2]].tolist() == [52, 77, 1]


def test_no_region_is_empty_where_all_patches_are_equal():
    assert set(divide(np.ones((10, 13, 8), np.float32), N_REGIONS)) == set(range(N_REGIONS))


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (300, 400), (500, 40)])
def test_a_picture_of_any_shape_fits_in_a_kilobyte(dinov2, shape):
    tokens = dinov2.tokens(np.zeros((*shape, 3), np.uint8))
    row = encode(dinov2, tokens)
    assert row.nbytes + 8 <= 1024  # with its id
    assert_array_equal(row[GRID_AT:MEMBERS_AT], tokens.patches.shape[:2])
    assert set(row[MEMBERS_AT:]) == set(range(N_REGIONS))


@pytest.mark.usefixtures("dinov2")
def test_regions_pass_through_the_last_block_as_the_class_token_does():
    """The encoder computes the class token by another route, so it is a check on this one."""
    network = kinhash.descriptor("dinov2", quantize=False)
    sessions = network._loaded_sessions()
    patches = np.random.default_rng(0).integers(256, size=(1, 4, 588), dtype=np.uint8)
    inputs = {"patches": patches, "positions": np.zeros((1, 4, 384), np.float32)}
    inputs["prior"] = np.zeros(5, np.float32)
    class_token, context, hidden = sessions.encoder.run(None, inputs)
    (regions,) = sessions.regions.run(None, {"regions": hidden, "context": context})
    assert_allclose(regions[:, :1], class_token, atol=1e-3)


def test_a_part_is_nearest_to_a_region_of_the_picture_that_holds_it(dinov2):
    names = ["astronaut.png", "chelsea.png", "coffee.png"]
    rows = np.stack([encode(dinov2, dinov2.tokens(np.asarray(photo(name)))) for name in names])
    face = np.asarray(photo("astronaut.png").crop((150, 40, 310, 200)))
    _, (whole, *_) = describe_part(dinov2, face)
    astronaut, *others = (as_vectors(codes_in(rows)) @ whole).max(axis=1)
    assert astronaut > 2 * max(others)
