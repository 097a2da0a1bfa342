"""Taught models of format 1. They give the codes and similarities that they gave; none is fitted.

Their similarity is not the inner product of their embedding, so they cannot be converted.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinhash._util.archive import Storable
from kinhash.hashers.core.arrays import Doubles, Matrix, row_dots
from kinhash.hashers.core.kernels import KernelMap
from kinhash.hashers.core.linalg import unit_rows
from kinhash.hashers.core.scaling import ViewScaler
from kinhash.hashers.core.views import View
from kinhash.hashers.kin.heads import softmax

_STEEPNESS = 4  # an overlap under a quarter of what random items have counts as none
_TIE_BREAK = np.float32(1e-4)  # keeps an item's near twins from rounding up to its own score
_LESS_ROUNDING = np.float32(1 - 1e-5)  # so that no item lies any distance from itself
_FORMER_NAMES = {"reading": "scaler", "parts": "heads", "familiarity": "novelty"}

_Run = tuple[list[View], Matrix]


@dataclass
class _Head(Storable, stored_as="Part", renamed={"are_kinds": "is_softmax"}):
    """Some columns of the regression's outputs: logits of classes, or else directions."""

    start: int
    width: int
    is_softmax: bool
    sharpness: float = 1.0

    def vectors(self, outputs: Matrix) -> Matrix:
        """From (n_rows, n_outputs), return (n_rows, width): probabilities, or unit vectors."""
        own = self.sharpness * outputs[:, self.start : self.start + self.width]
        return np.asarray(softmax(own) if self.is_softmax else unit_rows(own))

    def on_sphere(self, vectors: Matrix) -> Matrix:
        """Return `vectors` at unit length, which for probabilities is their square roots."""
        return np.sqrt(vectors) if self.is_softmax else vectors

    def sharpened(self, vectors: Matrix) -> Matrix:
        """Stake more on the likeliest class than its odds deserve, from which a ranking gains."""
        if not self.is_softmax:
            return vectors
        raised = vectors * np.sqrt(vectors)
        return np.asarray(raised / raised.sum(axis=1, keepdims=True))

    def similarity_of(self, products: Matrix) -> Matrix:
        """Map inner products of `vectors` to at most 1. For classes, a scaled log-probability."""
        if not self.is_softmax:
            return products
        steepness = np.float32(_STEEPNESS * self.width)
        return np.asarray(np.log1p(steepness * products) / np.log1p(steepness))

    def products_of(self, similarity: Matrix) -> Matrix:
        """Invert `similarity_of`, for classes."""
        steepness = np.float32(_STEEPNESS * self.width)
        return np.asarray(np.expm1(similarity * np.log1p(steepness)) / steepness)


@dataclass
class _NoveltyDetector(Storable, stored_as="Familiarity"):
    """A kernel regression of "is supervised"."""

    kernel: KernelMap
    coef: Matrix
    intercept: float

    def inlier_scores(self, X: Matrix) -> Matrix:
        """Return (n_rows,): 0 for a novel row, up to 1 for one like the supervised rows."""
        return np.asarray((self.kernel(X) @ self.coef + self.intercept).clip(0, 1))


class _Vectors(NamedTuple):
    """Some items, in each form by which they are compared."""

    plain: Matrix  # (n_rows, n_features), of unit length
    learnt: list[Matrix]  # (n_rows, width), for each head
    scaled: Matrix  # (n_rows, n_features): the kernel's input


@dataclass
class FormerTaught(Storable, stored_as="Taught", renamed=_FORMER_NAMES):
    """A kernel regression with several heads, and their weights beside the plain cosine."""

    scaler: ViewScaler
    scales: Matrix
    kernel: KernelMap
    coef: Matrix
    intercept: Matrix
    heads: list[_Head]
    weights: Doubles
    view_weights: Doubles
    usual_gap: float
    usual_distance: float
    is_open: bool
    novelty: _NoveltyDetector | None

    def embed(self, views: list[View], plain: Matrix) -> Matrix:
        """Return the unit rows that the hyperplanes cut, given the views' plain unit vectors."""
        return self._embedding(self._vectors(views, plain))

    def _vectors(self, views: list[View], plain: Matrix) -> _Vectors:
        """Run the regression on `views`, whose plain unit vectors are given."""
        scaled = self.scaler(views) * self.scales
        outputs = self.kernel(scaled) @ self.coef + self.intercept
        return _Vectors(plain, [head.vectors(outputs) for head in self.heads], scaled)

    def _embedding(self, items: _Vectors) -> Matrix:
        """Return unit rows that hold the plain vector and each head's, each at its weight."""
        blocks = [items.plain]
        for head, vectors in zip(self.heads, items.learnt, strict=True):
            blocks.append(head.on_sphere(vectors))
        lengths = np.sqrt(self.weights).astype(np.float32)
        return np.hstack([length * block for length, block in zip(lengths, blocks, strict=True)])

    def similarity(self, queries: Iterable[_Run], items: Iterable[_Run]) -> Matrix:
        """Return (n_queries, n_items). Each run of rows is the arguments of `embed`."""
        query_runs = [self._vectors(*run) for run in queries]
        columns = []
        for run in items:
            item_run = self._vectors(*run)
            columns.append(np.vstack([self._similarity(one, item_run) for one in query_runs]))
        return np.hstack(columns)

    def _similarity(self, queries: _Vectors, items: _Vectors) -> Matrix:
        cosines = (queries.plain @ items.plain.T).clip(-1, 1)
        if self.is_open:
            blend = self._open_set_blend(queries, items, cosines)
        else:
            blend = self._closed_set_blend(queries, items, cosines)
        shortfall = (1 - blend) * (1 - self._copy_scores(queries, items, cosines))
        return np.asarray(1 - np.maximum(shortfall, _TIE_BREAK * (1 - cosines)))

    def _open_set_blend(self, queries: _Vectors, items: _Vectors, cosines: Matrix) -> Matrix:
        """The embeddings' cosine, falling back to the plain one as far as a query is novel."""
        blend = self._embedding(queries) @ self._embedding(items).T
        if self.novelty is None:
            return blend
        trust = self.novelty.inlier_scores(queries.scaled)
        return cosines + trust[:, None] * (blend - cosines)

    def _closed_set_blend(self, queries: _Vectors, items: _Vectors, cosines: Matrix) -> Matrix:
        """Rank by the chance of sharing a class, which puts sure members before doubtful ones."""
        plain_weight, *head_weights = self.weights.tolist()
        terms = [(plain_weight, cosines)]
        class_terms = []
        for position, head in enumerate(self.heads):
            query_vectors = head.sharpened(queries.learnt[position])
            item_vectors = head.sharpened(items.learnt[position])
            term = (head_weights[position], head.similarity_of(query_vectors @ item_vectors.T))
            if head.is_softmax:
                class_terms.append(term)
            else:
                terms.append(term)
        if class_terms:
            # The sets of classes are averaged as log-probabilities, and count as one term.
            class_weight = sum(weight for weight, _ in class_terms)
            chances = self.heads[-1].products_of(_weighted_mean(class_terms))
            terms.append((class_weight, chances))
        # Cubing the weights keeps a minor term from stirring the top of a ranking.
        return _weighted_mean([(weight**3, values) for weight, values in terms])

    def _copy_scores(self, queries: _Vectors, items: _Vectors, cosines: Matrix) -> Matrix:
        """1 for two items that are much nearer than neighbours usually are, falling to 0.

        The plain cosine does not decide alone, since one loud column makes it near 1 for many.
        """
        query_norms = row_dots(queries.scaled, queries.scaled)
        item_norms = row_dots(items.scaled, items.scaled)
        kernel_gaps = _LESS_ROUNDING * (query_norms[:, None] + item_norms)
        kernel_gaps -= 2 * (queries.scaled @ items.scaled.T)
        kernel_gaps /= 2 * self.usual_distance
        gaps = np.maximum(2 * (1 - cosines) / self.usual_gap, kernel_gaps)
        # exp(-gap⁴), held above the subnormal numbers, which are slow.
        return np.asarray(np.exp(-np.square(np.square(gaps).clip(max=6))))


def _weighted_mean(terms: list[tuple[float, Matrix]]) -> Matrix:
    total_weight = sum(weight for weight, _ in terms)
    return np.asarray(sum(weight / total_weight * values for weight, values in terms))
