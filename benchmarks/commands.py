"""Every feature through each interface, at two sizes, with peak memory.

python benchmarks/commands.py DATA                 photographs, with the default features
python benchmarks/commands.py DATA --camera        12-megapixel JPEG and HEIC files, and video
python benchmarks/commands.py DATA --cifar CIFAR   many tiny pictures, with classic features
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
from itertools import cycle
from pathlib import Path

import httpx
import numpy as np
import photos
import pillow_heif
from harness import machine, median_seconds, print_header, print_row, run_measured
from PIL import Image
from serving import TOKEN, serving

import kinhash
from kinhash.evaluation import load_cifar10, load_cifar100

BOX = "0.2,0.2,0.6,0.7"
N_CAMERA_FILES = 24


class Table:
    """A row for each feature, and a column for each size."""

    def __init__(self):
        self.rows = defaultdict(list)

    def command(self, title, *arguments, rounds=1):
        runs = [run_measured(sys.executable, "-m", "kinhash", *arguments) for _ in range(rounds)]
        seconds = statistics.median(seconds for _, seconds, _ in runs)
        megabytes = max(megabytes for _, _, megabytes in runs)
        self.add(title, f"{seconds:.2f} s, {megabytes:.0f} MB")

    def call(self, title, function, rounds=9):
        function()
        seconds = median_seconds({title: function}, rounds)[title]
        self.add(title, f"{1000 * seconds:,.1f} ms")

    def add(self, title, cell):
        self.rows[title].append(cell)
        print(title, cell, file=sys.stderr)

    def show(self, columns):
        print(machine(), "\n")
        print_header("Feature", *columns)
        for title, cells in self.rows.items():
            print_row(title, *cells)


def copy_photographs(data, folder, count):
    """An even sample, in a folder for each kind. Returns other photographs, as queries."""
    paths = [path for name in ("flowers", "parts", "look-alikes") for path in jpegs_in(data / name)]
    for number in np.linspace(0, len(paths) - 1, count, dtype=int):
        kind = folder / paths[number].parent.name
        kind.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(paths[number], kind / f"{number}.jpg")
    return jpegs_in(data / "captions")


def write_tiny_pictures(cifar, folder, count):
    """As `copy_photographs`, from both CIFAR sets."""
    hundred = load_cifar100(cifar)
    ten = load_cifar10(cifar)
    images = np.vstack([hundred.images, ten.images])
    labels = np.hstack([hundred.labels, 20 + ten.labels])
    for number in range(count):
        kind = folder / str(labels[number])
        kind.mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[number]).save(kind / f"{number}.jpg", quality=90)
    queries = [folder.parent / f"query-{number}.jpg" for number in range(10)]
    for query, image in zip(queries, images[::-1], strict=False):
        Image.fromarray(image).save(query)
    return queries


def jpegs_in(folder):
    return sorted(folder.rglob("*.jpg"))


def bare_walk(folder):
    for entry in os.scandir(folder):
        if entry.is_dir():
            bare_walk(entry.path)
        else:
            entry.stat()


def bare_checksums(store):
    for path in (store / "blobs").iterdir():
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")


def in_turn(search, queries, **terms):
    """A function that searches by another query each time, so that no cache helps."""
    following = cycle(queries)
    return lambda: search(next(following), **terms)


def indexing(table, collection, outside, features):
    folder = collection.folder
    table.command("`index`", "index", folder, "--features", features)
    table.command("`index`, nothing changed", "index", folder, rounds=3)
    table.call("Python: `update`, nothing changed", collection.update, 3)
    table.call("Baseline: a bare walk with `stat`", partial(bare_walk, folder), 3)
    Image.open(outside[0]).rotate(90).save(folder / "new.jpg")
    table.command("`index`, one file added", "index", folder)
    table.command("`info`", "info", "-C", folder, rounds=3)


def searching(table, collection, stored, outside, has_parts):
    here = ("-C", collection.folder)
    search = collection.search
    table.command("`search` by a stored file", "search", stored[0], rounds=3)
    table.command("`search` by another", "search", outside[0], *here, rounds=3)
    table.call("Python: `search` by a stored file", in_turn(search, stored))
    table.call("Python: by another", in_turn(search, outside))
    table.call("Python: with `under`", in_turn(search, stored, under=stored[0].parent.name))
    table.call("Python: with `after` and `name`", in_turn(search, stored, after=2001, name="1"))
    table.call("Python: with `unlike`", in_turn(search, stored, unlike=stored[-1]))
    if has_parts:
        table.command("`search --box`", "search", outside[0], "--box", BOX, *here, rounds=3)
        table.call("Python: with `box`", in_turn(search, outside, box=(0.2, 0.2, 0.6, 0.7)))


def over_http(table, folder, requests):
    with serving(folder, folder.parent) as (link, _):
        address = link.split("/")[2]
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with httpx.Client(base_url=f"http://{address}/api/", headers=headers, timeout=60) as client:
            for title, (method, path, options) in requests.items():
                ask = partial(client.request, method, path, **options)
                table.call(f"HTTP: {title}", lambda ask=ask: ask().raise_for_status())


def usual_requests(outside):
    upload = {"files": {"image": outside[0].read_bytes()}}
    return {
        "`GET /info`": ("GET", "info", {}),
        "`GET /items`": ("GET", "items?offset=150&limit=100", {}),
        "`GET /search`": ("GET", "search?like=1&k=10", {}),
        "`POST /search`": ("POST", "search?k=10", upload),
        "A thumbnail": ("GET", "items/1/thumbnail", {}),
        "`POST /marks`": ("POST", "marks", {"json": {"a": 1, "b": 2, "similar": True}}),
        "`GET /questions`": ("GET", "questions", {}),
    }


def upkeep(table, collection):
    here = ("-C", collection.folder)
    table.command("`check`", "check", *here)
    table.call("Baseline: SHA-256 of the blobs", partial(bare_checksums, collection.store), 1)
    out = collection.folder.parent / "codes.parquet"
    table.command("`export` to Parquet", "export", out, *here)
    table.command("`duplicates`", "duplicates", *here)
    table.command("`duplicates`, again", "duplicates", *here)


def teaching(table, collection, stored):
    here = ("-C", collection.folder)
    table.command("`clusters`", "clusters", *here)
    table.command("`teach --folders`", "teach", "--folders", *here)
    table.call("Python: `search`, taught", in_turn(collection.search, stored))
    table.command("`review`", "review", *here)
    table.command("`teach --undo`", "teach", "--undo", *here)
    collection.label({collection.relative_path(path): path.parent.name for path in stored})
    table.command("`suggest`", "suggest", *here)
    collection.take_back(collection.lessons()[-1].number)


def words(table, collection):
    here = ("-C", collection.folder)
    table.command("`index --words`", "index", "--words", *here)
    table.command("`search --text`", "search", "--text", "a red tulip", *here, rounds=3)
    n_items = collection.info().items  # in the words, since a process remembers recent ones
    texts = [f"a field of {n_items + more} yellow flowers" for more in range(10)]
    table.call("Python: `search` by words", in_turn(lambda one: collection.search(text=one), texts))


def vectors(table, out, count):
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=count)
    X = rng.normal(size=(10, 384))[y] + 6 * rng.normal(size=(count, 384))
    features = out / "x.npy"
    labels = out / "y.npy"
    np.save(features, X.astype(np.float32))
    np.save(labels, np.where(np.arange(count) < 3000, y, -1))
    table.command("`index --vectors`, 384 wide", "index", out / "own", "--vectors", features)
    table.command("`search` by an id", "search", "7", "-C", out / "own", rounds=3)
    table.command("`fit`, 3,000 labels", "fit", features, "--labels", labels, "-o", out / "model")
    table.command("`encode`", "encode", out / "model", features, "-o", out / "codes.npy")


def every_feature(table, out, count, options):
    collection = kinhash.Collection(out / "pictures")
    if options.cifar:
        outside = write_tiny_pictures(options.cifar, collection.folder, count)
    else:
        outside = copy_photographs(options.data, collection.folder, count)
    stored = jpegs_in(collection.folder)[:: count // 40]
    indexing(table, collection, outside, "classic" if options.cifar else "dinov2")
    searching(table, collection, stored, outside, has_parts=not options.cifar)
    over_http(table, collection.folder, usual_requests(outside))
    upkeep(table, collection)
    teaching(table, collection, stored)
    if options.cifar:
        vectors(table, out, count)
    else:
        words(table, collection)


def camera_files(data, out):
    """A folder for each kind of file."""
    jpegs = photos.twelve_megapixels(data / "flowers", out / "JPEG", N_CAMERA_FILES)
    heics = out / "HEIC"
    heics.mkdir()
    for path in jpegs_in(jpegs):
        encoded = pillow_heif.from_pillow(Image.open(path))
        encoded.save(heics / f"{path.stem}.heic", quality=40, enc_params={"preset": "ultrafast"})
    videos = shutil.copytree(data / "video", out / "Video", ignore=shutil.ignore_patterns("*.md"))
    return [jpegs, heics, videos]


def from_a_camera(table, folder):
    collection = kinhash.Collection(folder)
    table.command("`index`", "index", folder)
    stored = [collection.file_of(item) for item in collection.items()]
    table.add("Files, MB each", f"{len(stored)}, {stored[0].stat().st_size / 1e6:.1f}")
    outside = folder.parent / f"outside{stored[0].suffix}"
    outside.write_bytes(stored[0].read_bytes() + bytes(8))  # so that it is not known by content
    table.call("Python: `search` by a stored file", in_turn(collection.search, stored), 3)
    table.call("Python: by a copy of one", partial(collection.search, outside), 3)
    table.command("`duplicates`", "duplicates", "-C", folder)
    upload = {"files": {"image": outside.read_bytes()}}
    over_http(table, folder, {"`POST /search`": ("POST", "search?k=10", upload)})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--camera", action="store_true")
    parser.add_argument("--cifar", type=Path, help="a folder with CIFAR-10 and CIFAR-100")
    parser.add_argument("--sizes", type=int, nargs="+", default=[280, 2800])
    options = parser.parse_args()
    table = Table()
    with tempfile.TemporaryDirectory() as scratch:
        if options.camera:
            folders = camera_files(options.data, Path(scratch))
            for folder in folders:
                from_a_camera(table, folder)
            table.show(folder.name for folder in folders)
        else:
            for count in options.sizes:
                every_feature(table, Path(scratch, str(count)), count, options)
            table.show(f"{count:,} items" for count in options.sizes)


if __name__ == "__main__":
    main()
