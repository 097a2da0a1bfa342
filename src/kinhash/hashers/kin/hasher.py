"""The estimator: from views and any supervision to an embedding, and from that to bits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import RandomState
from sklearn.utils.metaestimators import available_if

from kinhash.hashers.core.arrays import Doubles, Matrix, sample_rows
from kinhash.hashers.core.base import Hasher, Seed
from kinhash.hashers.core.scaling import ViewScaler
from kinhash.hashers.core.supervision import Supervision
from kinhash.hashers.core.views import View, take_rows
from kinhash.hashers.kin.coder import Coder
from kinhash.hashers.kin.hyperplanes import fit_planes
from kinhash.hashers.kin.limits import FEW_ROWS, MOST_ROWS
from kinhash.hashers.kin.rows import Sample
from kinhash.hashers.kin.smoother import Smoother
from kinhash.hashers.kin.teaching import teach
from kinhash.hashers.kin.training_set import TrainingSet


def _has_classes(hasher: "KinHash") -> bool:
    return hasattr(hasher, "classes_")


class KinHash(Hasher):
    """An embedding and its codes, from pairs, labels, tags, any mix of them or none.

    It draws each row towards its neighbours, and adds the classes that the supervision shows, as
    far as held-out supervision bears them out. docs/kinhash.md gives the steps.

    Parameters
    ----------
    n_bits : int, default=32
        The length of a code, up to 4,096. The similarity is the same at any length.
    view_weights : sequence of float, optional
        How much each view counts before anything is taught. The views' columns are then taken as
        they are. By default, several views are standardised and count equally.
    open_set : bool, optional
        Whether to protect classes that the supervision does not show, at some cost to those that
        it does. By default, that happens where the unlabelled rows show such classes.
    n_landmarks : int, optional
        Of the kernel. By default, every supervised row up to 3,300, and then fewer as the rows
        grow, down to 1,100. More are slower and a little more accurate.
    smooth : bool, default=True
        Whether to learn from the rows' neighbours. If not, the untaught similarity is exactly the
        centred cosine, and the embedding is as wide as the features.
    random_state : int, RandomState or None, default=None
        Pass an int for the same codes at every fit.

    Attributes
    ----------
    view_weights_ : ndarray of shape (n_views,)
        Each view's learnt weight or, if nothing was learnt, its given one. They sum to 1.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted, or the columns of a matrix of tags that were used. It is set only by a
        fit with labels or tags of at most 1,000 classes.
    coder_ : Coder
        All that was fitted, in a form that works without scikit-learn.
    """

    uses_supervision = True
    fuses_views = True

    def __init__(
        self,
        n_bits: int = 32,
        *,
        view_weights: Sequence[float] | None = None,
        open_set: bool | None = None,
        n_landmarks: int | None = None,
        smooth: bool = True,
        random_state: Seed = None,
    ) -> None:
        self.n_bits = n_bits
        self.view_weights = view_weights
        self.open_set = open_set
        self.n_landmarks = n_landmarks
        self.smooth = smooth
        self.random_state = random_state

    def embed(self, X: Any) -> Matrix:
        """Return the vectors that the codes are cut from.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features), or a list of views

        Returns
        -------
        ndarray of shape (n_rows, n_dimensions), float32
            Rows of unit length, whose inner product is the `similarity`.
        """
        return np.vstack([self.coder_.embed(run) for run in self._in_runs(X)])

    @available_if(_has_classes)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Matrix:
        """Return each row's chance of belonging to each of `classes_`, given that it is in one.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features), or a list of views

        Returns
        -------
        ndarray of shape (n_rows, n_classes), float32
            Each row sums to 1. The chances are calibrated on held-out labels.
        """
        return np.vstack([self.coder_.probabilities(run) for run in self._in_runs(X)])

    def similarity(self, X_query: Any, X_items: Any) -> Matrix:
        """Compare queries with items in real numbers, as for re-ranking a shortlist.

        Parameters
        ----------
        X_query : array-like of shape (n_queries, n_features), or a list of views
        X_items : array-like of shape (n_items, n_features), or a list of views

        Returns
        -------
        ndarray of shape (n_queries, n_items), float32
            From -1 to 1. An item scores 1 against itself.
        """
        queries = list(self._in_runs(X_query))
        return self.coder_.similarity(queries, self._in_runs(X_items))

    def _fit(self, views: list[View], supervision: Supervision, rng: RandomState) -> None:
        self._check_counts("n_landmarks")
        if self.open_set not in (True, False, None):
            raise ValueError(f"open_set must be True, False or None, not {self.open_set!r}.")
        # Teaching has its own stream of random numbers, so that it is the same at any length.
        teaching_rng = RandomState(rng.randint(1 << 31))

        # What the rows themselves show.
        sample = rng.permutation(sample_rows(len(views[0]), MOST_ROWS, rng))
        sampled = take_rows(views, sample)
        coder = Coder(ViewScaler.fit(sampled, self.view_weights))
        if self.smooth:
            coder.smoother, looks = Smoother.fit(coder.plain(sampled), rng)
        else:
            looks = coder.looks(sampled)
        del sampled

        # What the supervision adds.
        training, supervised = TrainingSet.of(supervision, teaching_rng)
        if len(training.linked):
            coder.taught = teach(
                coder,
                views,
                training,
                supervised,
                Sample(sample, looks),
                teaching_rng,
                view_weights=self.view_weights,
                n_landmarks=self.n_landmarks,
                open_set=self.open_set,
            )
        if training.n_classes:
            self.classes_ = supervision.classes
        elif _has_classes(self):
            del self.classes_

        # The bits.
        some = np.arange(min(len(sample), 2 * FEW_ROWS))
        coder.components, coder.intercept = fit_planes(
            coder,
            take_rows(views, sample[some]),
            looks.of(some),
            training.imbalance,
            self.n_bits,
            rng,
        )

        self.coder_ = coder
        if coder.taught is None:
            self.view_weights_ = self._given_weights(len(views))
        else:
            self.view_weights_ = coder.taught.view_weights

    def _project(self, views: list[View]) -> Matrix:
        return self.coder_.project(views)

    def _given_weights(self, n_views: int) -> Doubles:
        weights = np.ones(n_views) if self.view_weights is None else self.view_weights
        return np.asarray(np.divide(weights, np.sum(weights)))
