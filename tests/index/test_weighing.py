"""The kernel that weighs planes, and the steps around it, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kinhash import HammingIndex
from kinhash._util.jit import compiled
from kinhash.index import bit_planes
from kinhash.index.sums import sum_of
from kinhash.index.vectors import packing, rounding, tiles, turning
from kinhash.index.weighted_sums import digits_for, weigh


@pytest.mark.parametrize("n_bits", [1, 13, 64, 200, 4096])
def test_real_queries_are_exact_whatever_their_shape(n_bits):
    random = np.random.default_rng(n_bits)
    bits = random.integers(0, 2, (1500, n_bits), dtype=np.uint8)
    queries = np.array(
        [
            random.normal(size=n_bits),
            random.standard_cauchy(n_bits) ** 3,
            random.normal(size=n_bits) * 1e-25,
            random.random(n_bits) * 1e25,
            np.zeros(n_bits),
            -np.ones(n_bits),
            np.eye(n_bits)[0],
        ],
        np.float32,
    )
    index = HammingIndex(n_bits)
    index.add(np.packbits(bits, axis=1))
    found = index.search_real(queries, 20)
    scores = queries.astype(float) @ (2.0 * bits - 1).T
    sizes = np.abs(queries).sum(axis=1, keepdims=True, dtype=float).clip(1e-300)
    assert_allclose(found.scores / sizes, -np.sort(-scores)[:, :20] / sizes, atol=1e-6)
    # The last three have whole scores, so their ties are true ones.
    assert_array_equal(found.ids[-3:], np.argsort(-scores[-3:], kind="stable")[:, :20])


@compiled
def estimated_cosines(query, blocks):
    n_bits = len(query)
    lists = np.empty((rounding.N_LISTS, n_bits + 16), np.uint32)
    n_rounds = np.empty(rounding.N_LISTS, np.int64)
    positive, negative = rounding.round_query(query, 1.0, blocks, lists, n_rounds)
    n_digits = digits_for(max(positive, negative))
    out = np.empty((n_digits + 1, 8), np.uint64)
    weigh(blocks, 0, np.zeros(2, np.int64), 512, lists, n_rounds, np.zeros(8, np.int64), out)
    cosines = np.empty(512)
    for lane in range(512):
        total = sum_of(out, lane // 64, lane % 64) - 2 ** (n_digits - 1)
        cosines[lane] = (2 * total - positive + negative) / (rounding.SUM_A_BIT * n_bits)
    return cosines


@pytest.mark.parametrize(("n_features", "n_bits"), [(32, 256), (384, 384), (960, 960)])
def test_an_estimate_is_slightly_high_and_has_the_stated_error(n_features, n_bits):
    random = np.random.default_rng(0)
    errors = []
    for _ in range(250):  # rows share a part of their error, so it takes many queries
        vectors = random.normal(size=(33, n_features)) * random.random(n_features) ** 4
        vectors[1:] += 0.5 * vectors[0]
        vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
        origin = np.zeros(n_features, np.float32)
        turned = turning.turned(vectors, origin, turning.random_signs(n_bits, random))
        cosines = vectors[1:] @ vectors[0]
        assert_allclose(turned[1:] @ turned[0], cosines, atol=1e-5)
        blocks = bit_planes.empty_blocks(1, n_bits // 8)
        codes = np.packbits(turned[1:] > 0, axis=1, bitorder="little")
        bit_planes.write(blocks, n_bits // 8, 0, bit_planes.as_words(codes))
        errors.append((estimated_cosines(turned[0], blocks)[:32] - cosines) * np.sqrt(n_bits))
    assert 0 < np.mean(errors) / np.sqrt(n_bits) < 0.02  # about 0.06 of the cosine cubed
    assert 0.8 * rounding.ERROR < np.std(errors) < 1.03 * rounding.ERROR


def test_packing_is_wrong_by_at_most_half_a_step():
    random = np.random.default_rng(0)
    centres = random.normal(size=(3, 96)).astype(np.float32)
    homes = random.integers(0, 3, (50, 2))
    residuals = random.normal(size=(50, 96)) * np.logspace(-2, 9, 50)[:, None]
    vectors = (centres[homes[:, 0]] + residuals).astype(np.float32)
    packed = packing.no_rows(96).resized(50)
    packing.pack(vectors, homes, centres, packed, np.arange(50))
    errors = np.abs(packing.unpacked(packed, centres, np.arange(50)) - vectors)
    assert (errors.max(axis=1) < np.abs(residuals).max(axis=1) / 4000 + 5e-7).all()


def true_costs(queries, rows, is_dot):
    queries = queries.astype(float)
    return -queries @ rows.T if is_dot else ((queries[:, None] - rows) ** 2).sum(axis=2)


@pytest.mark.parametrize("is_dot", [True, False])
@pytest.mark.parametrize("width", [32, 4096])
def test_least_costs_are_just_under_the_true_ones(is_dot, width):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(77, width))
    vectors[::5] = np.sign(vectors[0])  # every value rounds the same way
    vectors[1::5, 1:] = 0  # one value has all the length
    vectors *= np.logspace(-3, 3, 77)[random.permutation(77), None]
    queries, rows = np.split(vectors.astype(np.float32), [7])
    least = tiles.least_costs(queries, tiles.tiled(rows, np.zeros(width, np.float32), is_dot))
    assert (least[:, 70:] == np.inf).all()
    costs = true_costs(queries, rows, is_dot)
    sizes = np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(rows, axis=1))
    rounding = 1e-6 * np.abs(costs)
    assert (least[:, :70] <= costs + rounding).all()
    assert (least[:, :70] >= costs - rounding - sizes * np.sqrt(width) / 7000).all()


def test_distances_are_nearly_right_in_tight_clusters_too():
    random = np.random.default_rng(0)
    spreads = np.logspace(-5, 0, 7).repeat(11)[:, None]
    vectors = random.normal(size=(7, 64)).repeat(11, axis=0) + spreads * random.normal(
        size=(77, 64)
    )
    rows = vectors.astype(np.float32)
    queries = rows[::6].copy()
    costs = tiles.costs(queries, tiles.tiled(rows, np.median(rows, axis=0), False), rows)
    assert_allclose(costs[:, :77], true_costs(queries, rows, False), rtol=0.01)
