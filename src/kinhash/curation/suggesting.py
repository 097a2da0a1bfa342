"""A label and a confidence for each row, or no label where it fits no class."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from kinhash.curation.classifying import classify
from kinhash.curation.labels import parse_labels
from kinhash.curation.refining import refined
from kinhash.curation.survey import Survey, as_survey
from kinhash.hashers.core.arrays import Matrix
from kinhash.hashers.kin.limits import FEW_ROWS
from kinhash.hashers.kin.novelty import NoveltyDetector

_SUREST = 0.999  # 1 is kept for what the user said


class Suggestions(NamedTuple):
    """The result of `suggest`. A labelled row has its own label, with a confidence of 1.

    Attributes
    ----------
    labels : ndarray of objects, of shape (n_rows,)
        None where a row fits no class.
    confidence : ndarray of shape (n_rows,)
        The chance that the label is right; with no label, that the row is of some class after all.
    """

    labels: NDArray[np.object_]
    confidence: Matrix


def suggest(
    X: ArrayLike | Survey, y: Any = None, *, scores: ArrayLike | None = None
) -> Suggestions:
    """Label the unlabelled rows, from the labels of others or from another model's scores.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features), or Survey
    y : array-like of shape (n_rows,) or (n_rows, n_tags)
        Labels, with -1 or None for none; or 0/1 tags, whose classes are the columns' numbers.
    scores : array-like of shape (n_rows, n_classes)
        In place of `y`: logits, whose classes are the columns' numbers. A row with all of them
        below 0 fits no class.
    """
    survey = as_survey(X)
    if scores is not None:
        if y is not None:
            raise ValueError("Give y or scores, and not both.")
        return _from_scores(survey, np.asarray(scores, np.float32))

    labels = parse_labels(y, len(survey))
    if not len(labels.classes):
        return Suggestions(np.full(len(survey), None), np.zeros(len(survey), np.float32))

    detector = NoveltyDetector(survey.smoothed, labels.tags, survey.sample(FEW_ROWS), survey.rng())
    chance_to_fit = detector.inlier_scores(survey.smoothed, np.arange(len(survey)))
    is_labelled = np.diff(labels.tags.indptr) > 0
    # Strangers are left out, or they would draw some class's mean towards themselves.
    members = np.flatnonzero(is_labelled | (chance_to_fit >= 0.5))
    likeliest, chance = classify(survey, members, labels.tags[members])

    columns = np.full(len(survey), -1)
    columns[members] = likeliest
    confidence = np.minimum(chance_to_fit, _SUREST)
    confidence[members] *= chance

    labelled = np.flatnonzero(is_labelled)
    columns[labelled] = labels.tags.indices[labels.tags.indptr[labelled]]
    confidence[labelled] = 1
    return Suggestions(labels.named(columns), confidence.astype(np.float32))


def _from_scores(survey: Survey, scores: Matrix) -> Suggestions:
    if scores.ndim != 2 or len(scores) != len(survey) or not scores.shape[1]:
        raise ValueError(f"scores must have shape ({len(survey)}, n_classes), not {scores.shape}.")
    if not np.isfinite(scores).all():
        raise ValueError("scores contains NaN or infinity.")
    best = scores.max(axis=1)
    fits = best >= 0
    labels = np.full(len(survey), None)
    confidence = np.minimum(expit(best), _SUREST)
    if fits.any():
        probabilities = refined(survey, scores, fits)[fits]
        labels[fits] = probabilities.argmax(axis=1).tolist()
        confidence[fits] = np.minimum(confidence[fits], probabilities.max(axis=1))
    return Suggestions(labels, confidence)
