"""Classifying from a few labels: a mean for each class, which the unlabelled rows correct."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from kinhash._util.archive import Storable
from kinhash.hashers.core.arrays import Matrix
from kinhash.hashers.core.linalg import gram, unit_rows
from kinhash.hashers.kin.heads import softmax
from kinhash.hashers.kin.smoother import whitening

_SHARPNESS = 20  # logits for a unit of cosine
_N_ROUNDS = 6
_LABEL_WEIGHT = 0.1  # of each label in a prototype, beside 1 for the mean of all its members
_MOST_OFFSET = 3  # evening out the classes settles close calls, and cannot split a large class


@dataclass
class Prototypes(Storable):
    """A linear discriminant, from labels and from guesses at the unlabelled rows' classes.

    Attributes
    ----------
    axes : ndarray of shape (n_dimensions, n_dimensions)
        They whiten the rows within the classes.
    means : ndarray of shape (n_classes, n_dimensions)
        On those axes, at unit length.
    offsets : ndarray of shape (n_classes,)
    """

    axes: Matrix
    means: Matrix
    offsets: Matrix

    @classmethod
    def fit(cls, rows: Matrix, guide: Matrix, tags: sparse.csr_array, weights: Matrix) -> Self:
        """Share the unlabelled rows among the classes, and then tell those classes apart.

        Parameters
        ----------
        rows : ndarray of shape (n_rows, n_dimensions)
            What is to be classified.
        guide : ndarray of shape (n_rows, n_axes)
            The same rows, from `half_smoothed`. The sharing out is done among these.
        tags : sparse array of shape (n_rows, n_classes)
            A labelled row sums to 1, and an unlabelled one is empty.
        weights : ndarray of shape (n_rows,)
            How far each unlabelled row is of any of the classes, from 0 to 1.
        """
        members = tags.toarray()
        offsets = np.zeros(tags.shape[1], np.float32)
        for _ in range(_N_ROUNDS):
            cosines = guide @ _class_means(guide, members, tags).T
            members = _memberships(_SHARPNESS * cosines + offsets, tags, weights)
            offsets = _evened(offsets, members, tags)

        sums = members.T @ rows
        between = gram(sums, sums / members.sum(axis=0).clip(1e-6)[:, None])
        within = gram(rows * np.sqrt(members.sum(axis=1, keepdims=True))) - between
        axes = whitening(within, len(rows))
        whitened = unit_rows(rows @ axes)
        means = _class_means(whitened, members, tags)
        members = _memberships(_SHARPNESS * (whitened @ means.T) + offsets, tags, weights)
        return cls(axes, means, _evened(offsets, members, tags))

    def logits(self, rows: Matrix) -> Matrix:
        """Return (n_rows, n_classes)."""
        cosines = unit_rows(rows @ self.axes) @ self.means.T
        return np.asarray(_SHARPNESS * cosines + self.offsets)


def half_smoothed(whitened: Matrix, smoothed: Matrix) -> Matrix:
    """Return the rows that class means classify best: smoothing alone blurs sibling classes."""
    return unit_rows(whitened + smoothed)


def _class_means(rows: Matrix, members: Matrix, tags: sparse.csr_array) -> Matrix:
    return unit_rows(np.asarray(unit_rows(members.T @ rows) + _LABEL_WEIGHT * (tags.T @ rows)))


def _memberships(logits: Matrix, tags: sparse.csr_array, weights: Matrix) -> Matrix:
    """Return each row's share in each class. A labelled row's is its tags."""
    is_unlabelled = np.diff(tags.indptr) == 0
    members = softmax(logits)
    members *= np.where(is_unlabelled, weights, 0)[:, None]
    labels = tags.tocoo()
    members[labels.coords] = labels.data
    return members


def _evened(offsets: Matrix, members: Matrix, tags: sparse.csr_array) -> Matrix:
    """Move the offsets, so that the classes' sizes near the proportions of their labels."""
    sizes = members.sum(axis=0) + 1
    n_labels = tags.sum(axis=0) + 1
    excess = np.log(sizes / sizes.sum()) - np.log(n_labels / n_labels.sum())
    return np.asarray((offsets - excess).clip(-_MOST_OFFSET, _MOST_OFFSET), np.float32)
