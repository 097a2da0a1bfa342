"""KinHash's mathematics, and what it promises of any supervision."""

import tracemalloc

import faiss
import numpy as np
import pandas as pd
import pytest
from helpers import blobs, pairs_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg
from scipy.optimize import approx_fprime
from sklearn.datasets import load_digits

import kinhash
from kinhash.evaluation import score_codes, similarity_map
from kinhash.hashers import MFKH, KinHash
from kinhash.hashers.core.linalg import unit_rows
from kinhash.hashers.core.supervision import Supervision
from kinhash.hashers.kin.basis import Basis
from kinhash.hashers.kin.heads import softmax
from kinhash.hashers.kin.latent_classes import Likelihood
from kinhash.hashers.kin.metric import JITTER, Metric, kernel_on
from kinhash.hashers.kin.mix import Mix, class_vectors
from kinhash.hashers.kin.smoother import Looks
from kinhash.hashers.kin.training_set import TrainingSet

DIGITS, LABELS = load_digits(return_X_y=True)
TRAIN = slice(0, 1400)
TEST = slice(1400, None)


def training_set_of(n_rows, **supervision):
    parsed = Supervision.parse(n_rows, **supervision)
    training, rows = TrainingSet.of(parsed, np.random.RandomState(0))
    assert len(rows) == n_rows
    return training


def hamming_map(fitted):
    codes = fitted.transform(DIGITS)
    return score_codes(codes[TEST], codes[TRAIN], LABELS[TEST], LABELS[TRAIN]).map


def maps(n_bits=32, **supervision):
    """KinHash's mAP by Hamming distance, and by `similarity`."""
    fitted = KinHash(n_bits, random_state=0).fit(DIGITS[TRAIN], **supervision)
    similarity = fitted.similarity(DIGITS[TEST], DIGITS[TRAIN])
    return np.array([hamming_map(fitted), similarity_map(similarity, LABELS[TEST], LABELS[TRAIN])])


def some_labels(count):
    return np.where(np.random.default_rng(0).permutation(1400) < count, LABELS[TRAIN], -1)


@pytest.fixture(scope="module")
def untaught():
    return maps()


def test_the_leave_one_out_error_and_its_gradient_are_right():
    views, y = blobs(40)
    X = np.hstack(views).astype("f4")
    Y = np.eye(4)[y]
    landmarks = np.arange(0, 40, 3)
    metric = Metric.untuned([12, 8], X.var(axis=0, dtype="f8"), np.ones(20))
    metric.settings += [0.3, -0.5, 0.4, 0.7, 0.2]
    value, gradient = metric.log_error(X, landmarks, Y)
    K = kernel_on((X * metric.scales())[landmarks])(X * metric.scales()).astype("f8")
    norm = metric.ridge * (K[landmarks] + JITTER * np.eye(len(landmarks)))
    errors = []
    for row in range(40):
        rest = np.delete(K, row, axis=0)
        wanted = np.delete(Y, row, axis=0)
        errors.append(Y[row] - K[row] @ np.linalg.solve(rest.T @ rest + norm, rest.T @ wanted))
    assert value == pytest.approx(np.log(np.square(errors).sum()), abs=1e-5)

    def error(settings):
        metric.settings = settings
        return metric.log_error(X, landmarks, Y)[0]

    assert_allclose(gradient, approx_fprime(metric.settings, error, 2e-3), atol=3e-3)


@pytest.mark.parametrize("are_labels", [False, True])
def test_the_latent_classes_gradient_is_the_likelihoods(are_labels):
    y = np.arange(12) % 3
    training = training_set_of(12, y=np.where(np.arange(12) < 6, y, -1), **pairs_of(y, 16))
    a, b = training.similar.T
    c, d = training.dissimilar.T

    def likelihood(logits):
        p = softmax(logits.reshape(12, 3))
        pairs = np.log((p[a] * p[b] / p[np.r_[a, b]].mean(axis=0)).sum(axis=1)).sum()
        pairs += np.log(1.1 - (p[c] * p[d]).sum(axis=1)).sum()
        return pairs + np.log(p[range(6), y[:6]]).sum() if are_labels else pairs

    logits = np.random.default_rng(0).normal(size=(12, 3))
    gradient = Likelihood(training).gradient(logits, are_labels)
    assert_allclose(gradient.ravel(), approx_fprime(logits.ravel(), likelihood), atol=1e-5)


def test_the_directions_solve_the_generalised_eigenproblem():
    (X,), y = blobs(200, widths=[10])
    training = training_set_of(200, **pairs_of(y, 600))
    landmarks = np.arange(40)
    scaled = (X / 5).astype("f4")
    K = kernel_on(scaled[landmarks])(scaled)
    basis = Basis.of(K, K[landmarks], training, ridge=1.0)
    found = basis.directions(training, 3, np.random.RandomState(0))
    values, vectors = linalg.eigh(basis.K.T @ training.sum_over_partners(basis.K), basis.scatter)
    assert linalg.subspace_angles(basis.K @ found, basis.K @ vectors[:, -3:]).max() < 0.05
    assert_allclose(
        np.sqrt(np.diag(found.T @ basis.scatter @ found)), np.flip(values)[:3], rtol=0.01
    )


def test_a_folds_basis_is_the_one_that_its_rows_alone_give():
    (X,), y = blobs(60, widths=[10])
    training = training_set_of(60, y=y)
    rest = next(training.folds(np.random.RandomState(0))).shown
    K = kernel_on((X[:20] / 5).astype("f4"))(X / 5)
    whole = Basis.of(K.copy(), K[:20], training, ridge=1.0)
    wanted = Basis.of(K.copy(), K[:20], rest, ridge=1.0)
    with whole.for_fold(training, rest) as lent:
        assert_allclose(lent.K, wanted.K, atol=1e-5)
        assert_allclose(lent.scatter, wanted.scatter, atol=1e-4)
    assert_allclose(whole.K + whole.mean, K, atol=1e-5)


@pytest.mark.parametrize("share", [0.8, 1])
def test_a_bold_mix_ranks_a_sure_classmate_above_an_equally_doubtful_item(share):
    doubtful = [0.5, 0.2, 0.2, 0.1]
    classes = class_vectors([np.array([doubtful, doubtful, [1, 0, 0, 0]])])
    rows = unit_rows(np.random.default_rng(0).normal(size=(3, 256)))
    embedding = Mix(share).embed(classes, None, Looks(rows, rows, None), trust=np.ones((3, 1)))
    itself, to_doubtful, to_sure = embedding @ embedding[0]
    assert itself == pytest.approx(1)
    assert to_sure > to_doubtful + 0.1


def test_a_cautious_mix_leaves_untrusted_items_as_they_were():
    rng = np.random.default_rng(0)
    classes = class_vectors([rng.dirichlet(np.ones(4), 6)])
    rows = unit_rows(rng.normal(size=(6, 5)))
    embedding = Mix(0.35).embed(classes, None, Looks(rows, rows, None), trust=np.zeros((6, 1)))
    assert_allclose(embedding @ embedding.T, rows @ rows.T, atol=1e-6)


def test_no_fold_learns_from_what_it_holds_out():
    y = np.arange(60) % 3
    given = pairs_of(y, 200)
    given["similar"] = np.vstack([given["similar"], given["similar"][:, ::-1]])
    for rest, _, held in training_set_of(60, y=y, **given).folds(np.random.RandomState(0)):
        assert (y[held[:, 0]] == y[held[:, 1]]).all()
        assert not np.isin(held[:, 0], rest.labelled).any()
    for rest, _, held in training_set_of(60, **given).folds(np.random.RandomState(0)):
        assert not set(map(frozenset, held)) & set(map(frozenset, rest.similar))


def test_unsmoothed_it_is_the_centred_cosine_and_smoothed_it_beats_that_and_faiss(untaught):
    fitted = KinHash(smooth=False, random_state=0).fit(DIGITS)
    centred = DIGITS - DIGITS.mean(axis=0)
    unit = centred / np.linalg.norm(centred, axis=1)[:, None]
    assert_allclose(fitted.similarity(DIGITS[:5], DIGITS), unit[:5] @ unit.T, atol=1e-5)
    plain = similarity_map(unit[TEST] @ unit[TRAIN].T, LABELS[TEST], LABELS[TRAIN])
    assert untaught[1] > plain + 0.1
    peer = faiss.ITQTransform(64, 32, True)
    peer.train(DIGITS[TRAIN].astype("f4"))
    codes = np.packbits(peer.apply(DIGITS.astype("f4")) > 0, axis=1)
    assert untaught[0] > score_codes(codes[TEST], codes[TRAIN], LABELS[TEST], LABELS[TRAIN]).map


@pytest.mark.parametrize("form", ["labels", "tags", "pairs", "mix"])
def test_every_form_of_supervision_beats_none_and_the_papers_method(form, untaught):
    y = some_labels(200)
    pairs = pairs_of(LABELS[TRAIN], 300)
    tags = np.column_stack([y[:, None] == np.arange(10), (y == 3) & (np.arange(1400) % 2 == 0)])
    given = {"labels": {"y": y}, "tags": {"y": tags}, "pairs": pairs, "mix": {"y": y} | pairs}[form]
    taught = maps(**given)
    assert (1 - taught < 0.7 * (1 - untaught)).all()
    assert taught[0] > hamming_map(MFKH(random_state=0).fit(DIGITS[TRAIN], **given)) + 0.15


@pytest.mark.parametrize("count", [1, 3, 10, 30])
def test_thin_supervision_does_no_harm(count):
    # At 32 bits, a slight change in the embedding can turn the rotation, and the mAP by 0.01.
    untaught = maps(128)
    assert (maps(128, **pairs_of(LABELS[TRAIN], count)) > untaught - 0.01).all()
    assert (maps(128, y=some_labels(count + 3)) > untaught - 0.01).all()


def test_most_of_the_gain_survives_a_tenth_of_wrong_pairs(untaught):
    right = pairs_of(LABELS[TRAIN], 400)
    similar = np.vstack([right["dissimilar"][:40], right["similar"][40:]])
    dissimilar = np.vstack([right["similar"][:40], right["dissimilar"][40:]])
    wrong = maps(similar=similar, dissimilar=dissimilar)
    assert (wrong - untaught > 0.6 * (maps(**right) - untaught)).all()


def test_the_class_probabilities_are_right_calibrated_and_saved(tmp_path):
    names = np.array(list("jihgfedcba"))
    y = some_labels(100)
    KinHash(random_state=0).fit(DIGITS[TRAIN], np.where(y < 0, "", names[y])).save(tmp_path / "m")
    fitted = kinhash.load(tmp_path / "m")
    assert fitted.classes_.tolist() == sorted(names)
    chances = fitted.predict_proba(DIGITS[TEST])
    assert_allclose(chances.sum(axis=1), 1, atol=1e-6)
    accuracy = np.mean(fitted.classes_[chances.argmax(axis=1)] == names[LABELS[TEST]])
    assert accuracy > 0.88
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.07)
    assert not hasattr(fitted.fit(DIGITS[:50]), "predict_proba")


def test_random_labels_change_nothing(untaught):
    y = np.random.default_rng(0).permutation(some_labels(300))
    assert maps(y=y)[1] > untaught[1] - 0.005


def test_more_bits_are_no_worse_and_leave_the_similarity_alone():
    hamming, real = np.transpose([maps(n_bits, y=some_labels(150)) for n_bits in (4, 16, 128)])
    assert (np.diff(hamming) > -0.005).all()
    assert_array_equal(real, real[0])


def test_classes_that_were_never_shown_keep_their_neighbours():
    queries = np.flatnonzero(LABELS >= 5)[:300]

    def precision(hasher):
        nearest = np.argsort(-hasher.similarity(DIGITS[queries], DIGITS))[:, 1:11]
        return (LABELS[nearest] == LABELS[queries, None]).mean()

    taught = KinHash(random_state=0).fit(DIGITS, np.where(LABELS < 5, LABELS, -1))
    assert taught.coder_.taught.mix.is_cautious
    assert precision(taught) > precision(KinHash(random_state=0).fit(DIGITS)) - 0.005


@pytest.mark.parametrize("labels_a_class", [3, 10])
def test_labelling_half_of_many_classes_costs_the_others_no_precision(labels_a_class):
    (X,), y = blobs(2000, 40, [48], spread=1.5)
    shown = np.full(2000, -1)
    for label in range(20):
        shown[np.flatnonzero(y == label)[:labels_a_class]] = label

    def precision(*supervision):
        hasher = KinHash(open_set=True, random_state=0).fit(X, *supervision)
        nearest = np.argsort(-hasher.similarity(X[y >= 20], X))[:, 1:11]
        return (y[nearest] == y[y >= 20, None]).mean()

    assert precision(shown) > precision() - 0.005


@pytest.mark.parametrize("open_set", [False, True])
def test_an_item_and_its_copy_come_first_and_saving_keeps_that(open_set, tmp_path):
    fitted = KinHash(open_set=open_set, random_state=0).fit(DIGITS[TRAIN], some_labels(300))
    copies = DIGITS[TEST] + np.random.default_rng(0).random(DIGITS[TEST].shape) / 4
    values = fitted.similarity(DIGITS[TEST], np.vstack([DIGITS, copies]))
    embedded = fitted.embed(np.vstack([DIGITS, copies]))
    assert_allclose(values, embedded[1400:1797] @ embedded.T, atol=1e-4)
    own = np.arange(1400, 1797)
    assert_array_equal(np.sort(np.argsort(-values)[:, :2]), np.column_stack([own, own + 397]))
    assert_allclose(values[:, own].diagonal(), 1, atol=1e-5)
    fitted.save(tmp_path / "model")
    assert_array_equal(
        kinhash.load(tmp_path / "model").similarity(DIGITS[TEST], copies),
        fitted.similarity(DIGITS[TEST], copies),
    )


@pytest.mark.parametrize("form", ["labels", "pairs"])
def test_a_view_of_noise_gets_the_least_weight(form):
    views, y = blobs(600, spread=1.5)
    noise = np.random.default_rng(1).normal(size=(600, 10))
    given = {"y": y} if form == "labels" else pairs_of(y, 400)
    *useful, last = KinHash(random_state=0).fit([*views, noise], **given).view_weights_
    assert last < 0.8 * min(useful)
    assert sum(useful) + last == pytest.approx(1)


def test_thousands_of_classes_are_taught_as_pairs():
    (X,), y = blobs(2200, 1100, [12], spread=0.1)
    X = np.hstack([X, 2 * np.random.default_rng(1).normal(size=(2200, 3))])
    fits = (KinHash(random_state=0, n_landmarks=300).fit(X, *given) for given in ([], [y]))
    before, after = (
        similarity_map(f.similarity(X[:200], X[1100:]), y[:200], y[1100:]) for f in fits
    )
    assert after > before + 0.1


def test_encoding_streams():
    fitted = KinHash(random_state=0).fit(DIGITS[TRAIN], some_labels(50))
    peaks = []
    for repeats in (5, 25):
        many = np.tile(DIGITS, (repeats, 1))
        tracemalloc.start()
        fitted.transform(many)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


@pytest.mark.parametrize("seed", range(8))
def test_two_rows_that_share_one_of_their_tags_fit(seed):
    fitted = KinHash(4, random_state=seed).fit(np.eye(2), [[1, 0, 1], [0, 1, 1]])
    assert_allclose(fitted.similarity(np.eye(2), np.eye(2)), [[1, -1], [-1, 1]], atol=1e-5)


def test_a_kernel_of_low_rank_fits():
    rows = np.arange(2000)
    points = np.random.default_rng(0).normal(size=(4, 64))[rows % 4]
    codes = KinHash(random_state=0).fit_transform(points, rows % 2)[:100]
    assert score_codes(codes, codes, rows[:100] % 2, rows[:100] % 2).map == pytest.approx(1)


@pytest.mark.parametrize("noise", ["a timestamp", "one wild cell"])
def test_a_loud_column_does_not_make_everything_a_copy(noise):
    X, y = load_digits(return_X_y=True)
    if noise == "a timestamp":
        X = np.column_stack([X, np.random.default_rng(0).uniform(1.7e9, 1.8e9, len(X))])
    else:
        X[0, 10] = 1e7
    hasher = KinHash(random_state=0).fit(X[:600], y[:600])
    assert similarity_map(hasher.similarity(X[600:700], X[:600]), y[600:700], y[:600]) > 0.9


def test_one_large_class_is_not_cut_up():
    X, y = load_digits(return_X_y=True)
    y = np.minimum(y, 3)
    is_query = np.arange(len(y)) % 4 == 0
    shown = np.where(np.arange(len(y)) % 3, -1, y)
    codes = KinHash(random_state=0).fit(X[~is_query], shown[~is_query]).transform(X)
    assert score_codes(codes[is_query], codes[~is_query], y[is_query], y[~is_query]).map > 0.98


@pytest.mark.parametrize("blank", [None, "", np.nan, -1.0])
def test_a_blank_among_words_is_no_class(blank):
    tags = Supervision.parse(4, np.array(["a", blank, "b", blank], object)).tags
    assert_array_equal(tags.toarray(), [[1, 0], [0, 0], [0, 1], [0, 0]])


def test_a_data_frame_in_another_order_is_refused():
    frame = pd.DataFrame(blobs()[0][0]).add_prefix("c")
    hasher = KinHash(random_state=0).fit(frame)
    with pytest.raises(ValueError, match="another order"):
        hasher.transform(frame.iloc[:, ::-1])
