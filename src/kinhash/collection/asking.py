"""Choosing the pairs whose answers teach most.

Two random items are nearly always unlike, and two neighbours are alike in a way that is already
known. So a question joins an item that the model cannot place to one that it can, from the far
part of what may be the first one's class. Two doubtful items would settle nothing about either.
How far a class reaches is steered by the answers.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from kinhash.collection.collection import Collection
from kinhash.collection.knowledge import Knowledge, Pair
from kinhash.collection.lessons import Lessons
from kinhash.collection.plain import Matrix

POOL = 1500  # items that one batch of questions is drawn from
_FIRST_REACH, _LEAST_REACH, _MOST_REACH = 0.1, 0.002, 0.6  # shares of an item's ranking
_ALIKE_WANTED, _STEP = 0.62, 0.12
_NEAREST_PART = 0.25  # of the reach, which is too easy to ask about
_DOUBTFUL_SHARE = 0.5  # a smaller share would be mostly oddities, and no fair sample of a class
_CANDIDATES = 8  # partners drawn, of which the least doubtful is asked about


def questions_for(collection: Collection, count: int) -> list[Pair]:
    """Up to `count` pairs of item ids that have no answer yet. Each call draws anew."""
    rng, marks = np.random.default_rng(), Lessons(collection.store).marks()
    with collection.reading() as (catalogue, settings):
        snapshot = collection.snapshot(catalogue, settings)
        ids = rng.permutation(snapshot.rows.present_ids())[: 10 * POOL]
        # One frame of a video, since its frames are alike without asking.
        firsts = np.sort(np.unique(snapshot.files_of(ids), return_index=True)[1])
        if len(ids := np.sort(ids[firsts[:POOL]])) < 2:
            return []
        answers, views = Knowledge.of(marks, catalogue).pairs, snapshot.rows.sampled("views", ids)
        compare = snapshot.model.similarity if settings.is_taught else snapshot.plain.similarity
    return choose_pairs(compare(views, views), ids.tolist(), answers, count, rng)


def choose_pairs(
    similarity: Matrix,
    ids: list[int],
    answers: Mapping[Pair, bool],
    count: int,
    rng: np.random.Generator,
) -> list[Pair]:
    """`similarity` compares all of `ids`. `answers` run from old to new, the lesser id first."""
    n_others = len(ids) - 1
    far = max(round(reach_of(answers.values()) * n_others), 1)
    near = int(_NEAREST_PART * far)
    distances = -similarity
    np.fill_diagonal(distances, np.inf)

    # An item is doubtful if even what lies within its reach is not much like it.
    doubt = np.partition(distances, far - 1, axis=1)[:, :far].mean(axis=1)
    is_known = np.isin(ids, [item for pair in answers for item in pair])
    anchors = np.lexsort((-doubt, is_known))
    rng.shuffle(anchors[: max(int(_DOUBTFUL_SHARE * (~is_known).sum()), count)])

    chosen: dict[Pair, None] = {}
    for anchor in anchors.tolist():
        ranking = np.argsort(distances[anchor])[:n_others]
        band = rng.permutation(ranking[near:far])
        drawn, spare = np.split(band, [_CANDIDATES])
        # The others serve only once those have been asked about.
        partners = np.hstack(
            [drawn[np.argsort(doubt[drawn])], spare, ranking[far:], ranking[:near]]
        )
        pairs = ((min(ids[anchor], ids[b]), max(ids[anchor], ids[b])) for b in partners)
        if pair := next((one for one in pairs if one not in answers and one not in chosen), None):
            chosen[pair] = None
        if len(chosen) == count:
            break
    return list(chosen)


def reach_of(answers: Iterable[bool]) -> float:
    """A staircase: each alike widens the reach and each unlike narrows it, until they balance."""
    reach = _FIRST_REACH
    for is_alike in answers:
        reach *= math.exp(_STEP * (is_alike - _ALIKE_WANTED))
        reach = min(max(reach, _LEAST_REACH), _MOST_REACH)
    return reach
