"""Measuring what teaching gains, on supervision that a trial fit never sees."""

from collections.abc import Callable

import numpy as np

from kinhash.collection.knowledge import Knowledge
from kinhash.collection.model import Model, tags_of
from kinhash.collection.plain import Matrix
from kinhash.collection.results import Quality
from kinhash.collection.rows import Ids, Stored, evenly
from kinhash.collection.settings import Settings
from kinhash.evaluation.metrics import similarity_map

_LEAST_HELD_OUT, _MOST_HELD_OUT = 3, 300
_MOST_SHOWN = 2000
_TRIAL = {"n_bits": 1, "n_landmarks": 1000}  # only its similarity is judged

Similarity = Callable[[Stored, Stored], Matrix]


def held_out_quality(
    settings: Settings, ids: Ids, stored: Stored, knowledge: Knowledge
) -> list[Quality]:
    """Hold out a fifth of the labels and of the pairs, and fit on the rest."""
    rng = np.random.default_rng(0)
    labelled = rng.permutation(np.array(list(knowledge.labels), np.int64))
    pairs = rng.permutation(np.array(list(knowledge.pairs), np.int64).reshape(-1, 2))
    queries, held = (some[: min(len(some) // 5, _MOST_HELD_OUT)] for some in (labelled, pairs))
    ranked = labelled[len(queries) :][:_MOST_SHOWN]  # the trial learns from these too
    tags = tags_of(knowledge.labels, ids)

    def views(items: Ids) -> Stored:
        return stored[np.searchsorted(ids, items)]

    def mean_precision(similarity: Similarity) -> float:
        """Each held-out item ranks other labelled items."""
        own, theirs = (tags[np.searchsorted(ids, some)].toarray() for some in (queries, ranked))
        return similarity_map(similarity(views(queries), views(ranked)), own, theirs)

    alike = np.array([knowledge.pairs[a, b] for a, b in held.tolist()], bool)
    unlike = held[~alike] if (~alike).any() else rng.choice(ids, (_MOST_HELD_OUT, 2))

    def pair_accuracy(similarity: Similarity) -> float:
        """The chance that an alike pair scores above an unlike one."""
        near, far = (similarity(*map(views, some.T)).diagonal() for some in (held[alike], unlike))
        return float(np.sign(near[:, None] - far).mean() + 1) / 2

    measures: list[tuple[str, int, Callable[[Similarity], float]]] = []
    if len(queries) >= _LEAST_HELD_OUT and tags.shape[1] > 1:
        measures.append(("mAP", len(queries), mean_precision))
    if len(held) >= _LEAST_HELD_OUT and alike.any():
        measures.append(("pair accuracy", len(held), pair_accuracy))
    if not measures:
        return []
    rest = Knowledge(
        {item: knowledge.labels[item] for item in ranked.tolist()},
        {(a, b): knowledge.pairs[a, b] for a, b in pairs[len(held) :][:_MOST_SHOWN].tolist()},
    )
    shown = np.union1d(evenly(ids, _MOST_SHOWN), np.array(rest.items(), np.int64))
    trial = Model.fit(settings, shown, views(shown), rest, **_TRIAL)
    untaught = trial.plain.similarity
    return [
        Quality(name, n, score(untaught), score(trial.similarity)) for name, n, score in measures
    ]
