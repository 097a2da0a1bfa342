"""Fitting one hasher on one split, and measuring it."""

import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash.evaluation.metrics import Scores, score_codes
from kinhash.hashers import Hasher
from kinhash.index import HammingIndex, Neighbours

Rows = NDArray[np.int64]


@dataclass
class Split:
    """Queries are never in the database, nor seen in fitting."""

    queries: Rows
    database: Rows
    train: Rows
    supervision: dict[str, Any] = field(default_factory=dict)  # for `fit`, by the rows of `train`


class Trial(NamedTuple):
    scores: Scores
    found: Neighbours  # each query's top k, as rows of the whole set
    fit_seconds: float
    query_seconds: float  # to encode a query and find its top k, in a batch

    def figures(self) -> dict[str, float]:
        times = {"fit_seconds": self.fit_seconds, "query_ms": 1e3 * self.query_seconds}
        return self.scores.figures() | times


def run_trial(
    hasher: Hasher,
    views: list[NDArray[Any]],
    labels: NDArray[Any],
    split: Split,
    k: int,
    radius: int = 2,
) -> Trial:
    """Database codes come from features alone, whether or not a row was labelled in fitting."""
    train, queries = ([view[rows] for view in views] for rows in (split.train, split.queries))
    start = time.perf_counter()
    hasher.fit(train, **split.supervision)
    fit_seconds = time.perf_counter() - start

    codes = hasher.transform(views)[split.database]
    index = HammingIndex(hasher.n_bits)
    index.add(codes, split.database)
    index.search(codes[:2], 1)  # compiling is not timed
    start = time.perf_counter()
    found = index.search(query_codes := hasher.transform(queries), k)
    query_seconds = (time.perf_counter() - start) / len(query_codes)

    scores = score_codes(
        query_codes, codes, labels[split.queries], labels[split.database], k=k, radius=radius
    )
    return Trial(scores, found, fit_seconds, query_seconds)
