"""Indexing with one Ray worker and with two, and `ShardedIndex` beside `HammingIndex`.

It runs itself in a network namespace that has only loopback, so the model must be on disk already.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import photos
from harness import machine, median_seconds, print_header, print_row

from kinhash import Collection, HammingIndex
from kinhash.distributed import ShardedIndex, reading_on

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "distributed"))
from isolation import cluster_of, isolating_prefix


def sample_of(source, count, target):
    paths = photos.pictures_in(source)
    if not paths:
        sys.exit(f"{source} has no sub-folders with .jpg files.")
    target.mkdir()
    for number, path in enumerate(paths[:: max(len(paths) // count, 1)][:count]):
        shutil.copyfile(source / path, target / f"{number}.jpg")
    return target


def images_a_second(folder, features, read_all):
    """From the first job's setting out to the last picture's arrival."""
    times = []

    def progress(stage, done, total):
        if stage == "Reading":
            times.append(time.perf_counter())

    shutil.rmtree(folder / ".kinhash", ignore_errors=True)
    report = Collection(folder).update(
        features=features, method="lsh", read_all=read_all, progress=progress
    )
    return report.added / (times[-1] - times[0])


def compare_workers(options, scratch):
    """Each has a cluster of its own, since Ray Data takes up to 20 s to notice a new node."""
    folder = sample_of(options.folder, options.images, scratch / "timed")
    warm_up, rates = sample_of(options.folder, 48, scratch / "warm-up"), []
    print_header(f"Indexing with `{options.features}`", "Images a second", "Against one worker")
    for n_nodes, name in enumerate(("One worker", "Two workers"), 1):
        with cluster_of(n_nodes) as cluster, reading_on(cluster.address) as read_all:
            images_a_second(warm_up, options.features, read_all)  # starts workers, loads the model
            rates.append(images_a_second(folder, options.features, read_all))
        print_row(name, f"{rates[-1]:.1f}", f"{rates[-1] / rates[0]:.2f}")


def compare_indexes(n_codes):
    rng = np.random.default_rng(0)
    codes, queries = (rng.integers(256, size=(n, 32), dtype=np.uint8) for n in (n_codes, 1000))
    print_header("256 bits, k = 10", "`HammingIndex`, ms", "`ShardedIndex`, ms")
    with ShardedIndex(256, n_threads=1) as sharded:
        indexes = {"local": HammingIndex(256), "sharded": sharded}

        def time_all(title, method, argument, rounds):
            calls = {name: partial(getattr(one, method), argument) for name, one in indexes.items()}
            print_row(title, *(f"{1000 * s:,.1f}" for s in median_seconds(calls, rounds).values()))

        for index in indexes.values():  # starts every replica, and loads its compiled loops
            index.add(codes[:1000])
            for some in (queries, queries, queries[:1], queries[:1]):
                index.search(some)
        time_all(f"Add {n_codes:,} codes", "add", codes, 1)
        time_all("1 query", "search", queries[:1], 21)
        time_all("1,000 queries", "search", queries, 5)
        np.testing.assert_array_equal(*(index.search(queries) for index in indexes.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with a sub-folder of .jpg files for each class")
    parser.add_argument("--features", default="dinov2")
    parser.add_argument("--images", type=int, default=1500)
    parser.add_argument("--codes", type=int, default=4_000_000)
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)  # given in the namespace
    options = parser.parse_args()
    if options.scratch is None:
        if (prefix := isolating_prefix()) is None:
            sys.exit(
                "This needs a network namespace: Linux, unshare, ip and the right to use them."
            )
        with tempfile.TemporaryDirectory(prefix="kh") as scratch:
            command = [*prefix, sys.executable, *sys.argv, "--scratch", scratch]
            sys.exit(subprocess.call(command, env=os.environ | {"RAY_TMPDIR": scratch}))
    print(machine(), end="\n\n")
    compare_workers(options, options.scratch)
    print()
    with cluster_of(2) as cluster, reading_on(cluster.address):
        compare_indexes(options.codes)


if __name__ == "__main__":
    main()
