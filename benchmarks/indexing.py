"""`kinhash index`, as a whole process, against the usual recipe at its best batch size."""

import argparse
import math
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import photos
from harness import machine, print_header, print_row, run_measured

KINHASH = (sys.executable, "-m", "kinhash")
N_QUICK = 250


def run_recipe(folder, batch_size):
    script = Path(__file__).with_name("recipe.py")
    out = folder / "recipe.npy"
    seconds, _, memory = run_measured(sys.executable, script, folder, out, batch_size)
    return np.load(out), float(seconds), memory


def exact_neighbours(features, paths, queries):
    unit = features / np.linalg.norm(features, axis=1, keepdims=True)
    cosines = unit @ unit.T
    np.fill_diagonal(cosines, -np.inf)
    nearest = dict(zip(paths, np.argsort(-cosines, axis=1)[:, :10], strict=True))
    return {query: [paths[row] for row in nearest[query]] for query in queries}


def run_kinhash(folder, n_runs):
    """The median seconds and the peak memory of indexing a folder anew."""
    seconds = []
    memory = []
    for _ in range(n_runs):
        shutil.rmtree(folder / ".kinhash", ignore_errors=True)
        _, run_seconds, run_memory = run_measured(*KINHASH, "index", folder)
        seconds.append(run_seconds)
        memory.append(run_memory)
    return statistics.median(seconds), max(memory)


def some_of(folder, target, count):
    """An even sample of a folder's pictures, in one class folder of `target`."""
    paths = photos.pictures_in(folder)
    (target / "class").mkdir(parents=True)
    for number, path in enumerate(paths[:: math.ceil(len(paths) / count)]):
        shutil.copyfile(folder / path, target / "class" / f"{number}.jpg")
    return target


def compare(name, folder, queries, batch_size, is_quick):
    """The recipe's start-up is not counted, so a sample gives its rate. Ours needs them all."""
    paths = photos.pictures_in(folder)
    seconds, memory = run_kinhash(folder, 1 if is_quick else 3)
    rate = len(paths) / seconds
    for_recipe = some_of(folder, folder.with_suffix(".some"), N_QUICK) if is_quick else folder
    features, their_seconds, their_memory = run_recipe(for_recipe, batch_size)
    their_rate = len(features) / their_seconds

    precisions = "not measured"
    if not is_quick:
        ours = photos.precision(photos.search_all(KINHASH, folder, queries)[1])
        theirs = photos.precision(exact_neighbours(features, paths, queries))
        precisions = f"{ours:.3f} / {theirs:.3f}"
    megabytes = np.mean([(folder / path).stat().st_size for path in paths]) / 1e6
    print_row(
        f"{len(paths):,} {name}, {megabytes:.2f} MB each",
        f"{rate:.1f} / {their_rate:.1f}",
        f"{rate / their_rate:.1f}",
        precisions,
        f"{memory:.0f} / {their_memory:.0f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of class folders of JPEGs")
    parser.add_argument("--large", type=int, default=250, help="how many to enlarge")
    parser.add_argument("--only", choices=["small", "large"])
    parser.add_argument("--batch-size", type=int, help="the recipe's; by default its fastest")
    parser.add_argument(
        "--quick",
        action="store_true",
        help=f"one run of kinhash, the recipe on up to {N_QUICK} of the pictures, and no precision",
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        trial = some_of(options.photos, Path(scratch, "trial"), 64)
        run_measured(*KINHASH, "index", trial)  # the download is not timed
        batch_size = options.batch_size
        if batch_size is None:
            batch_size = min((1, 4, 8, 32), key=lambda size: run_recipe(trial, size)[1])
        print(f"{machine()}; kinhash / recipe, the recipe in batches of {batch_size}\n")
        print_header("Pictures", "Images a second", "Speed-up", "Precision@10", "Peak MB")
        if options.only != "large":
            small = photos.copy_of(options.photos, Path(scratch, "small"))
            queries = photos.held_out(photos.pictures_in(small))
            compare("photographs", small, queries, batch_size, options.quick)
        if options.only != "small":
            large = photos.twelve_megapixels(options.photos, Path(scratch, "large"), options.large)
            queries = photos.pictures_in(large)
            compare("of 12 megapixels", large, queries, batch_size, options.quick)


if __name__ == "__main__":
    main()
