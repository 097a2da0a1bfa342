import tracemalloc
from itertools import permutations

import numpy as np
import pytest
from helpers import hamming
from numpy.testing import assert_allclose

from kinhash.evaluation import score_codes, similarity_map


def in_one_order(relevant, k):
    precisions = relevant.cumsum() / np.arange(1, len(relevant) + 1)
    return [
        precisions[relevant].sum() / max(relevant.sum(), 1),
        precisions[:k][relevant[:k]].sum() / max(relevant[:k].sum(), 1),
        precisions[k - 1],
        relevant[:k].sum() / max(relevant.sum(), 1),
    ]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("tagged", [False, True])
def test_scores_are_the_mean_over_every_order_of_ties(seed, tagged):
    rng, k = np.random.default_rng(seed), seed % 6 + 1
    codes = np.packbits(rng.random((8, 3)) < 0.5, axis=1)
    labels = rng.random((8, 70)) < 0.1 if tagged else rng.integers(-1, 2, 8)
    relevant = (
        labels[:2] @ labels[2:].T
        if tagged
        else (labels[:2, None] == labels[2:]) & (labels[2:] >= 0)
    )
    distances, orders = hamming(codes[:2], codes[2:]), np.array(list(permutations(range(6))))
    expected = [
        in_one_order(hits[order[np.argsort(apart[order], kind="stable")]], k)
        for apart, hits in zip(distances, relevant, strict=True)
        for order in orders
    ]
    scores = score_codes(codes[:2], codes[2:], labels[:2], labels[2:], k=k, radius=0)
    found = [scores.map, scores.map_at_k, scores.precision_at_k, scores.recall_at_k]
    assert_allclose(found, np.mean(expected, axis=0), atol=1e-9)
    inside = distances == 0
    assert scores.success_rate == inside.any(axis=1).mean()
    precisions = (inside & relevant).sum(axis=1) / inside.sum(axis=1).clip(1)
    assert scores.precision_in_radius == pytest.approx(precisions.mean())


def test_curves_on_long_codes_whatever_the_order():
    rng = np.random.default_rng(0)
    codes, labels = rng.integers(0, 256, (600, 9), dtype=np.uint8), rng.choice(["a", "b", "c"], 600)
    scores, backwards = (
        score_codes(codes[:70], codes[70:][::s], labels[:70], labels[70:][::s]) for s in (1, -1)
    )
    assert scores.figures() == backwards.figures()
    relevant, inside = labels[:70, None] == labels[70:], hamming(codes[:70], codes[70:]) <= 35
    assert scores.recall_by_radius[35] == pytest.approx(
        np.mean((relevant & inside).sum(1) / relevant.sum(1))
    )
    assert (scores.ranks[-1], scores.recall_by_rank[-1]) == (530, pytest.approx(1))
    assert scores.precision_by_rank[-1] == pytest.approx(relevant.mean())
    assert len(scores.precision_by_radius) == 73


def test_memory_does_not_grow_with_queries_times_items():
    codes = np.random.default_rng(0).integers(0, 256, (10_000, 4), dtype=np.uint8)
    labels = np.arange(10_000) % 10
    score_codes(codes[:1], codes, labels[:1], labels)
    tracemalloc.start()
    score_codes(codes, codes, labels, labels, k=10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_mismatches_are_named():
    codes, labels = np.zeros((4, 2), np.uint8), np.arange(4)
    for arguments, message in [
        ((codes[:, :1], codes, labels, labels), "bytes a row"),
        ((codes, codes.astype(int), labels, labels), "uint8"),
        ((codes, codes, labels, labels[1:]), "4 and 4 rows"),
        ((codes, codes, labels, np.eye(4)), "different kinds"),
    ]:
        with pytest.raises(ValueError, match=message):
            score_codes(*arguments)


def test_map_by_similarity_is_map_by_distance_ties_and_all():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 256, (80, 1), dtype=np.uint8)
    for labels in (rng.integers(-1, 4, 80), rng.random((80, 5)) < 0.3):
        judged = labels[:9], labels[9:]
        expected = score_codes(codes[:9], codes[9:], *judged).map
        closeness = -np.bitwise_count(codes[:9] ^ codes[9:].T).astype(float)
        assert similarity_map(closeness, *judged) == pytest.approx(expected)


@pytest.mark.parametrize("kind", [np.uint8, bool])
def test_similarities_may_have_no_sign(kind):
    assert similarity_map(np.array([[0, 0, 5, 9]], kind), [1], [0, 0, 1, 1]) == pytest.approx(1)
