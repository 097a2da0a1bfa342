"""Groups of like rows, with no count to choose."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from kinhash.curation.communities import communities, membership
from kinhash.curation.survey import Survey, as_survey, neighbours
from kinhash.hashers.core.arrays import Indices, Matrix, row_dots, runs_of
from kinhash.hashers.core.linalg import unit_rows

_MOST_ROWS = 16_000  # in the graph; the others join the nearest cluster
_MOST_NEIGHBOURS = 40
_RESOLUTION = 6  # too fine on purpose, since the merging can only join
# Two communities are parts of one cluster if this share of the lesser one's links leads to the
# other, and their centres are closer than two of so many kinds would be. The closest pair of
# distinct kinds gets closer with the logarithm of their number.
_MERGING_LINKS = 0.02
_COSINE_OF_FEW_KINDS = 0.2
_COSINE_PER_LOG_KINDS = 0.11
_HIGHEST_COSINE = 0.75


class Clusters(NamedTuple):
    """The result of `clusters`.

    Attributes
    ----------
    numbers : ndarray of shape (n_rows,)
        Each row's cluster, from 0 for the largest.
    typicality : ndarray of shape (n_rows,)
        Its cosine to that cluster's centre.
    """

    numbers: Indices
    typicality: Matrix

    def members(self) -> list[Indices]:
        """Return the rows of each cluster, the most typical first."""
        order = np.lexsort((-self.typicality, self.numbers))
        stops = np.cumsum(np.bincount(self.numbers))
        return np.split(order, stops)[:-1]


def clusters(X: ArrayLike | Survey) -> Clusters:
    """Put every row into one cluster.

    The neighbour graph is cut into small communities, and those that are parts of one kind are
    joined again. So the count follows the kinds in the data, and not the number of rows.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features), or Survey
    """
    survey = as_survey(X)
    numbers = np.zeros(len(survey), np.int64)
    if len(survey) < 2:
        return Clusters(numbers, np.ones(len(survey), np.float32))

    centres = _centres(survey)
    for run in runs_of(len(survey)):
        numbers[run] = (survey.smoothed[run] @ centres.T).argmax(axis=1)
    largest_first = np.argsort(-np.bincount(numbers), kind="stable")
    numbers = np.argsort(largest_first)[numbers]

    # Smoothing makes a cluster's rows nearly equal, so it cannot say which is typical.
    means = unit_rows(membership(numbers) @ survey.whitened)
    typicality = np.empty(len(survey), np.float32)
    for run in runs_of(len(survey)):
        typicality[run] = row_dots(survey.whitened[run], means[numbers[run]])
    return Clusters(numbers, typicality)


def _centres(survey: Survey) -> Matrix:
    rows = survey.smoothed[survey.sample(_MOST_ROWS)]
    k = int(np.clip(np.sqrt(len(rows)) / 2, 3, _MOST_NEIGHBOURS))
    nearest = neighbours(rows, k)
    graph = nearest.graph(nearest.cosines.clip(0) ** 3)
    graph = sparse.csr_array(graph + graph.T)
    members = membership(communities(graph, _RESOLUTION, survey.rng()))
    links = (members @ graph @ members.T).toarray()
    return _merged(members @ rows, links)


def _merged(sums: Matrix, links: Matrix) -> Matrix:
    """Join the closest linked communities, pair by pair, and return the centres that are left.

    Parameters
    ----------
    sums : ndarray of shape (n_communities, n_dimensions)
        Of each one's rows.
    links : ndarray of shape (n_communities, n_communities)
        The weight of the graph between each two.
    """
    while True:
        centres = unit_rows(sums)
        volumes = links.sum(axis=1)
        is_linked = links > _MERGING_LINKS * np.minimum.outer(volumes, volumes)
        cosines = np.triu(centres @ centres.T, 1) * is_linked
        kept, joining = np.unravel_index(cosines.argmax(), cosines.shape)
        least = _COSINE_OF_FEW_KINDS + _COSINE_PER_LOG_KINDS * np.log(len(sums))
        if cosines[kept, joining] < min(least, _HIGHEST_COSINE):
            return np.asarray(centres)
        groups = np.arange(len(sums))
        groups[joining] = kept
        groups[joining + 1 :] -= 1
        members = membership(groups)
        sums = members @ sums
        links = members @ links @ members.T
