"""Supervision in the one form that KinHash learns from, and its folds for validation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.random import RandomState
from scipy import sparse

from kinhash.hashers.core.arrays import Indices, Matrix, Pairs, no_pairs, sample_rows
from kinhash.hashers.core.supervision import Supervision, scaled_tags, tagged_rows
from kinhash.hashers.kin.limits import ENOUGH_TO_JUDGE, MOST_LABELS

ERROR_ODDS = 0.1  # that a pair is wrong. It bounds what any one pair can decide.
_MOST_CLASSES = 1000  # more are taught as pairs
_CHANCE_MARGIN = 2  # times a Poisson count's variance
_N_FOLDS = 5
_PARTNERS_A_LABEL = 4


class Fold(NamedTuple):
    """A part of a training set to fit on, and what that leaves out."""

    shown: "TrainingSet"
    held_labelled: Indices  # rows whose labels were hidden
    held_similar: Pairs  # given or drawn from labels. Their first rows, at least, were left out.


@dataclass
class TrainingSet:
    """What is known of the supervised rows. Row numbers count within those rows.

    Attributes
    ----------
    tags : sparse array of shape (n_rows, n_classes)
        Each labelled row sums to 1.
    similar, dissimilar : ndarray of shape (n_pairs, 2)
    """

    tags: sparse.csr_array
    similar: Pairs
    dissimilar: Pairs

    @classmethod
    def of(cls, supervision: Supervision, rng: RandomState) -> tuple[Self, Indices]:
        """Return the training set, and its rows of X, which rise."""
        labelled = supervision.labelled
        tags = supervision.tags
        similar = supervision.similar
        if tags.shape[1] > _MOST_CLASSES:
            similar = np.vstack([similar, _draw_partners(tags, labelled, labelled, rng)])
            labelled = np.empty(0, np.int64)
            tags = sparse.csr_array((tags.shape[0], 0), dtype=np.float32)
        labelled = labelled[sample_rows(len(labelled), MOST_LABELS, rng)]
        similar = _distinct_sample(similar, rng)
        dissimilar = _distinct_sample(supervision.dissimilar, rng)

        rows = np.unique(np.hstack([labelled, similar.ravel(), dissimilar.ravel()]))
        tags = tags[rows]
        share_of_each_tag = np.where(np.isin(rows, labelled), 1 / tags.sum(axis=1).clip(1), 0)
        training = cls(
            tags=scaled_tags(tags, share_of_each_tag),
            similar=np.searchsorted(rows, similar),
            dissimilar=np.searchsorted(rows, dissimilar),
        )
        return training, rows

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return int(self.tags.shape[0])

    @property
    def n_classes(self) -> int:
        """The number of distinct labels and tags."""
        return int(self.tags.shape[1])

    @property
    def labelled(self) -> Indices:
        """The rows that have a label or tag."""
        return tagged_rows(self.tags)

    @property
    def labels_a_class(self) -> float:
        """The mean number of labelled rows for each class, or 0 with no labels."""
        return len(self.labelled) / max(self.n_classes, 1)

    @property
    def linked(self) -> Indices:
        """The rows that a label or a similar pair speaks of."""
        return np.union1d(self.labelled, self.similar)

    @property
    def imbalance(self) -> float:
        """From 0, where the classes' sizes differ no more than chance explains, towards 1."""
        sizes = self.tags.sum(axis=0)
        if len(sizes) < 2 or sizes.var() == 0:
            return 0.0
        explained_by_chance = _CHANCE_MARGIN * float(sizes.mean() / sizes.var(ddof=1))
        return max(1 - explained_by_chance, 0.0)

    def sum_over_partners(self, values: Matrix) -> Matrix:
        """Return, for each row, the sum of `values` over the rows that it is like.

        Both have shape (n_rows, n_columns). A labelled row's partner is the mean of the others
        in its class.
        """
        ones = np.ones(len(self.similar), np.float32)
        links = sparse.csr_array((ones, tuple(self.similar.T)), shape=(self.n_rows, self.n_rows))
        sums: Matrix = links @ values + links.T @ values
        if self.tags.nnz:
            n_others = (self.tags.sum(axis=0) - 1).clip(1)
            averaging = self.tags @ sparse.diags_array(1 / n_others)
            class_sums = self.tags.T @ values
            own_share = (averaging * self.tags).sum(axis=1)
            sums += averaging @ class_sums - own_share[:, None] * values
        return sums

    def row_weights(self) -> Matrix:
        """Return how much is said of each row: 1 for its label, and 1 for each similar pair."""
        from_pairs = np.bincount(self.similar.ravel(), minlength=self.n_rows)
        return np.asarray(from_pairs + self.tags.sum(axis=1), np.float32)

    def folds(self, rng: RandomState) -> Iterator[Fold]:
        """Hold out a fifth at a time, until there is enough to validate on.

        A label that is alone in its class is never held out, since nothing could predict it.
        """
        labelled = self._shuffled_within_classes(rng)
        is_shared = (self.tags > 0).sum(axis=0) > 1
        labelled = labelled[self.tags[labelled] @ is_shared > 0]
        similar = rng.permutation(self.similar)
        dissimilar = rng.permutation(self.dissimilar)
        n_held_out = 0
        for fold in range(_N_FOLDS):
            held = slice(fold, None, _N_FOLDS)
            from_labels = self._validation_partners(labelled[held], labelled, rng)
            both_ways = [similar[held], np.fliplr(similar[held])]
            held_similar = np.vstack([*both_ways, from_labels])

            keeps_label = np.ones(self.n_rows)
            keeps_label[labelled[held]] = 0
            keeps_label[similar[held]] = 0
            rest = replace(
                self,
                tags=scaled_tags(self.tags, keeps_label),
                similar=np.delete(similar, held, axis=0),
                dissimilar=np.delete(dissimilar, held, axis=0),
            )
            if len(held_similar) and len(rest.linked):
                yield Fold(rest, labelled[held], held_similar)
            n_held_out += len(labelled[held]) + 2 * len(similar[held])
            if n_held_out >= ENOUGH_TO_JUDGE:
                return

    def _shuffled_within_classes(self, rng: RandomState) -> Indices:
        """Dealt to the folds in this order, most of each class is left in every fit."""
        labelled = self.labelled
        first_tags = self.tags.indices[self.tags.indptr[labelled]]
        return labelled[np.lexsort((rng.rand(len(labelled)), first_tags))]

    def _validation_partners(self, held: Indices, labelled: Indices, rng: RandomState) -> Pairs:
        """The fit knows its own rows too well, so they are partners only where no other is."""
        firsts = held.repeat(_PARTNERS_A_LABEL)
        among_held = _draw_partners(self.tags, firsts, held, rng)
        unpaired = firsts[~np.isin(firsts, among_held[:, 0])]
        from_fitted = _draw_partners(self.tags, unpaired, labelled, rng)
        return np.unique(np.vstack([among_held, from_fitted]), axis=0)


def _draw_partners(
    tags: sparse.csr_array, rows: Indices, among: Indices, rng: RandomState
) -> Pairs:
    """Pair each of `rows` with another of `among` that shares a random tag of it, if one does."""
    if not len(rows):
        return no_pairs()
    n_tags = np.diff(tags.indptr)[rows]
    tag = tags.indices[tags.indptr[rows] + rng.randint(n_tags)]
    by_tag = tags[among].tocsc()
    starts = by_tag.indptr[tag]
    n_members = np.diff(by_tag.indptr)[tag]
    # Draw from all but the tag's last member, which stands in where a row draws itself.
    drawn = among[by_tag.indices[starts + rng.randint((n_members - 1).clip(1))]]
    last = among[by_tag.indices[starts + n_members - 1]]
    partners = np.where(drawn == rows, last, drawn)
    pairs = np.column_stack([rows, partners])
    return np.asarray(pairs[n_members > 1])


def _distinct_sample(pairs: Pairs, rng: RandomState) -> Pairs:
    """A pair that is given twice would be both learnt from and held out."""
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    pairs = np.unique(np.sort(pairs, axis=1), axis=0)
    return pairs[sample_rows(len(pairs), MOST_LABELS // 2, rng)]
