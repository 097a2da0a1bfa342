"""`suggest`, `review` and `clusters` beside their peers, for the tables of docs/accuracy.md.

All get the same `dinov2` features. kinhash is measured through a `Collection` of them.
"""

import argparse
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from harness import print_header, print_row
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_mutual_info_score, average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize
from tasks import Tasks

import kinhash
from kinhash.collection.curating.words import as_logits
from kinhash.evaluation import load_cifar100


class Data:
    """Features and their true classes, in a collection whose ids are the row numbers."""

    def __init__(self, X, y, folder):
        self.X = X
        self.y = y
        self.n_classes = y.max() + 1
        self.unit = normalize(X - X.mean(axis=0))  # which suits the peers best
        self.collection = kinhash.Collection(folder)
        self.collection.update_vectors([(np.arange(len(X)), X)], method="lsh")

    def label(self, rows, labels):
        self.collection.label(dict(zip(rows, labels, strict=True)))

    @contextmanager
    def labelled(self, rows, labels):
        self.label(rows, labels)
        yield
        for lesson in self.collection.lessons():
            self.collection.take_back(lesson.number)

    def some_of_each(self, classes, count, rng):
        return np.hstack([rng.permutation(np.flatnonzero(self.y == c))[:count] for c in classes])

    def suggestions(self):
        """The unlabelled rows, their labels with -1 for none, and the confidences."""
        found = self.collection.suggest()
        rows = np.array([int(one.path) for one in found])
        labels = np.array([int(one.label or -1) for one in found])
        return rows, labels, np.array([one.confidence for one in found])


def cells(runs):
    return [f"{value:.3f}" for value in np.mean(runs, axis=0)]


def calibration_error(is_right, confidence):
    """The mean gap between confidence and accuracy, over ten bins."""
    bins = (10 * confidence).astype(int)
    return np.abs(np.bincount(bins, is_right - confidence)).sum() / len(bins)


def suggesting(sets, seeds):
    print_header("Data", "Labels a class", "Logistic regression", "`suggest`", "Calibration error")
    for name, data in sets.items():
        for count in (1, 3, 10):
            runs = []
            for seed in seeds:
                shown = data.some_of_each(range(data.n_classes), count, np.random.default_rng(seed))
                with data.labelled(shown, data.y[shown]):
                    rows, labels, confidence = data.suggestions()
                peer = LogisticRegression(C=10, max_iter=300).fit(data.unit[shown], data.y[shown])
                is_right = labels == data.y[rows]
                error = calibration_error(is_right[labels >= 0], confidence[labels >= 0])
                runs.append([peer.score(data.unit[rows], data.y[rows]), is_right.mean(), error])
            print_row(name, count, *cells(runs))


def abstaining(sets, seeds):
    print_header("Classes labelled", "Labels a class", "Others left alone", "Theirs right")
    cases = [("CIFAR-100", 50, count) for count in (1, 3, 10)]
    cases += [("CIFAR-100", 80, 3), ("CIFAR-100", 80, 10), ("Flowers", 3, 3)]
    for name, n_known, count in cases:
        data = sets[name]
        runs = []
        for seed in seeds:
            rng = np.random.default_rng(seed)
            known = rng.permutation(data.n_classes)[:n_known]
            shown = data.some_of_each(known, count, rng)
            with data.labelled(shown, data.y[shown]):
                rows, labels, _ = data.suggestions()
            is_known = np.isin(data.y[rows], known)
            runs.append([np.mean(labels[~is_known] < 0), (labels == data.y[rows])[is_known].mean()])
        print_row(f"{name}, {n_known} of {data.n_classes}", count, *cells(runs))


def asking(sets, seeds):
    print_header("Data", "Labels", "Chosen at random", "By `worth_labelling`")
    for name, total, step in [("CIFAR-100", 200, 50), ("Flowers", 12, 6)]:
        data = sets[name]

        def accuracy(data=data):
            rows, labels, _ = data.suggestions()
            return np.mean(labels == data.y[rows])

        runs = []
        for seed in seeds:
            shown = np.random.default_rng(seed).permutation(len(data.y))[:total]
            with data.labelled(shown, data.y[shown]):
                runs.append([accuracy()])
        with data.labelled(shown[:0], shown[:0]):
            for _ in range(total // step):
                asked = np.array([int(one.path) for one in data.collection.worth_labelling(step)])
                data.label(asked, data.y[asked])
            print_row(name, total, *cells(runs), f"{accuracy():.3f}")


def with_mistakes(y, family_of, rng):
    """A tenth are wrong: half go to any other class, and half to one of the same family."""
    given = y.copy()
    classes = np.arange(len(family_of))
    for number, row in enumerate(rng.permutation(len(y))[: len(y) // 10]):
        allowed = classes != y[row]
        if number % 2:
            allowed &= family_of == family_of[y[row]]
        given[row] = rng.choice(classes[allowed])
    return given


def reviewing(sets, seeds, family_of):
    from cleanlab.rank import get_label_quality_scores

    data = sets["CIFAR-100"]
    peers = {
        "its default classifier": (LogisticRegression(), data.X),
        "centred unit rows, C = 10": (LogisticRegression(C=10), data.unit),
    }
    results = {}
    for seed in seeds:
        given = with_mistakes(data.y, family_of, np.random.default_rng(seed))
        with data.labelled(np.arange(len(given)), given):
            suspects = data.collection.review(len(given))
        doubts = {"`review`": np.zeros(len(given))}
        for one in suspects:
            if one.problem == "label":
                doubts["`review`"][int(one.path)] = one.score
        for name, (classifier, X) in peers.items():
            probabilities = cross_val_predict(classifier, X, given, cv=5, method="predict_proba")
            for method in ("self_confidence", "normalized_margin"):
                quality = get_label_quality_scores(given, probabilities, method=method)
                doubts[f"cleanlab, {name}, `{method}`"] = -quality
        for name, doubt in doubts.items():
            results.setdefault(name, []).append([average_precision_score(given != data.y, doubt)])
    print_header("Method", "Average precision")
    for name, runs in results.items():
        print_row(name, *cells(runs))


def clustering(sets, seeds):
    """Each seed takes nine tenths of the rows. HDBSCAN's noise counts as one cluster."""
    print_header("Data", "HDBSCAN", "k-means, told the count", "`clusters`", "Clusters found")
    for name, whole in sets.items():
        runs = []
        counts = []
        for seed in seeds:
            rows = np.random.default_rng(seed).permutation(len(whole.y))[: len(whole.y) * 9 // 10]
            with tempfile.TemporaryDirectory() as folder:
                data = Data(whole.X[rows], whole.y[rows], folder)
                found = data.collection.clusters()
            ours = np.empty(len(rows), int)
            for one in found:
                ours[[int(path) for path in one.paths]] = one.cluster
            reduced = normalize(PCA(50, random_state=seed).fit_transform(data.unit))
            dense = HDBSCAN(10, min_samples=3, algorithm="brute", copy=True).fit_predict(reduced)
            means = KMeans(data.n_classes, n_init=3, random_state=seed).fit_predict(data.unit)
            runs.append([adjusted_mutual_info_score(data.y, one) for one in (dense, means, ours)])
            counts.append(str(len(found)))
        print_row(name, *cells(runs), ", ".join(counts))


def from_words(tasks, images, data):
    """On arrays, as `Collection.suggest(classes)` calls it, with 15 pictures of each class."""
    rows = np.sort(np.hstack([np.flatnonzero(data.y == c)[:15] for c in range(100)]))
    names = next(tasks.cifar.rglob("fine_label_names.txt")).read_text().replace("_", " ")
    siglip = kinhash.descriptor("siglip")
    pictures = tasks._kept("cifar100_test_siglip", lambda: siglip.transform(images[rows]))
    texts = tasks._kept(
        "cifar100_names_siglip", lambda: siglip.describe_texts(names.strip().splitlines())
    )
    views = np.hstack([normalize(view - view.mean(axis=0)) for view in (data.X[rows], pictures)])
    print_header("Classes", "Zero-shot SigLIP", "`suggest --classes`")
    for title, classes in [("All 100", np.arange(100)), ("The odd 50", np.arange(1, 100, 2))]:
        chosen = np.isin(data.y[rows], classes)
        truth = np.searchsorted(classes, data.y[rows][chosen])
        cosines = pictures[chosen] @ texts[classes].T
        labels, _ = kinhash.curation.suggest(views[chosen], scores=as_logits(cosines))
        print_row(title, *cells([[np.mean(cosines.argmax(1) == truth), np.mean(labels == truth)]]))


def main():
    tables = ["suggesting", "abstaining", "asking", "reviewing", "clustering", "words"]
    parser = argparse.ArgumentParser(description=__doc__)
    Tasks.add_arguments(parser)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    given = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)

    tasks = Tasks(given.data, given.cifar, given.cache)
    fine = load_cifar100(given.cifar, fine=True)
    family_of = np.empty(100, int)
    family_of[fine.labels] = load_cifar100(given.cifar).labels
    test = slice(fine.n_train, None)
    described = tasks._kept(
        "cifar100_test_unsorted_dinov2",
        lambda: kinhash.descriptor("dinov2").transform(fine.images[test]),
    )
    flowers = tasks.flowers(0)
    with tempfile.TemporaryDirectory() as folder:
        sets = {
            "CIFAR-100": Data(described, fine.labels[test], Path(folder, "cifar")),
            "Flowers": Data(flowers.views[0], flowers.labels, Path(folder, "flowers")),
        }
        seeds = given.seeds
        printers = {
            "suggesting": lambda: suggesting(sets, seeds),
            "abstaining": lambda: abstaining(sets, seeds),
            "asking": lambda: asking(sets, seeds),
            "reviewing": lambda: reviewing(sets, seeds, family_of),
            "clustering": lambda: clustering(sets, seeds),
            "words": lambda: from_words(tasks, fine.images[test], sets["CIFAR-100"]),
        }
        for table in given.tables:
            printers[table]()
            print()


if __name__ == "__main__":
    main()
