"""The rows that a fit with supervision reads, each put once into every form that it needs."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from kinhash.hashers.core.arrays import Indices, Matrix, runs_of
from kinhash.hashers.core.views import View, take_rows
from kinhash.hashers.kin.coder import Coder
from kinhash.hashers.kin.kernel_input import KernelInput
from kinhash.hashers.kin.smoother import Looks


class Sample(NamedTuple):
    """Random rows of the data, in a random order."""

    rows: Indices
    looks: Looks


class Rows(NamedTuple):
    """The training set's rows, and then the sample's others."""

    X: Matrix  # the kernel's input
    looks: Looks
    sample: Indices  # where the sample's rows lie among these

    @classmethod
    def of(
        cls,
        views: list[View],
        supervised: Indices,
        sample: Sample,
        coder: Coder,
        kernel_input: KernelInput,
    ) -> Self:
        """Gather the `supervised` rows of `views`, and the sample's."""
        order = np.hstack([supervised, np.setdiff1d(sample.rows, supervised)])
        X = np.vstack([kernel_input(take_rows(views, order[run])) for run in runs_of(len(order))])

        unsampled = np.setdiff1d(supervised, sample.rows)
        parts = [sample.looks]
        for run in runs_of(len(unsampled)):
            parts.append(coder.looks(take_rows(views, unsampled[run])))
        places = _places(order, among=np.hstack([sample.rows, unsampled]))
        looks = Looks(
            np.vstack([part.whitened for part in parts])[places],
            np.vstack([part.smoothed for part in parts])[places],
            sparse.vstack([part.links for part in parts], format="csr")[places],
        )
        return cls(X, looks, _places(sample.rows, among=order))


def _places(wanted: Indices, among: Indices) -> Indices:
    rising = np.argsort(among)
    return rising[np.searchsorted(among, wanted, sorter=rising)]
