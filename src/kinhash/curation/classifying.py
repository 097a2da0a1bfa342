"""The likeliest class of each row, from one label a class or from thousands.

KinHash's prototypes, which unlabelled rows correct, do best with few labels. The discriminant and
the neighbours' vote do best with many, and where a class has several looks. Held-out labels weigh
them, which also calibrates the result.
"""

import numpy as np
from scipy import optimize, sparse

from kinhash.curation.evidence import WEIGHT_BOUNDS, Evidence, folds_of, weighed
from kinhash.curation.survey import Survey
from kinhash.hashers.core.arrays import Doubles, Indices, Matrix, runs_of, sample_rows
from kinhash.hashers.core.supervision import scaled_tags
from kinhash.hashers.kin.limits import MOST_ROWS
from kinhash.hashers.kin.prototypes import Prototypes, half_smoothed

_N_FOLDS = 3
# The weights of the prototypes and of the other evidence before any label is held out, and how
# firmly they are believed.
_USUAL_WEIGHTS = np.array([0.8, 0, 0, 0, 0])
_WEIGHT_PRIOR = 10
_MISLEADING_LABELS = 0.15  # the chance that a class's only label is of a picture unlike the rest


def classify(survey: Survey, chosen: Indices, tags: sparse.csr_array) -> tuple[Indices, Matrix]:
    """Return each chosen row's likeliest class, and the chance that it is right.

    Parameters
    ----------
    chosen : ndarray of shape (n_chosen,)
        Rows of the survey.
    tags : sparse array of shape (n_chosen, n_classes)
        Their labels, with some for every class.
    """
    columns = np.zeros(len(chosen), np.int64)
    chances = np.ones(len(chosen), np.float32)
    if tags.shape[1] == 1 or len(chosen) == 1:
        return columns, chances

    sizes = tags.sum(axis=0)
    shares = scaled_tags(tags, 1 / tags.sum(axis=1).clip(1))
    from_prototypes = _held_out_logits(survey, chosen, shares)
    others = Evidence(survey, chosen, shares) if sizes.max() > 1 else None

    def evidence_of(some: Indices) -> Matrix:
        own = from_prototypes[None, some]
        return np.concatenate([own, others.of(some)]) if others else own

    weights = _USUAL_WEIGHTS[:1]
    rows_at_once = len(chosen)
    if others:
        rows_at_once = others.rows_at_once
        judges = np.flatnonzero(tags @ (sizes > 1))
        judges = judges[sample_rows(len(judges), rows_at_once, survey.rng())]
        weights = _fitted_weights(evidence_of(judges), tags[judges].toarray())

    for run in runs_of(len(chosen), rows_at_once):
        probabilities = weighed(weights, evidence_of(np.arange(run.start, run.stop)))
        columns[run] = probabilities.argmax(axis=1)
        chances[run] = probabilities.max(axis=1)
    return columns, chances * (1 - _MISLEADING_LABELS / np.square(sizes[columns]))


def _held_out_logits(survey: Survey, chosen: Indices, shares: sparse.csr_array) -> Matrix:
    """A labelled row's are from prototypes that did not see it, unless its class has no other."""
    rows = survey.whitened[chosen]
    folds = folds_of(shares, _N_FOLDS, survey.rng())
    sample = np.union1d(sample_rows(len(rows), MOST_ROWS, survey.rng()), np.hstack(folds))
    fitted_rows = rows[sample]
    guide = half_smoothed(fitted_rows, survey.smoothed[chosen[sample]])
    weights = np.ones(len(sample), np.float32)
    logits = Prototypes.fit(fitted_rows, guide, shares[sample], weights).logits(rows)
    for fold in folds:
        is_outside = ~np.isin(np.arange(len(rows)), fold)
        would_vanish = shares.T @ is_outside == 0
        held = fold[shares[fold] @ would_vanish == 0]
        if len(held):
            kept = scaled_tags(shares[sample], np.isin(sample, held, invert=True).astype(float))
            logits[held] = Prototypes.fit(fitted_rows, guide, kept, weights).logits(rows[held])
    return logits


def _fitted_weights(evidence: Matrix, tags: Matrix) -> Doubles:
    """Maximise the likelihood that the class is one of a row's labels."""

    def loss(weights: Doubles) -> tuple[float, Doubles]:
        probabilities = weighed(weights, evidence)
        # The least bit of doubt in the labels keeps one wrong label from deciding the weights.
        joint = probabilities * (tags + 0.01 / tags.shape[1])
        likelihoods = joint.sum(axis=1, keepdims=True)
        change = weights - _USUAL_WEIGHTS
        value = -np.log(likelihoods).sum(dtype=np.float64) + _WEIGHT_PRIOR * change @ change / 2
        errors = probabilities - joint / likelihoods
        gradient = np.tensordot(evidence, errors, 2) + _WEIGHT_PRIOR * change
        return value / len(tags), gradient / len(tags)

    best = optimize.minimize(loss, _USUAL_WEIGHTS, jac=True, bounds=[(0, None), *WEIGHT_BOUNDS])
    return np.asarray(best.x)
