"""What KinHash keeps of its supervision."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kinhash._util.archive import Storable
from kinhash.hashers.core.arrays import Doubles, Matrix
from kinhash.hashers.core.kernels import KernelMap
from kinhash.hashers.core.linalg import unit_rows
from kinhash.hashers.core.views import View
from kinhash.hashers.kin.heads import Head, weighed
from kinhash.hashers.kin.kernel_input import KernelInput
from kinhash.hashers.kin.mix import Mix, class_vectors
from kinhash.hashers.kin.prototypes import Prototypes
from kinhash.hashers.kin.smoother import Looks


class Opinions(NamedTuple):
    """What a model makes of some rows, before anything is weighed."""

    directions: Matrix  # (n_rows, n_directions), of unit length
    evidence: list[Matrix]  # for each head, (n_kinds, n_rows, n_classes)


@dataclass
class Taught(Storable, stored_as="TaughtEmbedding"):
    """A kernel regression for class probabilities and directions, and their place in the embedding.

    Each method takes some rows' views, and their `Looks`.

    Attributes
    ----------
    kernel_input : KernelInput
    kernel : KernelMap
    coef : ndarray of shape (n_landmarks, n_outputs)
        The outputs are the directions, and then each head's logits.
    intercept : ndarray of shape (n_outputs,)
    heads : list of Head
        Sets of latent classes, and last any labelled ones.
    prototypes : Prototypes or None
        Of the labelled classes, if there are any.
    class_axes : ndarray of shape (n_classes_in_all, n_axes), or None
        What shortens the class vectors, if they are wide.
    mix : Mix
    novelty : ndarray of shape (n_anchors,), or None
        How far each of the smoother's anchors is of a class that the supervision did not show,
        from 0 to 1.
    view_weights : ndarray of shape (n_views,)
        Each view's share of the kernel's distances.
    """

    kernel_input: KernelInput
    kernel: KernelMap
    coef: Matrix
    intercept: Matrix
    heads: list[Head]
    prototypes: Prototypes | None
    class_axes: Matrix | None
    mix: Mix
    novelty: Matrix | None
    view_weights: Doubles

    def embed(self, views: list[View], looks: Looks) -> Matrix:
        """Return unit rows, whose inner product is the similarity."""
        opinions = self.opinions(self.kernel_input(views), looks.links)
        trust = trust_in(looks, self.novelty)[:, None]
        return self.mix.embed(self.classes(opinions), opinions.directions, looks, trust)

    def probabilities(self, views: list[View], looks: Looks) -> Matrix:
        """Return (n_rows, n_classes), for the labelled classes."""
        opinions = self.opinions(self.kernel_input(views), looks.links)
        return weighed(opinions.evidence[-1], self.heads[-1].weights)

    def opinions(self, X: Matrix, links: sparse.csr_array) -> Opinions:
        """Judge rows of the kernel's input, given their links to the smoother's anchors."""
        outputs = self.kernel(X) @ self.coef + self.intercept
        *others, last = self.heads
        evidence = [head.evidence(outputs, links) for head in others]
        further = [self.prototypes.logits(X)] if self.prototypes else []
        evidence.append(last.evidence(outputs, links, *further))
        return Opinions(unit_rows(outputs[:, : self.heads[0].start]), evidence)

    def classes(self, opinions: Opinions) -> Matrix:
        """Return the class vectors, a row for each item."""
        with_evidence = zip(self.heads, opinions.evidence, strict=True)
        classes = class_vectors([weighed(one, head.weights) for head, one in with_evidence])
        return classes if self.class_axes is None else classes @ self.class_axes


def trust_in(looks: Looks, novelty: Matrix | None) -> Matrix:
    """Return (n_rows,): 0 for a row among novel anchors, up to 1."""
    if novelty is None:
        return np.ones(len(looks.smoothed), np.float32)
    return np.asarray((1 - looks.links @ novelty).clip(0, 1))
