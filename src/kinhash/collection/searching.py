"""Ranking a Hamming shortlist by its stored views."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinhash.collection.catalogue import Catalogue
from kinhash.collection.plain import Matrix
from kinhash.collection.results import Match
from kinhash.collection.rows import Ids, Stored, evenly
from kinhash.collection.snapshot import Snapshot

SHORTLIST = 1000  # or ten times k, if that is more
MOST_FRAMES = 24  # of a video that is the query
_UNLIKE_WEIGHT = 0.5
_ALIKE_SCORE, _ALIKE_RANGE = 0.9, 0.05  # above other results, and below copies
_ALMOST_ONE = 1 - 2**-20


class Example(NamedTuple):
    """A picture or a video: its stored items, or else its views."""

    ids: Sequence[int] = ()
    views: Stored | None = None
    path: str | None = None


class _Frames(NamedTuple):
    own: Ids
    views: Stored
    codes: NDArray[np.uint8]


@dataclass
class Search:
    snapshot: Snapshot
    catalogue: Catalogue
    like: Sequence[Example]
    unlike: Sequence[Example] = ()
    under: str = ""
    judged: dict[int, bool] = field(default_factory=dict)  # what the user said is alike, or not

    def run(self, k: int) -> list[Match]:
        index = self.snapshot.index
        allowed = self.snapshot.ids_under(self.under, self.catalogue) if self.under else None
        if not (n_items := len(index if allowed is None else allowed)):
            return []
        like = list(map(self._frames, self.like))
        codes, own = np.vstack([one.codes for one in like]), np.hstack([one.own for one in like])
        # An example's own item could lose its place to a thousand others of the same code.
        certain = np.hstack([own, *(item for item, alike in self.judged.items() if alike)])
        certain = certain if allowed is None else certain[np.isin(certain, allowed)]
        size = max(SHORTLIST // min(len(codes), 4), 10 * k)
        while True:
            ids = np.union1d(index.search(codes, size, allowed=allowed).ids, certain)
            _, firsts, files = np.unique(
                self.snapshot.files_of(ids), return_index=True, return_inverse=True
            )
            if len(firsts) >= 2 * k or size >= n_items:
                break
            size *= 4  # a few videos have filled the shortlist

        scores, shown = self._scores(like, ids, files, len(firsts))
        is_own = np.bincount(files, np.isin(ids, own)) > 0
        best = np.lexsort((~is_own, -scores))[:k]
        return self._matches(ids[shown[best]], scores[best], codes)[:k]

    def _frames(self, example: Example) -> _Frames:
        if example.views is not None:
            return _Frames(
                np.empty(0, np.int64), example.views, self.snapshot.model.encode(example.views)
            )
        ids, take = evenly(np.sort(example.ids), MOST_FRAMES), self.snapshot.rows.take
        return _Frames(ids, take("views", ids), take("codes", ids))

    def _scores(
        self, like: list[_Frames], ids: Ids, files: Ids, n_files: int
    ) -> tuple[Matrix, Ids]:
        """Each file's score, and the place in `ids` of its best moment.

        Each frame of an example takes its best match in a file, and those are averaged.
        """
        examples, views = (
            [*like, *map(self._frames, self.unlike)],
            self.snapshot.rows.take("views", ids),
        )
        queries = np.vstack([one.views for one in examples])
        values = self.snapshot.similarity(queries, views).clip(-1, 1)
        for row, column in zip(*np.nonzero(values > 0.999), strict=True):
            is_same = np.array_equal(queries[row], views[column])  # rounding must not pass a copy
            values[row, column] = 1 if is_same else min(values[row, column], _ALMOST_ONE)

        edges = np.cumsum([0, *(len(one.views) for one in examples)])
        order = np.lexsort((-values[: edges[len(like)]].max(axis=0), files))
        starts = files[order].searchsorted(np.arange(n_files))
        by_file = (
            values[:, order]
            if n_files == len(ids)
            else np.maximum.reduceat(values[:, order], starts, axis=1)
        )
        by_example = np.add.reduceat(by_file, edges[:-1]) / np.diff(edges)[:, None]
        scores = by_example[: len(like)].mean(axis=0)
        if self.unlike:
            scores = (scores - _UNLIKE_WEIGHT * by_example[len(like) :].clip(0).mean(axis=0)).clip(
                -1
            )

        said = self.judged | {item: False for one in self.unlike for item in one.ids}
        for item, alike in said.items():
            if (place := ids.searchsorted(item)) < len(ids) and ids[place] == item:
                score = scores[file := files[place]]
                scores[file] = max(score, _ALIKE_SCORE + _ALIKE_RANGE * score) if alike else -1
        return scores, order[starts]

    def _matches(self, ids: Ids, scores: Matrix, codes: NDArray[np.uint8]) -> list[Match]:
        """Copies of one file are one item and several matches, an example's own path first."""
        found = self.snapshot.rows.take("codes", rising := np.sort(ids))[rising.searchsorted(ids)]
        distances = np.bitwise_count(found[:, None] ^ codes).sum(axis=2).min(axis=1)
        own_paths, places = {one.path for one in self.like}, defaultdict(list)
        for place in self.catalogue.places_of(ids.tolist(), self.under):
            places[place.id].append(place)
        matches: list[Match] = []
        for item, distance, score in zip(
            ids.tolist(), distances.tolist(), scores.tolist(), strict=True
        ):
            for place in sorted(places[item], key=lambda place: place.path not in own_paths):
                matches.append(
                    Match(len(matches) + 1, place.path, distance, score, place.time, item)
                )
        return matches
