"""Weighing a head's evidence, so that its probabilities are as sure as held-out rows bear out."""

from collections.abc import Sequence

import numpy as np

from kinhash.hashers.core.arrays import Doubles, Matrix, row_dots
from kinhash.hashers.kin.heads import weighed
from kinhash.hashers.kin.training_set import ERROR_ODDS
from kinhash.hashers.kin.validation import Trial

_USUAL_TOTAL = 1.3  # of a head's weights
_FIRMNESS = 12  # nats, for a unit of squared distance from the usual weights


def usual_weights(n_kinds: int) -> Doubles:
    """Return the weights of a head's kinds of evidence, before anything is held out."""
    return np.full(n_kinds, _USUAL_TOTAL / n_kinds)


def likeliest_weights(trials: Sequence[Trial], head: int, *, is_latent: bool) -> Doubles:
    """Return the weights of that head's evidence, under a Gaussian prior about the usual ones."""
    from scipy.optimize import minimize

    usual = usual_weights(len(trials[0].opinions.evidence[head]))
    log_likelihood = _of_pairs if is_latent else _of_labels

    def loss(weights: Doubles) -> float:
        moved = weights - usual
        total = float(_FIRMNESS * moved @ moved)
        for trial in trials:
            total -= log_likelihood(weighed(trial.opinions.evidence[head], weights), trial)
        return total

    # The likelihood is summed from float32, so its slope needs a long step.
    options = {"eps": 1e-3, "ftol": 1e-4}
    bounds = [(0, None)] * len(usual)
    return np.asarray(minimize(loss, usual, method="L-BFGS-B", bounds=bounds, options=options).x)


def _of_labels(probabilities: Matrix, trial: Trial) -> float:
    """Return the log-likelihood of a trial's labels, given its rows' probabilities."""
    labels = trial.tags.tocoo()
    return float(np.sum(labels.data * np.log(probabilities[labels.coords]), dtype=np.float64))


def _of_pairs(probabilities: Matrix, trial: Trial) -> float:
    """Return the log of how much likelier a trial's pairs are to share a class than by chance."""
    first = probabilities[trial.pairs[:, 0]]
    second = probabilities[trial.pairs[:, 1]]
    prior = probabilities[trial.negatives].mean(axis=0)
    lifts = row_dots(first, second) / (first @ prior)
    return float(np.log(lifts + ERROR_ODDS).sum(dtype=np.float64))
