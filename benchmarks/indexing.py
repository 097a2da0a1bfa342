"""`kinhash index`, as a whole process, against the usual recipe at its best batch size."""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import photos
from harness import machine, print_header, print_row, run_measured

KINHASH = (sys.executable, "-m", "kinhash")


def run_recipe(folder, batch_size):
    script, out = Path(__file__).with_name("recipe.py"), folder / "recipe.npy"
    seconds, _, memory = run_measured(sys.executable, script, folder, out, batch_size)
    return np.load(out), float(seconds), memory


def exact_neighbours(features, paths, queries):
    unit = features / np.linalg.norm(features, axis=1, keepdims=True)
    cosines = unit @ unit.T
    np.fill_diagonal(cosines, -np.inf)
    nearest = dict(zip(paths, np.argsort(-cosines, axis=1)[:, :10], strict=True))
    return {query: [paths[row] for row in nearest[query]] for query in queries}


def compare(name, folder, queries, batch_size):
    paths, runs = photos.pictures_in(folder), []
    for _ in range(3):
        shutil.rmtree(folder / ".kinhash", ignore_errors=True)
        runs.append(run_measured(*KINHASH, "index", folder)[1:])
    seconds, memory = statistics.median(run[0] for run in runs), max(run[1] for run in runs)
    ours = photos.precision(photos.search_all(KINHASH, folder, queries)[1])
    features, their_seconds, their_memory = run_recipe(folder, batch_size)
    theirs = photos.precision(exact_neighbours(features, paths, queries))
    megabytes = np.mean([(folder / path).stat().st_size for path in paths]) / 1e6
    print_row(
        f"{len(paths):,} {name}, {megabytes:.2f} MB each",
        f"{len(paths) / seconds:.1f} / {len(paths) / their_seconds:.1f}",
        f"{their_seconds / seconds:.1f}",
        f"{ours:.3f} / {theirs:.3f}",
        f"{memory:.0f} / {their_memory:.0f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of class folders of JPEGs")
    parser.add_argument("--large", type=int, default=250, help="how many to enlarge")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        small = photos.copy_of(options.photos, Path(scratch, "small"))
        large = photos.twelve_megapixels(options.photos, Path(scratch, "large"), options.large)
        trial = Path(scratch, "trial", "class")
        trial.mkdir(parents=True)
        for number, path in enumerate(photos.pictures_in(small)[:64]):
            shutil.copyfile(small / path, trial / f"{number}.jpg")
        run_measured(*KINHASH, "index", trial.parent)  # the download is not timed
        batch_size = min((1, 4, 8, 32), key=lambda size: run_recipe(trial.parent, size)[1])
        print(f"{machine()}; kinhash / recipe, the recipe in batches of {batch_size}\n")
        print_header("Pictures", "Images a second", "Speed-up", "Precision@10", "Peak MB")
        compare("photographs", small, photos.held_out(photos.pictures_in(small)), batch_size)
        compare("of 12 megapixels", large, photos.pictures_in(large), batch_size)


if __name__ == "__main__":
    main()
