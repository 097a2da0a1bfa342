"""Every feature through each interface, at two sizes, with peak memory and a baseline.

The files are CIFAR's pictures as JPEGs, with `classic` features. The vectors are generated.
"""

import argparse
import hashlib
import os
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import httpx
import numpy as np
from harness import machine, median_seconds, print_header, print_row, run_measured
from PIL import Image
from serving import TOKEN, serving

import kinhash
from kinhash.evaluation import load_cifar10, load_cifar100


class Table:
    """A row for each feature, and a column for each size."""

    def __init__(self):
        self.rows = defaultdict(list)

    def command(self, title, *arguments, rounds=1):
        runs = [run_measured(sys.executable, "-m", "kinhash", *arguments) for _ in range(rounds)]
        self.add(title, f"{statistics.median(run[1] for run in runs):.2f} s, {runs[0][2]:.0f} MB")

    def call(self, title, function, rounds=9):
        function()
        self.add(title, f"{1e3 * median_seconds({title: function}, rounds)[title]:,.1f} ms")

    def add(self, title, cell):
        self.rows[title].append(cell)
        print(title, cell, file=sys.stderr)


def write_pictures(cifar, folder, count):
    """One more lies outside, as a query."""
    fine, coarse = load_cifar100(cifar), load_cifar10(cifar)
    images, labels = np.vstack([fine.images, coarse.images]), np.r_[fine.labels, 20 + coarse.labels]
    for number in range(count):
        (folder / str(labels[number])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[number]).save(folder / f"{labels[number]}/{number}.jpg", quality=90)
    Image.fromarray(images[-1]).save(folder.parent / "query.jpg")
    return folder / f"{labels[0]}/0.jpg", folder.parent / "query.jpg"


def bare_walk(folder):
    for entry in os.scandir(folder):
        bare_walk(entry.path) if entry.is_dir() else entry.stat()


def bare_checksums(store):
    for path in (store / "blobs").iterdir():
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")


def blob_sizes(store):
    return {path.name: path.stat().st_size for path in (store / "blobs").iterdir()}


def pictures(table, folder, stored, outside):
    photos, here, out = kinhash.Collection(folder), ("-C", folder), folder.parent
    table.command("`--help`", "--help", rounds=3)
    table.command("`index`", "index", folder, "--features", "classic")
    table.command("`index`, nothing changed", "index", folder, rounds=3)
    table.call("Python: `update`, nothing changed", photos.update, 3)
    table.call("Baseline: a bare walk with `stat`", partial(bare_walk, folder), 3)
    before = blob_sizes(photos.store)
    Image.open(outside).rotate(90).save(folder / "new.jpg")
    table.command("`index`, one file added", "index", folder)
    written = sum(size for name, size in blob_sizes(photos.store).items() if name not in before)
    table.add("The blobs that it wrote", f"{written / 1e3:.0f} KB")
    table.command("`info`", "info", *here, rounds=3)
    table.command("`search` by a stored file", "search", stored, rounds=3)
    table.command("`search` by another", "search", outside, *here, rounds=3)
    table.call("Python: `search` by a stored file", partial(photos.search, stored))
    table.call("Python: by another", partial(photos.search, outside))
    table.call("Python: with `under`", partial(photos.search, stored, under="3"))
    table.call("Python: with `unlike`", partial(photos.search, stored, unlike=folder / "new.jpg"))
    over_http(table, folder, outside)
    table.command("`check`", "check", *here)
    table.call("Baseline: SHA-256 of the blobs", partial(bare_checksums, photos.store), 1)
    table.command("`export` to Parquet", "export", out / "codes.parquet", *here)
    table.command("`duplicates`", "duplicates", *here)
    table.command("`teach --folders`", "teach", "--folders", *here)
    table.command("`search`, taught", "search", stored, rounds=3)
    table.call("Python: `search`, taught", partial(photos.search, stored))
    table.command("`teach --undo`", "teach", "--undo", *here)


def over_http(table, folder, outside):
    with serving(folder, folder.parent) as (link, _):
        address, headers = link.split("/")[2], {"Authorization": f"Bearer {TOKEN}"}
        with httpx.Client(base_url=f"http://{address}/api/", headers=headers, timeout=60) as client:
            requests = {
                "`GET /info`": ("GET", "info", {}),
                "`GET /items`": ("GET", "items?offset=5000&limit=100", {}),
                "`GET /search`": ("GET", "search?like=1&k=10", {}),
                "`POST /search`": (
                    "POST",
                    "search?k=10",
                    {"files": {"image": outside.read_bytes()}},
                ),
                "A thumbnail": ("GET", "items/1/thumbnail", {}),
                "`POST /marks`": ("POST", "marks", {"json": {"a": 1, "b": 2, "similar": True}}),
                "`GET /questions`": ("GET", "questions", {}),
            }
            for title, (method, path, options) in requests.items():
                ask = partial(client.request, method, path, **options)
                table.call(f"HTTP: {title}", lambda ask=ask: ask().raise_for_status())


def vectors(table, out, count):
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=count)
    X = (rng.normal(size=(10, 384))[y] + 6 * rng.normal(size=(count, 384))).astype("f4")
    np.save(features := out / "x.npy", X)
    np.save(labels := out / "y.npy", np.where(np.arange(count) < 3000, y, -1))
    table.command("`index --vectors`, 384 wide", "index", out / "own", "--vectors", features)
    table.command("`search` by an id", "search", "7", "-C", out / "own", rounds=3)
    table.command("`fit`, 3,000 labels", "fit", features, "--labels", labels, "-o", out / "model")
    table.command("`encode`", "encode", out / "model", features, "-o", out / "codes.npy")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cifar", type=Path, help="a folder with CIFAR-10 and CIFAR-100")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--keep", type=Path, help="work here, and leave the last size's files")
    options, table = parser.parse_args(), Table()
    with tempfile.TemporaryDirectory() as scratch:
        out = (options.keep or Path(scratch)) / "commands"
        for count in options.sizes:
            shutil.rmtree(out, ignore_errors=True)
            pictures(
                table, out / "pictures", *write_pictures(options.cifar, out / "pictures", count)
            )
            vectors(table, out, count)
    print(machine(), "\n")
    print_header("Feature", *(f"{count:,} items" for count in options.sizes))
    for title, cells in table.rows.items():
        print_row(title, *cells)


if __name__ == "__main__":
    main()
