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
from kinhash.copies.fingerprints import are_resizings

SHORTLIST = 1000  # or ten times k, if that is more
MOST_FRAMES = 24  # of a video that is the query
_UNLIKE_WEIGHT = 0.5
_ALIKE_SCORE = 0.9  # among pictures, above other results and below copies
_CHECKED_FOR_COPIES, _COPY_GAP = 64, 0.1
_ALMOST_ONE = 1 - 2**-20


class Example(NamedTuple):
    """A picture or a video: its stored items, or else its views."""

    ids: Sequence[int] = ()
    views: Stored | None = None
    path: str | None = None
    print: NDArray[np.uint8] | None = None  # beside the views of one picture


class _Frames(NamedTuple):
    own: Ids
    views: Stored
    codes: NDArray[np.uint8]
    print: NDArray[np.uint8] | None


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
        if (views := example.views) is not None:
            codes = self.snapshot.model.encode(views)
            return _Frames(np.empty(0, np.int64), views, codes, example.print)
        ids, take = evenly(np.sort(example.ids), MOST_FRAMES), self.snapshot.rows.take
        fingerprint = take("prints", ids)[0] if self.snapshot.settings.has_pictures else None
        return _Frames(ids, take("views", ids), take("codes", ids), fingerprint)

    def _similarities(self, examples: list[_Frames], ids: Ids) -> Matrix:
        """From each frame of the examples to each item, with copies on top whatever was taught."""
        take = self.snapshot.rows.take
        queries, views = np.vstack([one.views for one in examples]), take("views", ids)
        values = self.snapshot.similarity(queries, views).clip(-1, 1)
        prints = [one.print for one in examples for _ in one.views]
        for own, row in zip(prints, values, strict=True):
            if own is not None and own.any():  # a video's frames have none
                best = np.sort(np.argsort(-row)[:_CHECKED_FOR_COPIES])
                copies = best[are_resizings(own, take("prints", ids[best]))]
                row[copies] = 1 - (1 - row[copies]) * _COPY_GAP
        for row, column in zip(*np.nonzero(values > 0.999), strict=True):
            is_same = np.array_equal(queries[row], views[column])  # rounding must not pass it
            values[row, column] = 1 if is_same else min(values[row, column], _ALMOST_ONE)
        return values

    def _scores(
        self, like: list[_Frames], ids: Ids, files: Ids, n_files: int
    ) -> tuple[Matrix, Ids]:
        """Each file's score, and the place in `ids` of its best moment.

        Each frame of an example takes its best match in a file, and those are averaged.
        """
        values = self._similarities(examples := [*like, *map(self._frames, self.unlike)], ids)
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
            against = by_example[len(like) :].clip(0).mean(axis=0)
            scores = (scores - _UNLIKE_WEIGHT * against).clip(-1)

        said = self.judged | {item: False for one in self.unlike for item in one.ids}
        # Vectors may lie at any density, and have no copies but their equals.
        is_dense = said and not self.snapshot.settings.has_pictures
        usual = (1 + scores[scores < 1].max(initial=0.8)) / 2 if is_dense else _ALIKE_SCORE
        for item, alike in said.items():
            if (place := ids.searchsorted(item)) < len(ids) and ids[place] == item:
                score = scores[file := files[place]]
                scores[file] = max(score, usual + (1 - usual) * score / 2) if alike else -1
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
