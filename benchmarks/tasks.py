"""The retrieval tasks of docs/kinhash.md. No query here served to choose a default.

Defaults were chosen with other queries: CIFAR-10's training images, every third flower, every third
of CIFAR-100's test images, and every fourth row of the multi-view sets.
"""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

import kinhash
from kinhash.evaluation import (
    load_cifar10,
    load_cifar100,
    load_features,
    score_codes,
    similarity_map,
)
from kinhash.evaluation.papers.protocols import EXPERIMENTS
from kinhash.evaluation.trial import Split
from kinhash.hashers.core.supervision import Supervision, class_numbers

MULTIVIEW = ("Handwritten", "Scene_15", "MSRC-v5")


@dataclass
class Task:
    views: list
    labels: np.ndarray
    split: Split

    def rows(self, which):
        return [view[which] for view in self.views]

    def told(self, **supervision):
        return replace(self, split=replace(self.split, supervision=supervision))

    def with_pairs(self, count, seed, wrong=0):
        """`count` of each kind, of which the share `wrong` is given the wrong answer."""
        labels, rng = self.labels[self.split.train], np.random.RandomState(seed)
        alike, unlike = Supervision.parse(len(labels), labels).pairs(count, rng)
        n = round(wrong * count)
        similar, dissimilar = np.vstack([unlike[:n], alike[n:]]), np.vstack([alike[:n], unlike[n:]])
        return self.told(similar=similar, dissimilar=dissimilar)

    def with_labels(self, count, seed):
        y = self.labels[self.split.train].copy()
        y[np.random.default_rng(seed).permutation(len(y))[count:]] = -1
        return self.told(y=y)

    def with_labels_a_class(self, count, seed):
        labels = self.labels[self.split.train]
        y = np.full(len(labels), -1)
        rng = np.random.default_rng(seed)
        for label in np.unique(labels[labels >= 0]):
            y[rng.permutation(np.flatnonzero(labels == label))[:count]] = label
        return self.told(y=y)

    def fit(self, hasher):
        return hasher.fit(self.rows(self.split.train), **self.split.supervision)

    def judged(self):
        return self.labels[self.split.queries], self.labels[self.split.database]

    def hamming_map(self, encode):
        codes = (encode(self.rows(rows)) for rows in (self.split.queries, self.split.database))
        return score_codes(*codes, *self.judged()).map

    def real_map(self, similarity):
        values = similarity(self.rows(self.split.queries), self.rows(self.split.database))
        return similarity_map(values, *self.judged())


@dataclass(frozen=True)
class Tasks:
    data: Path  # holds flowers/ and multiview/
    cifar: Path
    cache: Path  # for features

    @staticmethod
    def add_arguments(parser):
        parser.add_argument("data", type=Path, help="a folder with flowers/ and multiview/")
        parser.add_argument("cifar", type=Path, help="a folder with CIFAR-10 and CIFAR-100")
        parser.add_argument("cache", type=Path, help="a folder to keep features in")

    def _kept(self, name, compute):
        if not (path := self.cache / f"{name}.npy").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, compute())
        return np.load(path)

    @cache  # noqa: B019
    def _paper_views(self, name):
        experiment = EXPERIMENTS[name]
        data, views = experiment.load(self.cifar), []
        for view in experiment.views:
            described = self._kept(
                f"{name[5:]}_{view}",
                lambda v=view: (
                    kinhash.descriptor(v).fit(data.images[: data.n_train]).transform(data.images)
                ),
            )
            views.append(experiment.prepared(described, data.n_train))
        return data, views

    def paper(self, name, seed):
        """A paper's own protocol, on which its method and the baselines run too."""
        data, views = self._paper_views(name)
        return Task(views, data.labels, EXPERIMENTS[name].split(data, seed))

    @cache  # noqa: B019
    def cifar_dinov2(self, name, n_training):
        """The first training images, and the first 1,000 test images as queries."""
        images = (
            load_cifar10(self.cifar) if name == "cifar10" else load_cifar100(self.cifar, fine=True)
        )
        starts, describe = (
            [*range(0, n_training, 1000), images.n_train],
            kinhash.descriptor("dinov2"),
        )
        parts = [
            self._kept(
                f"dino/{name}_{s:05}", lambda s=s: describe.transform(images.images[s : s + 1000])
            )
            for s in starts
        ]
        labels = np.hstack([images.labels[s : s + 1000] for s in starts])
        train, queries = np.split(np.arange(len(labels)), [n_training])
        return Task([np.vstack(parts)], labels, Split(queries, train, train))

    @cache  # noqa: B019
    def _cifar100_test(self):
        data = load_cifar100(self.cifar, fine=True)
        rows = data.n_train + np.argsort(data.labels[data.n_train :], kind="stable")
        describe = kinhash.descriptor("dinov2")
        view = self._kept("cifar100_test_dinov2", lambda: describe.transform(data.images[rows]))
        return view, data.labels[rows]

    def cifar100_test(self, seed):
        """The 10,000 test images on `dinov2`, of which 500 are queries."""
        view, labels = self._cifar100_test()
        return Task([view], labels, _split(len(labels), 3, seed, n_queries=500))

    def flowers(self, seed):
        paths = sorted((self.data / "flowers").glob("*/*.jpg"))
        view = self._kept("flowers_dinov2", lambda: kinhash.descriptor("dinov2").transform(paths))
        labels = class_numbers(np.array([path.parent.name for path in paths]))
        return Task([view], labels, _split(len(labels), 3, seed))

    def multiview(self, name, seed):
        views, labels, _ = load_features(self.data / "multiview" / f"{name}.mat")
        task = Task(views, class_numbers(labels.ravel()), _split(len(labels), 4, seed))
        return task.with_labels(len(labels) // 10, seed)


def _split(n_rows, tuning_step, seed, n_queries=None):
    """By default a fifth of the rows are queries. The rest are the database and training set."""
    n_queries = n_queries or n_rows // 5
    untouched = np.flatnonzero(np.arange(n_rows) % tuning_step)
    queries = np.sort(np.random.default_rng(seed).permutation(untouched)[:n_queries])
    rest = np.setdiff1d(np.arange(n_rows), queries)
    return Split(queries, rest, rest)
