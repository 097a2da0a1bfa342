"""KinHash's accuracy beside the papers' methods, the other hashers and Faiss.

Each function in `TABLES` prints one table of docs/kinhash.md.
"""

import argparse
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import faiss
import numpy as np
from harness import machine, print_header, print_row
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics.pairwise import euclidean_distances
from tasks import MULTIVIEW, Task, Tasks

from kinhash.evaluation import score_codes, similarity_map
from kinhash.evaluation.trial import Split
from kinhash.hashers import METHODS, KinHash, make_hasher
from kinhash.hashers.core.scaling import ViewScaler
from kinhash.hashers.kin import hyperplanes, teaching
from kinhash.hashers.kin.calibration import usual_weights
from kinhash.hashers.kin.metric import Metric
from kinhash.hashers.kin.prototypes import Prototypes

# Each paper's protocol, and the methods to run on it.
PAPERS = {"mfkh-cifar10": ("mfkh", "ksh", "sdh", "itq"), "skhl-cifar100": ("skhl", "itq")}
FAISS_TRAINING_ROWS = 20_000


def mean_cells(runs):
    """`runs` holds a figure, or a row of figures, for each seed."""
    means = np.reshape(runs, (len(runs), -1)).mean(axis=0)
    return [f"{value:.3f}" for value in means]


def both_maps(task, bits, seed):
    """KinHash's mAP by Hamming distance, and by `similarity`."""
    hasher = task.fit(KinHash(bits, random_state=seed))
    queries = hasher.embed(task.rows(task.split.queries))
    items = hasher.embed(task.rows(task.split.database))
    codes = [np.packbits(hasher.coder_.cut(side) > 0, axis=1) for side in (queries, items)]
    by_codes = score_codes(*codes, *task.judged()).map
    return by_codes, similarity_map(queries @ items.T, *task.judged())


def method_map(task, method, bits, seed, **settings):
    hasher = task.fit(make_hasher(method, n_bits=bits, random_state=seed, **settings))
    return task.hamming_map(hasher.transform)


def joined(task):
    """Faiss takes one vector an item, so it gets what our single-view methods get."""
    scaler = ViewScaler.fit(task.rows(task.split.train))
    return scaler(task.views)


def faiss_itq(task, bits):
    X = joined(task)
    transform = faiss.ITQTransform(X.shape[1], bits, True)
    transform.train(X[task.split.train[:FAISS_TRAINING_ROWS]])

    def encode(views):
        return np.packbits(transform.apply(views[0]) > 0, axis=1)

    return replace(task, views=[X]).hamming_map(encode)


def faiss_pq(task, bits):
    """One byte for each of bits / 8 subvectors, ranked by the real-valued query."""
    n_subvectors = bits // 8
    X = joined(task)
    n_padding = -X.shape[1] % n_subvectors
    X = np.pad(X, ((0, 0), (0, n_padding)))
    quantizer = faiss.ProductQuantizer(X.shape[1], n_subvectors, 8)
    quantizer.cp.min_points_per_centroid = 1
    quantizer.train(X[task.split.train[:FAISS_TRAINING_ROWS]])

    def similarity(queries, items):
        decoded = quantizer.decode(quantizer.compute_codes(items[0]))
        return -euclidean_distances(queries[0], decoded)

    return replace(task, views=[X]).real_map(similarity)


def classifier(task, seed):
    """Sablayrolles et al.: one-hot classes, LSH on the probabilities, and the probabilities."""
    rng = np.random.default_rng(seed)
    X = joined(task)
    train = task.split.train
    y = task.split.supervision["y"]
    anchors = X[rng.choice(task.split.database, 1000, replace=False)]
    width = euclidean_distances(X[train], anchors).min(axis=1).mean()
    K = np.exp(-euclidean_distances(X, anchors, squared=True) / (2 * width**2))
    K -= K.mean(axis=0)
    model = LogisticRegressionCV(Cs=[1, 10, 100], cv=3, max_iter=300).fit(K[train], y)
    probabilities = model.predict_proba(K)
    n_classes = probabilities.shape[1]
    probabilities[train] = np.eye(n_classes)[y]
    planes = rng.standard_normal((n_classes, 32))

    def one_hot(queries, items):
        return queries[0][:, items[0].argmax(axis=1)]

    def lsh(views):
        centred = views[0] - probabilities.mean(axis=0)
        return np.packbits(centred @ planes > 0, axis=1)

    def same_class(queries, items):
        return queries[0] @ items[0].T

    task = replace(task, views=[probabilities])
    return task.real_map(one_hot), task.hamming_map(lsh), task.real_map(same_class)


def dinov2_tasks(tasks, seeds):
    """Each data set's task for each seed."""
    return {
        "Flowers": [tasks.flowers(seed) for seed in seeds],
        "CIFAR-100 fine": [tasks.cifar100_test(seed) for seed in seeds],
    }


def papers(tasks, seeds):
    for name in PAPERS:
        print_header(name, "16 bits", "32 bits", "64 bits", "128 bits", "Similarity")
        runs = []
        for seed in seeds:
            task = tasks.paper(name, seed)
            by_bits = {bits: method_map(task, "kinhash", bits, seed) for bits in (16, 64, 128)}
            by_bits[32], real = both_maps(task, 32, seed)
            runs.append([by_bits[16], by_bits[32], by_bits[64], by_bits[128], real])
        print_row("KinHash", *mean_cells(runs))


def peers(tasks, seeds):
    for name, methods in PAPERS.items():
        print_header(name, "32 bits")
        by_seed = [tasks.paper(name, seed) for seed in seeds]
        for method in methods:
            runs = [method_map(by_seed[seed], method, 32, seed) for seed in seeds]
            print_row(method, *mean_cells(runs))
        for peer in (faiss_itq, faiss_pq):
            print_row(peer.__name__, *mean_cells([peer(task, 32) for task in by_seed]))
    runs = [classifier(tasks.paper("mfkh-cifar10", seed), seed) for seed in seeds]
    print_row("Classifier on CIFAR-10: one-hot, LSH, probabilities", *mean_cells(runs))


def multiview(tasks, seeds):
    print_header("Method", *MULTIVIEW)
    by_seed = [[tasks.multiview(name, seed) for name in MULTIVIEW] for seed in seeds]
    for method in METHODS:
        runs = [[method_map(task, method, 32, seed) for task in by_seed[seed]] for seed in seeds]
        print_row(method, *mean_cells(runs))


def untaught(tasks, seeds):
    print_header("No supervision", "Bits", "KinHash", "Faiss ITQ", "Faiss PQ")
    for name, by_seed in dinov2_tasks(tasks, seeds).items():
        for bits in (16, 32, 64, 128, 256):
            ours = mean_cells([method_map(by_seed[seed], "kinhash", bits, seed) for seed in seeds])
            theirs = ["", ""]
            if bits in (64, 256):
                runs = [[faiss_itq(task, bits), faiss_pq(task, bits)] for task in by_seed]
                theirs = mean_cells(runs)
            print_row(name, bits, *ours, *theirs)


def harm(tasks, seeds):
    supervisions = {"none": lambda task, seed: task}
    for count in (1, 3, 10, 25, 200, 1000):
        supervisions[f"{count} + {count} pairs"] = partial(Task.with_pairs, count=count)
    for count in (200, 1000):
        title = f"{count} + {count}, 10% wrong"
        supervisions[title] = partial(Task.with_pairs, count=count, wrong=0.1)
    for count in (10, 100, 1000):
        supervisions[f"{count} labels"] = partial(Task.with_labels, count=count)

    print_header("64 bits", "Supervision", "Hamming", "Similarity")
    for name, by_seed in dinov2_tasks(tasks, seeds).items():
        for title, supervise in supervisions.items():
            runs = [both_maps(supervise(by_seed[seed], seed=seed), 64, seed) for seed in seeds]
            print_row(name, title, *mean_cells(runs))


def half(tasks, seeds):
    """Teach the even classes, as a collection would. Precision@10, for them and for the others."""
    print_header("Data", "Taught", "Those classes", "The others")
    lessons = {"nothing": lambda task, seed: task}
    for count in (1, 3, 10, 100):
        lessons[f"{count} a class"] = partial(Task.with_labels_a_class, count=count)
    lessons["500 + 500 pairs"] = partial(Task.with_pairs, count=500)
    for name, by_seed in dinov2_tasks(tasks, seeds).items():
        for title, lesson in lessons.items():
            runs = []
            for seed, task in enumerate(by_seed):
                shown = replace(task, labels=np.where(task.labels % 2, -1, task.labels))
                hasher = lesson(shown, seed=seed).fit(KinHash(1, open_set=True, random_state=seed))
                queries = task.split.queries
                database = task.split.database
                values = hasher.similarity(task.rows(queries), task.rows(database))
                nearest = database[np.argpartition(values, -10, axis=1)[:, -10:]]
                hits = task.labels[nearest] == task.labels[queries, None]
                is_taught = shown.labels[queries] >= 0
                runs.append([hits[is_taught].mean(), hits[~is_taught].mean()])
            print_row(name, title, *mean_cells(runs))


def small(tasks, seeds):
    """Untaught, where neighbours are few. Each picture that has a classmate ranks the others."""
    print_header("Pictures", "Plain mAP", "Plain P@10", "KinHash mAP", "KinHash P@10")
    cifar100 = tasks.cifar100_test(0)
    class_sizes = {
        "50 flowers": (tasks.flowers(0), [10] * 5),
        "50 of CIFAR-100, in 10 classes": (cifar100, [5] * 10),
        "25 in 5 classes, and 95 with no classmate": (cifar100, [5] * 5 + [1] * 95),
        "200, in 100 classes": (cifar100, [2] * 100),
    }
    for title, (task, sizes) in class_sizes.items():
        runs = []
        for seed in range(5 * len(seeds)):  # so few pictures are noisy, and cheap
            rng = np.random.default_rng(seed)
            labels = rng.permutation(len(np.unique(task.labels)))
            members = [rng.permutation(np.flatnonzero(task.labels == label)) for label in labels]
            rows = np.hstack([some[:size] for some, size in zip(members, sizes, strict=False)])
            figures = []
            for smooth in (False, True):
                hasher = KinHash(1, smooth=smooth, random_state=seed).fit(task.rows(rows))
                figures += among_themselves(hasher.embed(task.rows(rows)), task.labels[rows])
            runs.append(figures)
        print_row(title, *mean_cells(runs))


def among_themselves(embedding, labels):
    """mAP and precision@10, with each row left out of its own ranking."""
    values = embedding @ embedding.T
    np.fill_diagonal(values, -np.inf)
    hits = labels[np.argsort(-values, axis=1)[:, :-1]] == labels[:, None]
    hits = hits[hits.any(axis=1)]
    precisions = hits.cumsum(axis=1) / np.arange(1, len(labels))
    return [np.mean(np.sum(precisions, axis=1, where=hits) / hits.sum(axis=1)), hits[:, :10].mean()]


def ablation(tasks, seeds):
    """Each cell is Hamming ranking at 32 bits / `similarity`."""

    def no_votes(links, values):
        return np.zeros((links.shape[1], values.shape[1]), np.float32)

    def no_logits(prototypes, rows):
        return np.zeros((len(rows), len(prototypes.means)), np.float32)

    def no_calibration(trials, head, is_latent):
        return usual_weights(len(trials[0].opinions.evidence[head]))

    removals = {
        "Nothing": nullcontext(),
        "Tuning the kernel": patch.object(Metric, "tune"),
        "The prototypes": patch.object(Prototypes, "logits", no_logits),
        "The neighbours' votes": patch.object(teaching, "means_at_anchors", no_votes),
        "Calibration": patch.object(teaching, "likeliest_weights", no_calibration),
        "Moving the planes": patch.object(hyperplanes, "_RANKING_STEPS", 0),
    }
    makers = {
        "CIFAR-100, 3 a class": lambda seed: tasks.cifar100_test(seed).with_labels_a_class(3, seed),
        "Scene-15": partial(tasks.multiview, "Scene_15"),
        "Flowers, 200 + 200, a tenth wrong": (
            lambda seed: tasks.flowers(seed).with_pairs(200, seed, wrong=0.1)
        ),
    }
    print_header("Left out", *makers)
    for title, removal in removals.items():
        with removal:
            runs = [[both_maps(make(s), 32, s) for s in seeds] for make in makers.values()]
        print_row(title, *(" / ".join(mean_cells(by_seed)) for by_seed in runs))


def unseen(tasks, seeds):
    """Train on three quarters of the classes, in four ways. Search among the others."""
    print_header("Unseen classes, 32 bits", "KinHash", "Untaught", "With open_set", "SDH", "KSH")
    whole = tasks.cifar100_test(0)
    queries = whole.split.queries
    rows = whole.split.database
    runs = []
    for fold in range(4):
        is_unseen = whole.labels % 4 == fold
        train = np.random.default_rng(fold).permutation(rows[~is_unseen[rows]])[:3000]
        split = Split(queries[is_unseen[queries]], rows[is_unseen[rows]], train)
        unlabelled = replace(whole, split=split)
        labelled = unlabelled.with_labels(len(train), fold)
        runs.append(
            [
                method_map(labelled, "kinhash", 32, fold),
                method_map(unlabelled, "kinhash", 32, fold),
                method_map(labelled, "kinhash", 32, fold, open_set=True),
                method_map(labelled, "sdh", 32, fold),
                method_map(labelled, "ksh", 32, fold),
            ]
        )
    print_row("CIFAR-100 fine, dinov2", *mean_cells(runs))


def deep(tasks, seeds):
    """5,000 labelled images; 10,000 others are the database."""
    print_header("CIFAR-10, dinov2", "Hamming", "Similarity")
    whole = tasks.cifar_dinov2("cifar10", 15_000)
    for bits in (16, 64):
        runs = []
        for seed in seeds:
            train, database = np.split(np.random.default_rng(seed).permutation(15_000), [5000])
            task = replace(whole, split=Split(whole.split.queries, database, train))
            runs.append(both_maps(task.with_labels(5000, seed), bits, seed))
        print_row(f"{bits} bits", *mean_cells(runs))


def times(tasks, seeds):
    cifar10 = tasks.paper("mfkh-cifar10", 0)
    cifar100 = tasks.paper("skhl-cifar100", 0)
    fits = {
        "SKHL-MKL, CIFAR-100": (cifar100, "skhl"),
        "KinHash, CIFAR-100": (cifar100, "kinhash"),
        "KinHash, CIFAR-10": (cifar10, "kinhash"),
    }
    for n_rows in (5000, 50_000):
        rows = np.arange(n_rows)
        no_queries = np.empty(0, np.int64)
        task = replace(cifar10, split=Split(no_queries, rows, rows)).with_labels(n_rows, 0)
        fits[f"KinHash, {n_rows:,} labels"] = (task, "kinhash")

    print_header("Fit", "Seconds")
    for title, (task, method) in fits.items():
        views = task.rows(task.split.train)
        seconds = []
        for seed in seeds:
            hasher = make_hasher(method, n_bits=32, random_state=seed)
            start = time.perf_counter()
            hasher.fit(views, **task.split.supervision)
            seconds.append(time.perf_counter() - start)
        print_row(title, f"{np.median(seconds):.1f}")


TABLES = {
    table.__name__: table
    for table in (
        papers,
        peers,
        multiview,
        untaught,
        harm,
        half,
        small,
        unseen,
        deep,
        ablation,
        times,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    Tasks.add_arguments(parser)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    tasks = Tasks(options.data, options.cifar, options.cache)
    print(machine())
    for name in options.only:
        print()
        TABLES[name](tasks, range(options.seeds))


if __name__ == "__main__":
    main()
