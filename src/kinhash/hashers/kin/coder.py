"""A fitted KinHash, with no checks on its input. It loads a second sooner than an estimator."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from kinhash._util.archive import Storable
from kinhash.hashers.core.arrays import Matrix
from kinhash.hashers.core.linalg import unit_rows
from kinhash.hashers.core.scaling import ViewScaler
from kinhash.hashers.core.views import View
from kinhash.hashers.kin.former import FormerTaught
from kinhash.hashers.kin.smoother import Looks, Smoother
from kinhash.hashers.kin.taught import Taught


@dataclass
class Coder(Storable, renamed={"joiner": "scaler"}):
    """Maps views to an embedding, and that to bits. Views are float arrays, as in the fit.

    Attributes
    ----------
    scaler : ViewScaler
        Joins the views for the plain cosine.
    smoother : Smoother or None
        What the rows themselves showed. With None, their plain cosine is kept.
    taught : Taught or None
        What the supervision added, if anything.
    components : ndarray of shape (n_dimensions, n_bits)
        The hyperplanes, in the embedding.
    intercept : ndarray of shape (n_bits,)
    """

    scaler: ViewScaler
    smoother: Smoother | None = None
    taught: Taught | FormerTaught | None = None
    components: Matrix = field(default_factory=lambda: np.empty((0, 0), np.float32))
    intercept: Matrix = field(default_factory=lambda: np.empty(0, np.float32))

    @property
    def is_taught(self) -> bool:
        """Whether the supervision has a part in the embedding."""
        if isinstance(self.taught, Taught):
            return self.taught.mix.taught_share > 0
        return self.taught is not None

    def plain(self, views: list[View]) -> Matrix:
        """Return the centred, joined views at unit length, of shape (n_rows, n_features)."""
        return unit_rows(self.scaler(views))

    def looks(self, views: list[View]) -> Looks:
        """Return the rows as the smoother sees them or, with none, as they are."""
        plain = self.plain(views)
        if self.smoother is None:
            return Looks(plain, plain, sparse.csr_array((len(plain), 0), dtype=np.float32))
        return self.smoother.looks(plain)

    def embed(self, views: list[View], looks: Looks | None = None) -> Matrix:
        """Return (n_rows, n_dimensions): unit rows, whose inner product is the similarity.

        `looks` are those of `views`, if they are at hand.
        """
        if looks is None:
            looks = self.looks(views)
        if isinstance(self.taught, Taught) and self.is_taught:
            return self.taught.embed(views, looks)
        if isinstance(self.taught, FormerTaught):
            return self.taught.embed(views, self.plain(views))
        return looks.smoothed

    def probabilities(self, views: list[View]) -> Matrix:
        """Return (n_rows, n_classes), for a fit that had labels."""
        assert isinstance(self.taught, Taught)
        return self.taught.probabilities(views, self.looks(views))

    def project(self, views: list[View]) -> Matrix:
        """Return (n_rows, n_bits). A bit is 1 where this is positive."""
        return self.cut(self.embed(views))

    def cut(self, embedding: Matrix) -> Matrix:
        """Return `project`'s values, for rows that are already embedded."""
        return embedding @ self.components + self.intercept

    def similarity(self, queries: Iterable[list[View]], items: Iterable[list[View]]) -> Matrix:
        """Return (n_queries, n_items), from -1 to 1. Both come as runs of rows, so items stream."""
        if isinstance(self.taught, FormerTaught):
            query_runs = [(views, self.plain(views)) for views in queries]
            return self.taught.similarity(query_runs, ((run, self.plain(run)) for run in items))
        embedded = np.vstack([self.embed(views) for views in queries])
        return np.hstack([(embedded @ self.embed(views).T).clip(-1, 1) for views in items])
