"""A search, from its examples and words to its matches."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from kinhash.collection.ingest.source import Example
from kinhash.collection.items import as_match
from kinhash.collection.results import Match
from kinhash.collection.search.filters import Scope
from kinhash.collection.search.query import Probe, probe_of
from kinhash.collection.search.ranking import Ranking, rank
from kinhash.collection.search.shortlist import SHORTLIST, Shortlist, shortlist_for, widened
from kinhash.collection.search.snapshot import Snapshot
from kinhash.collection.search.sources import SourceFinder
from kinhash.collection.search.words import Words
from kinhash.collection.store.catalogue import Catalogue
from kinhash.collection.store.columns import Ids, as_ids, is_among


def search(
    snapshot: Snapshot,
    catalogue: Catalogue,
    like: Sequence[Example],
    unlike: Sequence[Example],
    answers: Mapping[int, bool],
    scope: Scope,
    k: int,
    words: Words | None = None,
    finder: SourceFinder | None = None,
) -> list[Match]:
    """`answers` says which items the user has called like or unlike the query.

    With a `finder`, the sources of a single example come first.
    """
    allowed = _among_those_with_words(scope.ids, snapshot) if words else scope.ids
    if not len(snapshot.ids if allowed is None else allowed):
        return []
    liked = [probe_of(example, snapshot) for example in like]
    unliked = [probe_of(example, snapshot) for example in unlike]
    origins = finder.of_picture(like[0], liked[0], allowed) if finder and len(like) == 1 else {}

    # An example's own item could lose its place to a thousand others that are as near.
    alike = as_ids(item for item, is_alike in answers.items() if is_alike)
    certain = np.concatenate([alike, as_ids(origins), *(probe.own for probe in liked)])
    is_steered = bool(unlike) or not all(answers.values())
    if words:
        shortlist = _shortlist_with_words(words, liked, is_steered, k, certain, allowed, snapshot)
        fits = words.fits(snapshot, shortlist.ids)
    else:
        shortlist = shortlist_for(liked, is_steered, k, certain, allowed, snapshot)
        fits = None

    said = dict(answers) | {item: False for example in unlike for item in example.ids}
    best = rank(liked, unliked, fits, origins, said, shortlist, snapshot).first(k)
    own_paths = {example.path for example in like}
    return matches_of(best, liked, own_paths, scope, snapshot, catalogue)[:k]


def _among_those_with_words(allowed: Ids | None, snapshot: Snapshot) -> Ids | None:
    """An update may not have reached every picture yet."""
    covered = snapshot.ids_with_words
    if len(covered) == len(snapshot.ids):
        return allowed
    return covered if allowed is None else allowed[is_among(allowed, covered)]


def _shortlist_with_words(
    words: Words,
    liked: Sequence[Probe],
    is_steered: bool,
    k: int,
    certain: Ids,
    allowed: Ids | None,
    snapshot: Snapshot,
) -> Shortlist:
    """What is nearest to the words, and what is nearest to the examples."""
    size = 2 * k  # enough where the index's order is the ranking's
    if liked or is_steered:
        size = max(SHORTLIST, 10 * k)
    if liked:
        certain = shortlist_for(liked, True, k, certain, allowed, snapshot).ids
    nearest = partial(words.nearest, snapshot, allowed)
    return widened(nearest, size, k, certain, allowed, snapshot)


def matches_of(
    ranking: Ranking,
    liked: Sequence[Probe],
    own_paths: set[str | None],
    scope: Scope,
    snapshot: Snapshot,
    catalogue: Catalogue,
) -> list[Match]:
    """Identical files are one item and several matches, an example's own path first."""
    distances = _distances(liked, ranking.ids, snapshot)
    showings = defaultdict(list)
    for showing in catalogue.showings(ranking.ids.tolist(), scope.under):
        if scope.holds(showing.path):
            showings[showing.id].append(showing)

    matches: list[Match] = []
    columns = ranking.ids.tolist(), ranking.scores.tolist(), ranking.are_sources.tolist()
    for item, score, is_source, distance in zip(*columns, distances, strict=True):
        for showing in sorted(showings[item], key=lambda one: one.path not in own_paths):
            place = len(matches) + 1
            matches.append(as_match(snapshot.manifest, showing, place, score, distance, is_source))
    return matches


def _distances(liked: Sequence[Probe], ids: Ids, snapshot: Snapshot) -> Sequence[int | None]:
    """In bits, from each item to the nearest example. Words have no code."""
    if not liked:
        return [None] * len(ids)
    codes = np.vstack([probe.codes for probe in liked])
    differing_bits = np.bitwise_count(snapshot.codes(ids)[:, None] ^ codes)
    return list(map(int, differing_bits.sum(axis=2).min(axis=1)))
