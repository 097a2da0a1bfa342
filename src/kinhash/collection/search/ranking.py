"""Ranking a shortlist's files: by tier, and within a tier by similarity."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash.collection.search.query import Probe
from kinhash.collection.search.shortlist import CHECKED_FOR_COPIES, Shortlist
from kinhash.collection.search.snapshot import Snapshot
from kinhash.collection.search.sources import Origins
from kinhash.collection.store.columns import Ids, as_ids, is_among
from kinhash.collection.store.spaces import Scores
from kinhash.hashers.core.arrays import Matrix
from kinhash.index.vectors.metrics import Metric

UNLIKE_WEIGHT = 0.5
_WORDS_GAIN = 6  # pictures' cosines to words spread so many times less than to an example
_COPY_GAP = 0.1  # the share of its way to 1 that a copy's similarity has left to go
_ALMOST_ONE = 1 - 2**-24  # the last float32 below it
_MAY_BE_EQUAL = 0.999
_SURE = 2  # more than any cosine


class Tier(IntEnum):
    """The order of results, whatever was taught."""

    OWN = 0  # the query's own picture
    SOURCE = 1  # what the query was made from, and what has its very views
    COPY = 2
    ALIKE = 3  # by the user's word
    REST = 4
    UNLIKE = 5


class Ranking(NamedTuple):
    """The best first."""

    ids: Ids  # each file's best item
    scores: Matrix
    are_sources: NDArray[np.bool_]

    def first(self, k: int) -> "Ranking":
        return Ranking(self.ids[:k], self.scores[:k], self.are_sources[:k])


class _Comparison(NamedTuple):
    """One example against a shortlist."""

    by_item: Scores  # the similarity to its nearest frame
    by_file: Scores
    tiers: NDArray[np.int64]  # by file


def rank(
    like: Sequence[Probe],
    unlike: Sequence[Probe],
    fits: Scores | None,
    origins: Origins,
    answers: Mapping[int, bool],
    shortlist: Shortlist,
    snapshot: Snapshot,
) -> Ranking:
    """Rank by examples, by words, or by both in equal parts.

    Parameters
    ----------
    fits
        How well each item of the shortlist fits the words, if there are any.
    origins
        The items whose pixels a single example shows.
    answers
        Which items the user has called like or unlike the query.
    """
    metric = snapshot.space.metric
    comparisons = _compare([*like, *unlike], shortlist, snapshot)
    unliked = [one.by_file for one in comparisons[len(like) :]]
    if fits is None:
        closeness, scores, tiers = _joined(comparisons[: len(like)])
    elif like:
        closeness, scores, tiers = _with_words(_joined(comparisons[: len(like)]), fits, shortlist)
    else:
        closeness = fits
        scores = _best_by_file(fits, shortlist)
        tiers = np.full(shortlist.n_files, Tier.REST)
        unliked = [one / _WORDS_GAIN for one in unliked]
    if unliked:
        scores = _steered(scores, unliked, metric)
    own = like[0].own if len(like) == 1 and like[0].fingerprint is not None else as_ids([])
    ranked = _Comparison(closeness, scores, tiers)
    return _in_order(ranked, own, origins, answers, shortlist, metric)


def rank_by_part(
    scores: Scores, own: Ids, origins: Origins, answers: Mapping[int, bool], shortlist: Shortlist
) -> Ranking:
    """Rank by how surely each item of the shortlist holds a part, which was cut from `own`."""
    is_own = is_among(shortlist.ids, own)
    by_item = np.where(is_own, 1, scores.clip(-1, _ALMOST_ONE))
    tiers = np.full(shortlist.n_files, Tier.REST)
    tiers[shortlist.files[is_own]] = Tier.OWN
    ranked = _Comparison(by_item, _best_by_file(by_item, shortlist), tiers)
    return _in_order(ranked, own, origins, answers, shortlist, "cosine")


def _in_order(
    comparison: _Comparison,
    own: Ids,
    origins: Origins,
    answers: Mapping[int, bool],
    shortlist: Shortlist,
    metric: Metric,
) -> Ranking:
    """Put the query's sources and copies first, and give the user's answers their places."""
    closeness, scores, tiers = comparison
    is_source = is_among(shortlist.ids, own)
    shortfalls = np.zeros(shortlist.n_files)
    for item, origin in origins.items():
        place = shortlist.ids.searchsorted(item)
        file = shortlist.files[place]
        if tiers[file] == Tier.REST:
            scores[file] = _lifted(scores[file])
        tiers[file] = min(tiers[file], Tier.SOURCE if origin.is_source else Tier.COPY)
        if tiers[file] == Tier.SOURCE and scores[file] < 1:
            shortfalls[file] = origin.shortfall
        is_source[place] = origin.is_source
        if tiers[file] != Tier.OWN:
            closeness[place] = _SURE - origin.shortfall  # so that its video shows this frame

    for item, alike in answers.items():
        place = shortlist.ids.searchsorted(item)
        if place < len(shortlist.ids) and shortlist.ids[place] == item:
            file = shortlist.files[place]
            tiers[file] = min(tiers[file], Tier.ALIKE) if alike else Tier.UNLIKE
    scores[tiers == Tier.UNLIKE] = -1 if metric == "cosine" else scores.min()

    order = np.lexsort((-scores, shortfalls, tiers))
    # A file scores no less than any that it comes before.
    shown = np.maximum.accumulate(scores[order][::-1])[::-1].astype(np.float32)
    places = _best_places(closeness, shortlist)[order]
    return Ranking(shortlist.ids[places], shown, is_source[places])


def _joined(liked: Sequence[_Comparison]) -> _Comparison:
    """Several examples as one. A copy must be one of every example."""
    return _Comparison(
        by_item=np.max([one.by_item for one in liked], axis=0),
        by_file=np.mean([one.by_file for one in liked], axis=0),
        tiers=np.max([one.tiers for one in liked], axis=0),
    )


def _with_words(examples: _Comparison, fits: Scores, shortlist: Shortlist) -> _Comparison:
    by_words = (_WORDS_GAIN * fits).clip(-1, 1)
    return _Comparison(
        by_item=(examples.by_item + by_words) / 2,
        by_file=(examples.by_file + _best_by_file(by_words, shortlist)) / 2,
        tiers=examples.tiers,
    )


def _best_by_file(by_item: Scores, shortlist: Shortlist) -> Scores:
    best = np.full(shortlist.n_files, -np.inf)
    np.maximum.at(best, shortlist.files, by_item)
    return best


def _steered(scores: Scores, unliked: Sequence[Scores], metric: Metric) -> Scores:
    """Lower the scores of what resembles the unlike examples."""
    if metric != "euclidean":  # to be their opposite earns nothing
        unliked = [one.clip(0) for one in unliked]
    steered: Scores = scores - UNLIKE_WEIGHT * np.mean(unliked, axis=0)
    return steered.clip(-1) if metric == "cosine" else steered


def _compare(
    probes: Sequence[Probe], shortlist: Shortlist, snapshot: Snapshot
) -> list[_Comparison]:
    """Each frame of an example takes its best match in a file, and those are averaged."""
    if not probes:
        return []
    ids = shortlist.ids
    metric = snapshot.space.metric
    scores = snapshot.scores(np.vstack([probe.vectors for probe in probes]), ids)

    comparisons = []
    first_row = 0
    for probe in probes:
        values = scores[first_row : first_row + len(probe.vectors)]
        first_row += len(values)
        tiers = np.full(shortlist.n_files, Tier.REST)
        if metric == "cosine":
            is_copy, is_equal = _lift_copies(probe, values, ids, snapshot)
            tiers[shortlist.files[is_copy]] = Tier.COPY
            tiers[shortlist.files[is_equal]] = Tier.SOURCE
        elif metric == "euclidean":
            tiers[shortlist.files[values[0] == 0]] = Tier.SOURCE
        if metric != "dot":  # by which a longer vector is closer than the query's own
            tiers[shortlist.files[is_among(ids, probe.own)]] = Tier.OWN
        by_file = np.mean([_best_by_file(row, shortlist) for row in values], axis=0)
        comparisons.append(_Comparison(values.max(axis=0), by_file, tiers))
    return comparisons


def _lift_copies(
    probe: Probe, values: Scores, ids: Ids, snapshot: Snapshot
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Raise the cosines of an example's copies in `values`.

    Returns which items look like resizings of it, and which have its very views.
    """
    frames, items = np.nonzero(values > _MAY_BE_EQUAL)
    if len(items):
        is_equal = (probe.views[frames] == snapshot.views(ids[items])).all(axis=1)
        frames = frames[is_equal]
        items = items[is_equal]
    if len(items) and not len(probe.own) and snapshot.has_embedding:
        # The stored embedding is rounded. With it, a picture finds what its own item would.
        twins, firsts = np.unique(frames, return_index=True)
        values[twins] = snapshot.scores(snapshot.vectors(ids[items[firsts]]), ids)

    is_copy = np.zeros(len(ids), bool)
    if probe.fingerprint is not None:
        from kinhash.copies.fingerprints import are_resizings

        best = np.sort(np.argsort(-values[0])[:CHECKED_FOR_COPIES])
        checked, fingerprints = snapshot.fingerprints(ids[best])
        is_copy[ids.searchsorted(checked[are_resizings(probe.fingerprint, fingerprints)])] = True
        values[0, is_copy] = _lifted(values[0, is_copy])
    score_only_equals_1(values, (frames, items))
    is_twin = np.zeros(len(ids), bool)
    if len(values) == 1:
        is_twin[items] = True
    return is_copy, is_twin


def _lifted(scores: Scores) -> Scores:
    return 1 - (1 - scores) * _COPY_GAP


def score_only_equals_1(cosines: Scores, equals: tuple[Ids, ...]) -> None:
    """Give 1 at the places of equal views, and less elsewhere, whatever rounding made of them."""
    np.minimum(cosines, _ALMOST_ONE, out=cosines)
    of_equals = cosines[equals]  # 0 for vectors of zeros, which are like nothing
    cosines[equals] = np.where(of_equals > _MAY_BE_EQUAL, 1, of_equals)


def _best_places(closeness: Scores, shortlist: Shortlist) -> Ids:
    """For each file, the place in the shortlist of its item that is closest to the query."""
    order = np.lexsort((-closeness, shortlist.files))
    firsts = shortlist.files[order].searchsorted(np.arange(shortlist.n_files))
    return order[firsts]
