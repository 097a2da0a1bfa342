"""Whole commands and warm calls, on a large generated collection and on feature files."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import photos
from harness import machine, median_seconds, print_header, print_row, run_measured
from PIL import Image

import kinhash


def make_crops(source, target, count):
    """Small random crops, so that there are many different files."""
    rng, paths = np.random.default_rng(0), photos.pictures_in(source)
    for number, path in enumerate(paths):
        (folder := target / str(number)).mkdir(parents=True)
        photo = Image.open(source / path).convert("RGB").resize((160, 160))
        for crop, (x, y) in enumerate(rng.integers(0, 96, (count // len(paths), 2))):
            photo.crop((x, y, x + 64, y + 64)).save(folder / f"{crop}.jpg")


def time_command(title, *arguments, rounds=3):
    runs = [run_measured(sys.executable, "-m", "kinhash", *arguments) for _ in range(rounds)]
    print_row(title, f"{statistics.median(run[1] for run in runs):.2f}", f"{runs[0][2]:.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of class folders of JPEGs")
    parser.add_argument("--count", type=int, default=30_000)
    options = parser.parse_args()
    print(machine(), "\n")
    print_header("Command", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as scratch:
        folder, files = Path(scratch, "crops"), [Path(scratch, name) for name in ("x.npz", "m")]
        make_crops(options.photos, folder, options.count)
        time_command("`--help`", "--help")
        time_command(
            f"`index --features classic`, {options.count:,} small files",
            "index",
            folder,
            "--features",
            "classic",
            rounds=1,
        )
        time_command("`index`, with nothing changed", "index", folder)
        time_command("`info`", "info", "-C", folder)
        time_command("`search`", "search", query := folder / "0" / "0.jpg")
        collection = kinhash.Collection(folder)
        collection.search(query)
        warm = median_seconds({"warm": lambda: collection.search(query)}, 21)["warm"]
        print_row("A warm `Collection.search` by a stored file", f"{warm:.3f}", "")

        rng = np.random.default_rng(0)
        y = rng.integers(10, size=100_000)
        np.savez(
            files[0],
            X=(rng.normal(size=(10, 128))[y] + 3 * rng.normal(size=(len(y), 128))).astype("f4"),
            y=y,
        )
        time_command(
            "`fit`, MFKH on 100,000 labelled rows of 128", "fit", files[0], "-o", files[1], rounds=1
        )
        time_command("`encode`, the same rows", "encode", files[1], files[0])


if __name__ == "__main__":
    main()
