"""Class probabilities, from several kinds of evidence that are each weighed by their record."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kinhash._util.archive import Storable
from kinhash.hashers.core.arrays import Doubles, Matrix

_LEAST_LOGIT = -30  # smaller probabilities would be subnormal in products, which is slow


def softmax(logits: Matrix) -> Matrix:
    """Turn each row of (n_rows, n_classes) into probabilities, none of them vanishingly small."""
    values: Matrix = logits - logits.max(axis=1, keepdims=True)
    np.maximum(values, _LEAST_LOGIT, out=values)
    np.exp(values, out=values)
    values /= values.sum(axis=1, keepdims=True)
    return values


def weighed(evidence: Matrix, weights: Doubles) -> Matrix:
    """From logits of shape (n_kinds, n_rows, n_classes), return the probabilities of their sum."""
    # BLAS would round a row differently according to its place.
    return softmax((weights.astype(np.float32)[:, None, None] * evidence).sum(axis=0))


@dataclass
class Head(Storable):
    """One set of classes, labelled or latent.

    Attributes
    ----------
    start : int
        Where its logits begin among the kernel regression's outputs.
    votes : ndarray of shape (n_opinions, n_anchors, n_classes)
        For each opinion, the mean over the rows around each of the smoother's anchors.
    weights : ndarray of shape (2 * n_opinions,)
        Of each kind of evidence. They set the softmax's temperature too.
    """

    start: int
    votes: Matrix
    weights: Doubles

    @property
    def width(self) -> int:
        """The number of classes."""
        return int(self.votes.shape[2])

    def evidence(self, outputs: Matrix, links: sparse.csr_array, *further: Matrix) -> Matrix:
        """Return (n_kinds, n_rows, n_classes): each opinion, and then the neighbours' of each.

        The opinions are this head's columns of `outputs`, and any `further` logits.
        """
        own = outputs[:, self.start : self.start + self.width]
        neighbours = [links @ one for one in self.votes]
        return np.stack([own, *further, *neighbours])
