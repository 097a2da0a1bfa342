"""What KinHash learns from unlabelled rows."""

import numpy as np
import pytest
from helpers import blobs
from numpy.testing import assert_allclose
from scipy import sparse

from kinhash.evaluation import similarity_map
from kinhash.hashers.core.linalg import unit_rows
from kinhash.hashers.kin import smoother
from kinhash.hashers.kin.anchors import links_to
from kinhash.hashers.kin.prototypes import Prototypes
from kinhash.hashers.kin.smoother import Smoother


def classes(n_rows, n_classes=8, spread=1.5):
    (X,), y = blobs(n_rows, n_classes, [32], spread=spread)
    return unit_rows(X - X.mean(axis=0)).astype("f4"), y


def smoothed(X, n_fitted):
    fitted, _ = Smoother.fit(X[:n_fitted], np.random.RandomState(0))
    return fitted.looks(X).smoothed


def test_the_weights_go_to_the_nearest_anchors_in_their_order():
    X, _ = classes(60)
    weights = links_to(X[10:], X[:10], 5).toarray()
    by_cosine = np.take_along_axis(weights, np.argsort(-X[:10] @ X[10:].T), axis=1)
    assert (np.diff(by_cosine[:, :6]) < 0).all()
    assert not by_cosine[:, 5:].any()
    assert_allclose(weights.sum(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize(("n_fitted", "most_anchors"), [(50, 4096), (600, 4096), (600, 200)])
def test_new_rows_find_their_class_better(n_fitted, most_anchors, monkeypatch):
    monkeypatch.setattr(smoother, "FEW_ROWS", most_anchors)
    X, y = classes(n_fitted + 100)

    def score(rows):
        return similarity_map(rows[n_fitted:] @ rows[:n_fitted].T, y[n_fitted:], y[:n_fitted])

    assert score(smoothed(X, n_fitted)) > score(X) + 0.03


def test_a_fit_returns_the_looks_that_its_rows_would_get_later():
    X, _ = classes(300)
    fitted, looks = Smoother.fit(X, np.random.RandomState(0))
    assert_allclose(looks.smoothed, fitted.looks(X).smoothed, atol=1e-5)


def test_the_few_relatives_among_unrelated_rows_stay_together():
    rng = np.random.default_rng(0)
    X = unit_rows(rng.normal(size=(600, 128)))
    X[:60] = unit_rows(X[60:120] + unit_rows(rng.normal(size=(60, 128))))
    rows = smoothed(X.astype("f4"), 600)
    assert (rows[:60] @ rows[60:].T).argmax(axis=1).tolist() == list(range(60))


def test_rows_that_are_all_alike_stay_finite():
    assert np.isfinite(smoothed(np.full((30, 4), 0.5, "f4"), 30)).all()
    assert np.isfinite(smoothed(np.zeros((3, 4), "f4"), 1)).all()


def test_unlabelled_rows_correct_the_prototypes():
    X, y = classes(800, spread=2)
    labelled = np.hstack([np.flatnonzero(y == one)[:6] for one in range(8)])
    tags = sparse.csr_array((np.ones(48, "f4"), (labelled, y[labelled])), shape=(800, 8))
    prototypes = Prototypes.fit(X, X, tags, np.ones(800, "f4"))
    accuracy = np.mean(prototypes.logits(X).argmax(axis=1) == y)
    assert accuracy > np.mean((X @ unit_rows(tags.T @ X).T).argmax(axis=1) == y) + 0.03
