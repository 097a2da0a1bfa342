import numpy as np
import pytest
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_mutual_info_score, average_precision_score

from kinhash import curation
from kinhash.curation.communities import communities
from kinhash.curation.evidence import Evidence
from kinhash.curation.survey import neighbours
from kinhash.hashers.kin import novelty


def kinds(n_rows=600, n_classes=6, spread=0.8, seed=0):
    (X,), y = blobs(n_rows, n_classes, widths=(32,), spread=spread, seed=seed)
    return X, y


def with_labels(y, per_class, classes):
    shown = np.full(len(y), -1)
    for one in classes:
        shown[np.flatnonzero(y == one)[:per_class]] = one
    return shown


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return curation.Survey(X), y


def test_suggestions_are_about_as_right_as_they_are_sure(digits):
    survey, y = digits
    shown = np.where(np.random.default_rng(0).random(len(y)) < 0.1, y, -1)
    labels, confidence = curation.suggest(survey, shown)
    is_right = (labels == y)[shown < 0]
    assert (labels[shown >= 0] == y[shown >= 0]).all()
    assert is_right.mean() > 0.8
    assert confidence[shown < 0].mean() == pytest.approx(is_right.mean(), abs=0.1)
    assert is_right[confidence[shown < 0] > 0.9].mean() > 0.9


@pytest.mark.parametrize(("per_class", "n_known"), [(1, 1), (1, 3), (5, 1), (5, 3), (5, 6)])
def test_a_kind_that_nobody_labelled_gets_no_label(per_class, n_known):
    X, y = kinds()
    labels, confidence = curation.suggest(X, with_labels(y, per_class, range(n_known)))
    is_known = y < n_known
    assert (labels[is_known] == y[is_known]).mean() > 0.95
    assert np.equal(labels[~is_known], None).sum() >= 0.9 * (~is_known).sum()
    assert (confidence[np.equal(labels, None)] < 0.5).all()


def test_labels_may_be_words_or_tags():
    X, y = kinds(90, 3)
    words = np.array(["ant", "bee", "cow"], object)[y]
    given = [*words[:9], *[None] * 81]
    assert_array_equal(curation.suggest(X, given).labels, words)
    tags = np.zeros((90, 5))
    tags[np.arange(9), y[:9] + 2] = 1
    assert_array_equal(curation.suggest(X, sparse.csr_array(tags)).labels, y + 2)


def test_the_first_questions_cover_every_kind_that_has_no_label():
    X, y = kinds()
    _, confidence = curation.suggest(X, with_labels(y, 3, [0, 1]))
    assert sorted(y[curation.worth_labelling(X, confidence, 4)]) == [2, 3, 4, 5]
    assert curation.worth_labelling(X, np.arange(600) > 1, 9).size == 2


def test_wrong_labels_come_first_with_the_right_one(digits):
    survey, y = digits
    rng = np.random.default_rng(0)
    is_wrong = rng.random(len(y)) < 0.1
    given = np.where(is_wrong, (y + rng.integers(1, 10, len(y))) % 10, y)
    doubt, suggested, _ = curation.review(survey, given)
    assert average_precision_score(is_wrong, doubt) > 0.95
    assert (suggested[is_wrong] == y[is_wrong]).mean() > 0.9
    assert doubt.sum() == pytest.approx(is_wrong.sum(), rel=0.15)
    assert (curation.review(survey, y).doubt > 0.5).mean() < 0.01


def test_no_label_vouches_for_itself():
    """With more features than rows, any fit that saw a label would reproduce it."""
    X = np.random.default_rng(0).normal(size=(120, 400))
    y = np.arange(120) % 3
    evidence = Evidence(curation.Survey(X), np.arange(120), sparse.csr_array(np.eye(3)[y]))
    for kind in evidence.of(np.arange(120)):
        assert (kind.argmax(axis=1) == y).mean() < 0.5


def test_only_labels_that_can_be_judged_are_doubted():
    X, y = kinds(90, 3)
    tags = np.eye(4)[y]
    tags[0] = [0, 0, 0, 1]  # the only one of its class
    tags[1] = [1, 1, 0, 0]  # one of these is right
    tags[2] = [1, 1, 0, 0]  # neither is
    tags[3] = 0
    doubt, suggested, _ = curation.review(X, tags)
    assert np.flatnonzero(doubt > 0.5).tolist() == [2]
    assert suggested[[0, 2, 3]].tolist() == [None, 2, None]
    assert not curation.review(X, np.zeros(90)).doubt.any()


def test_strays_are_the_most_isolated():
    X, _ = kinds()
    X[:5] = np.random.default_rng(1).normal(size=(5, 32))
    assert set(np.argsort(-curation.review(X).isolation)[:5]) == set(range(5))


@pytest.mark.parametrize(("n_rows", "n_classes"), [(40, 2), (60, 5), (2000, 3), (1200, 30)])
def test_the_number_of_clusters_follows_the_kinds_and_not_the_rows(n_rows, n_classes):
    X, y = kinds(n_rows, n_classes, spread=0.6)
    found = curation.clusters(X)
    assert found.numbers.max() + 1 == n_classes
    assert adjusted_mutual_info_score(y, found.numbers) > 0.97


def test_clusters_run_from_large_to_small_and_from_typical_to_odd(digits, monkeypatch):
    survey, y = digits
    monkeypatch.setattr(curation.clustering, "_MOST_ROWS", 900)  # the rest join the nearest
    found = curation.clusters(survey)
    members = found.members()
    assert adjusted_mutual_info_score(y, found.numbers) > 0.8  # k-means, told the count, has 0.74
    assert sorted(np.concatenate(members)) == list(range(len(y)))
    assert (np.diff([len(rows) for rows in members]) <= 0).all()
    assert all((np.diff(found.typicality[rows]) <= 0).all() for rows in members)


def test_communities_are_as_modular_as_those_of_networkx():
    networkx = pytest.importorskip("networkx")  # it comes with scikit-image
    graph = networkx.planted_partition_graph(8, 25, 0.3, 0.03, seed=0)
    found = communities(networkx.to_scipy_sparse_array(graph), 1, np.random.RandomState(0))
    ours = [np.flatnonzero(found == number) for number in range(found.max() + 1)]
    theirs = networkx.community.louvain_communities(graph, seed=0)
    modularity = networkx.community.modularity
    assert modularity(graph, ours) > modularity(graph, theirs) - 0.01


def test_a_row_is_not_its_own_neighbour_even_among_copies():
    rows = curation.Survey(np.repeat(kinds(10)[0], 6, axis=0)).plain
    nearest = neighbours(rows, 3)
    assert (nearest.rows != np.arange(60)[:, None]).all()
    assert_allclose(nearest.cosines, 1, atol=1e-5)


@pytest.mark.parametrize("n_rows", [0, 1, 2, 3, 5, 30])
@pytest.mark.parametrize("form", ["varied", "identical", "one column"])
def test_few_or_degenerate_rows_get_an_answer_each(n_rows, form):
    X = np.random.default_rng(0).normal(size=(n_rows, 1 if form == "one column" else 8))
    if form == "identical":
        X[:] = 1
    for y in (None, np.zeros(n_rows), np.arange(n_rows) % 3 - 1, np.arange(n_rows) % 2):
        labels, confidence = curation.suggest(X, y)
        doubt, _, isolation = curation.review(X, y)
        for chances in (confidence, doubt, isolation):
            assert chances.shape == labels.shape == (n_rows,)
            assert ((chances >= 0) & (chances <= 1)).all()
        assert len(curation.worth_labelling(X, confidence, 99)) == (confidence < 1).sum()
    members = curation.clusters(X).members()
    assert sum(map(len, members)) == n_rows
    assert all(len(rows) for rows in members)


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (np.ones(4), None, "shape"),
        ([["a"]], None, "numbers"),
        ([[1, np.nan]], None, "NaN"),
        (np.eye(3), [0, 1], "a row for each"),
        (np.eye(3), 2 * np.eye(3), "only 0 and 1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(X, y, cause):
    with pytest.raises(ValueError, match=cause):
        curation.suggest(X, y)


def test_noisy_scores_are_corrected_by_the_rows():
    X, y = kinds()
    scores = 2 * np.eye(6)[y] + np.random.default_rng(0).normal(size=(600, 6)) + 3
    scores[:, 0] += 1  # a name that the model favours
    scores[:3] = -1
    labels, confidence = curation.suggest(X, scores=scores)
    assert (scores.argmax(axis=1) == y).mean() < 0.75
    assert (labels == y)[3:].mean() > 0.95
    assert (labels[:3].tolist(), (confidence[:3] < 0.5).all()) == ([None] * 3, True)
    assert curation.suggest(X[:0], scores=scores[:0]).labels.size == 0
    with pytest.raises(ValueError, match="shape"):
        curation.suggest(X, scores=scores[1:])


def test_strangers_are_told_from_the_bad_luck_of_the_labels():
    rng = np.random.default_rng(0)
    members = rng.lognormal(3, 1, 1000)
    more_members = rng.lognormal(3, 1, 9000)
    strangers = rng.lognormal(0, 1, 2000)
    assert not novelty._are_lower(more_members, members)
    assert not novelty._are_lower(more_members, members[members > np.quantile(members, 0.02)])
    assert novelty._are_lower(np.append(more_members, strangers), members)
