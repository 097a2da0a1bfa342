import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kinhash.hashers.core.linalg import unit_rows
from kinhash.parts.boxes import boxes_of, richest_box
from kinhash.parts.layout import CODE_BITS, N_REGIONS, as_vectors, codes_in, row_of
from kinhash.parts.matching import match_row, match_vectors
from kinhash.parts.scan import RegionIndex
from kinhash.parts.scoring import expanded, score, steered

MEMBERS = np.arange(130).reshape(10, 13) % N_REGIONS


def directions(*shape, seed=0):
    values = np.random.default_rng(seed).normal(size=(np.prod(shape), CODE_BITS))
    return unit_rows(values).astype(np.float32).reshape(*shape, CODE_BITS)


def rows_of(regions):
    return np.stack([row_of(one, MEMBERS) for one in regions])


def test_cosines_are_those_of_plain_products():
    rows = rows_of(directions(9, N_REGIONS))
    stored = as_vectors(codes_in(rows))
    exact = stored @ stored[0].T
    matching = match_row(rows[0], rows)
    assert_allclose(matching.of_vectors, exact.max(axis=1), atol=1e-6)
    assert_allclose(matching.of_regions, exact.max(axis=2), atol=1e-6)
    assert_array_equal(matching.regions, exact.argmax(axis=1))

    vectors = directions(9, N_REGIONS)[2, :5]
    rounded = match_vectors(vectors, rows).of_vectors
    assert_allclose(rounded, (stored @ vectors.T).max(axis=1), atol=0.04)


def test_the_richest_box_spans_a_small_loss_but_not_a_great_one():
    gains = np.full((4, 10), -1, np.float32)
    gains[1:3, [1, 3, 9]] = 2
    assert richest_box(gains) == pytest.approx((0.1, 0.25, 0.4, 0.75))


def test_a_box_lies_on_the_patches_of_the_matching_region():
    regions = directions(N_REGIONS)
    members = np.ones((10, 13), np.intp)
    members[2:5, 6:] = 7
    (box,) = boxes_of(regions[7:8], row_of(regions, members)[None])
    assert box == pytest.approx((6 / 13, 0.2, 1, 0.5))


def test_the_scan_finds_the_allowed_pictures_that_hold_a_part():
    regions = directions(300, N_REGIONS)
    part = directions(2, seed=1)
    regions[17, 26] = regions[250, 0] = part[0]
    regions[100, 3] = regions[299, 26] = part[1]
    index = RegionIndex(np.array_split(rows_of(regions), 3))
    assert index.nearest(part, 4).tolist() == [17, 100, 250, 299]
    assert index.nearest(part, 2, np.arange(300) > 100).tolist() == [250, 299]


def test_the_best_matches_lead_to_a_picture_that_the_part_alone_misses():
    cut_out, in_a_scene = directions(2, 1, seed=1)
    regions = directions(60, N_REGIONS)
    regions[:3, 0] = cut_out + in_a_scene
    regions[3, 0] = in_a_scene
    rows = rows_of(regions)
    wholes = np.zeros(60)
    assert score(cut_out, rows, wholes)[3] < 0.1
    scores = score(expanded(cut_out, rows, wholes), rows, wholes)
    assert scores[3] > 0.2 > scores[4:].max()


def test_examples_steer_a_part():
    thing, red, blue = directions(3, 1, seed=1)
    regions = directions(4, N_REGIONS)
    regions[:2, 0] = thing + red
    regions[2:, 0] = thing + blue
    rows = rows_of(regions)
    for holders, others in [(rows[:1], rows[:0]), (rows[:0], rows[2:3])]:
        scores = score(steered(thing, holders, others, 0.5), rows, np.zeros(4))
        assert scores[1] > scores[3] + 0.1
