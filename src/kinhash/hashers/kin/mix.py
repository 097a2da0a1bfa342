"""How what was taught and what was not make one embedding."""

from dataclasses import dataclass

import numpy as np

from kinhash._util.archive import Storable
from kinhash.hashers.core.arrays import Matrix, row_dots
from kinhash.hashers.core.linalg import unit_rows
from kinhash.hashers.kin.smoother import Looks

_SIGNATURE_FREQUENCY = 2.5  # rows at a cosine of 0.5 then score 0.04, and at 0.98 about 0.9
_SUREST = 0.95  # a class vector's squared length. The rest keeps a copy ahead of its class.


def class_vectors(probabilities: list[Matrix]) -> Matrix:
    """Join some sets of class probabilities, each of shape (n_rows, n_classes).

    The inner product of two rows rises with their chance of sharing a class. A sure row has length
    1, and a row that could be anything has length 0.
    """
    blocks = []
    for chances in probabilities:
        by_chance = 1 / chances.shape[1]
        centred = (chances - by_chance) / (1 - by_chance) ** 0.5
        blocks.append(half_normalised(centred))
    return np.asarray(np.hstack(blocks) / len(blocks) ** 0.5)


def half_normalised(rows: Matrix) -> Matrix:
    """Take rows halfway to unit length, so a doubtful one still ranks by its likely classes."""
    return np.asarray(rows / (row_dots(rows, rows) + 1e-6)[:, None] ** 0.25)


def signatures(whitened: Matrix) -> Matrix:
    """Return unit rows that are nearly orthogonal, unless the rows given nearly coincide."""
    angles = _SIGNATURE_FREQUENCY * whitened.shape[1] ** 0.5 * unit_rows(whitened)
    return np.asarray(np.hstack([np.sin(angles), np.cos(angles)]) / whitened.shape[1] ** 0.5)


@dataclass(frozen=True)
class Mix(Storable):
    """The shares of the similarity that go to the classes and the directions. Looks have the rest.

    A class vector is as long as the item's class is sure, so a doubtful item leaves some of that
    share free. In a cautious mix its looks fill that, and it keeps its neighbours. In a bold one
    its signature does, so that it is near to nothing by class, yet its copy still scores near 1.
    """

    class_share: float
    direction_share: float = 0

    @property
    def taught_share(self) -> float:
        """How far it departs from the untaught embedding."""
        return self.class_share + self.direction_share

    @property
    def is_cautious(self) -> bool:
        """Whether the items of a class that was never shown keep their neighbours."""
        return self.taught_share < 0.5

    @property
    def ranks_by_class(self) -> bool:
        """Whether the classes have most of the say."""
        return self.class_share >= 0.5

    def embed(self, classes: Matrix, directions: Matrix, looks: Looks, trust: Matrix) -> Matrix:
        """Return unit rows, with any signature first.

        `trust`, of shape (n_rows, 1), scales what was taught. A mix with no looks needs 1.
        """
        sureness = _SUREST * row_dots(classes, classes)[:, None]
        blocks = []
        if self.ranks_by_class:
            room = (1 - sureness).clip(0)
            blocks.append(np.sqrt(trust * self.class_share * room) * signatures(looks.whitened))
            looks_share = 1 - trust * self.taught_share
        else:
            looks_share = 1 - trust * (self.class_share * sureness + self.direction_share)
        if self.taught_share < 1:
            blocks.append(np.sqrt(looks_share) * looks.smoothed)
        if self.direction_share:
            blocks.append(np.sqrt(trust * self.direction_share) * directions)
        if self.class_share:
            blocks.append(np.sqrt(trust * self.class_share * _SUREST) * classes)
        return unit_rows(np.hstack(blocks))
