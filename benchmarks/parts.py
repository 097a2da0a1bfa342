"""Search by a part, and finding a query's source, through `Collection` with default settings.

DATA holds parts/, flowers/, captions/ and look-alikes/. CACHE keeps collections and queries.
The settings were chosen on every other brand and class, and on pictures made from every other
photograph. The other halves are "held out".
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from derived_pictures import KINDS, as_jpeg, collage, crop, screenshot
from harness import machine, median_seconds, print_header, print_row
from PIL import Image

import kinhash
from kinhash.collection.ingest import makers
from kinhash.copies import relation_of
from kinhash.media import read_picture
from kinhash.parts.layout import GRID_AT

PHOTOGRAPHS = ("parts", "flowers", "captions", "look-alikes")
LEAST_SIDE = 24  # pixels, of a box that is a query
LEAST_PICTURES = 3  # that hold a label
N_DERIVED = dict(zip(KINDS, (600, 600, 60, 70, 70), strict=True))
N_OF_A_KIND = 100
N_LARGE = 100_000
EDGES = ("left", "top", "right", "bottom")

# Run by the kinhash that is the baseline.
BASELINE = """
import json, sys, kinhash
folder, store, *queries = sys.argv[1:]
photos = kinhash.Collection(folder, store=store)
photos.update()
print(json.dumps([[match.path for match in photos.search(one, 1000)] for one in queries]))
"""


class Query(NamedTuple):
    file: Path
    source: str
    label: str


def collection_of(data, folders, folder):
    for name in folders:
        if not (folder / name).exists():
            shutil.copytree(data / name, folder / name)
    photos = kinhash.Collection(folder)
    photos.update()
    return photos


def labelled_boxes(data):
    """By label, and then by the picture's path."""
    boxes = defaultdict(lambda: defaultdict(list))
    with (data / "parts" / "boxes.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            boxes[row["label"]][f"parts/{row['path']}"].append([float(row[edge]) for edge in EDGES])
    return boxes


def area(box):
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def overlap(a, b):
    """Intersection over union."""
    shared = area([*np.maximum(a[:2], b[:2]), *np.minimum(a[2:], b[2:])])
    return shared / (area(a) + area(b) - shared)


def cut_queries(data, boxes, folder):
    """The largest box of each label in each picture, people aside."""
    folder.mkdir(parents=True, exist_ok=True)
    queries = []
    for label, by_path in boxes.items():
        if label == "person" or len(by_path) < LEAST_PICTURES:
            continue
        for path, some in by_path.items():
            photo = Image.open(data / path).convert("RGB")
            part = photo.crop(tuple(np.multiply(max(some, key=area), photo.size * 2).round()))
            if min(part.size) >= LEAST_SIDE:
                queries.append(Query(folder / f"{len(queries)}.jpg", path, label))
                part.save(queries[-1].file, quality=90)
    return queries


def average_precision(paths, query, boxes):
    """Without the query's own picture."""
    holders = boxes[query.label]
    is_hit = [path in holders for path in paths if path != query.source]
    ranks = np.flatnonzero(is_hit) + 1
    return np.sum(np.arange(1, len(ranks) + 1) / ranks) / (len(holders) - 1)


def baseline_rankings(source, photos, queries, cache):
    kept = cache / "baseline.json"
    if not kept.exists():
        files = [query.file for query in queries]
        command = [sys.executable, "-c", BASELINE, photos.folder, cache / "baseline-store", *files]
        kept.write_bytes(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": source}))
    return json.loads(kept.read_bytes())


def accuracy(options):
    photos = collection_of(options.data, ["parts"], options.cache / "only")
    boxes = labelled_boxes(options.data)
    queries = cut_queries(options.data, boxes, options.cache / "queries")
    found = [photos.search(query.file, 1000, part=True) for query in queries]
    rankings = {
        "Plain search": [
            [one.path for one in photos.search(query.file, 1000)] for query in queries
        ],
        "By a part": [[match.path for match in matches] for matches in found],
    }
    if options.baseline:
        baseline = baseline_rankings(options.baseline, photos, queries, options.cache)
        rankings = {"Baseline": baseline} | rankings

    print_header("Queries", "Count", *rankings, "Boxes with IoU over 0.5, in the top 10")
    for kind in ("logos", "objects"):
        of_kind = [number for number, one in enumerate(queries) if f"/{kind}/" in one.source]
        labels = sorted({queries[number].label for number in of_kind})
        held_out = [number for number in of_kind if queries[number].label in labels[1::2]]
        for name, numbers in [(f"{kind}, held out", held_out), (f"{kind}, all", of_kind)]:
            means = [
                np.mean([average_precision(ranked[n], queries[n], boxes) for n in numbers])
                for ranked in rankings.values()
            ]
            overlaps = [
                one for n in numbers for one in overlaps_of(found[n][:10], queries[n], boxes)
            ]
            cells = [f"{mean:.3f} ({mean / means[0]:.2f})" for mean in means]
            print_row(name, len(numbers), *cells, f"{np.mean(np.array(overlaps) > 0.5):.2f}")


def overlaps_of(matches, query, boxes):
    """Of each right result's box with the nearest true one."""
    holders = boxes[query.label]
    for match in matches:
        if match.path in holders and match.path != query.source:
            yield max(overlap(match.box, box) for box in holders[match.path])


def sources(options):
    photos = collection_of(options.data, PHOTOGRAPHS, options.cache / "all")
    paths = sorted(photos.folder.rglob("*.jpg"))[0 if options.tuning else 1 :: 2]
    rng = np.random.default_rng(1)
    print_header("Query", "Count", "Source first", "And `is_source`", "Others with `is_source`")
    for kind, derive in KINDS.items():
        counts = Counter()
        for number in rng.choice(len(paths), N_DERIVED[kind], replace=False):
            source = photos.relative_path(paths[number])
            matches = photos.search(as_jpeg(derive(Image.open(paths[number]).convert("RGB"), rng)))
            counts["first"] += matches[0].path == source
            counts["sure"] += matches[0].path == source and matches[0].is_source
            counts.update(others_called_source(photos, matches, source))
        shares = [f"{counts[name] / N_DERIVED[kind]:.3f}" for name in ("first", "sure")]
        print_row(kind, N_DERIVED[kind], *shares, f"{counts['other']}, and {counts['copy']} copies")

    counts = Counter()
    for path in paths:
        counts.update(others_called_source(photos, photos.search(path), photos.relative_path(path)))
    others = f"{counts['other']}, and {counts['copy']} copies"
    print_row("The stored photographs", len(paths), "", "", others)


def others_called_source(photos, matches, source):
    """The data hold some copies as published. `relation_of` tells those from other pictures."""
    for match in matches:
        if match.is_source and match.path != source:
            is_copy = relation_of(photos.file_of(match), photos.folder / source) is not None
            print(source, match.path, "copy" if is_copy else "other", file=sys.stderr)
            yield "copy" if is_copy else "other"


def duplicates(options):
    """Among all the photographs: crops, which are copies, and pictures that only hold one."""
    photos = collection_of(options.data, PHOTOGRAPHS, options.cache / "all")
    paths = sorted(photos.folder.rglob("*.jpg"))[0 if options.tuning else 1 :: 2]
    rng = np.random.default_rng(2)
    unused = iter(rng.permutation(paths))
    kinds = {
        "Crops of 25% to 35%": lambda photo: crop(photo, rng, 0.25, 0.35),
        "Crops of 35% to 65%": lambda photo: crop(photo, rng, 0.35, 0.65),
        "Screenshots": lambda photo: screenshot(photo, rng),
        "Collages of two": lambda photo: collage([photo, Image.open(next(unused)).convert("RGB")]),
    }
    print_header("Made from a photograph", "Files", "In its group", "Led by it", "In another")
    with TemporaryDirectory() as scratch:
        larger = kinhash.Collection(shutil.copytree(photos.folder, Path(scratch, "all")))
        made = defaultdict(dict)
        for kind, derive in kinds.items():
            for source in islice(unused, N_OF_A_KIND):
                name = f"{source.stem}~made.jpg"
                derive(Image.open(source).convert("RGB")).save(larger.folder / name, quality=85)
                made[kind][name] = photos.relative_path(source)
        larger.update()
        group_of = {path: group.paths for group in larger.duplicates() for path in group.paths}
    for kind, sources in made.items():
        groups = [(group_of[name], source) for name, source in sources.items() if name in group_of]
        n_right = sum(source in group for group, source in groups)
        n_led = sum(source == group[0] for group, source in groups)
        print_row(kind, N_OF_A_KIND, n_right, n_led, len(groups) - n_right)


def large_collection(options):
    """The photographs but for the captions', repeated: views get noise, and codes flipped bits."""
    photos = kinhash.Collection(options.cache / "large")
    if photos.folder.exists():
        photos.update()
        return photos
    real = collection_of(options.data, PHOTOGRAPHS, options.cache / "all")
    ids = np.unique([item.id for item in real.items() if not item.path.startswith("captions")])
    with real._store.reading() as commit:
        table = real._snapshot_of(commit).table
        views, rows, fingerprints = (
            table[name].take(ids) for name in ("view:dinov2", "parts", "fingerprint")
        )
    for number in range(N_LARGE):
        file = photos.folder / f"{number // 1000}" / f"{number}.bmp"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (2, 2), tuple(number.to_bytes(3))).save(file)
    rng = np.random.default_rng(0)

    def original_of(item):
        return int.from_bytes(item.picture[0, 0].tobytes()) % len(ids)

    def view_of(item):
        return (views[original_of(item)] + rng.normal(size=384)).astype(np.float16)

    def parts_of(item):
        row = rows[original_of(item)].copy()
        row[:GRID_AT] ^= np.bitwise_and.reduce(rng.integers(256, size=(3, GRID_AT), dtype=np.uint8))
        return row

    def replaced(maker, row_of):
        return patch.object(maker, "rows", lambda _, items: [row_of(one)[None] for one in items])

    with (
        replaced(makers.ViewMaker, view_of),
        replaced(makers.PartsMaker, parts_of),
        replaced(makers.FingerprintMaker, lambda item: fingerprints[original_of(item)]),
    ):
        photos.update()
    return photos


def speed(options):
    """The queries are the captions' photographs, which are not in the collection."""
    photos = large_collection(options)
    rng = np.random.default_rng(0)
    pictures = [read_picture(path) for path in sorted((options.data / "captions").rglob("*.jpg"))]
    parts = [crop(Image.fromarray(picture), rng) for picture in pictures]
    items = photos.items(limit=len(pictures))

    def searching(queries, **terms):
        photos.search(queries[0], **terms)
        rest = iter(queries[1:])
        return lambda: photos.search(next(rest), **terms)

    def without_sources(search):
        def run():
            with patch("kinhash.collection.search.sources.SourceFinder.of_picture", lambda *_: {}):
                search()

        return run

    contenders = {
        "An outside picture": searching(pictures),
        "The same, if no source were looked for": without_sources(searching(pictures)),
        "A part": searching(parts, part=True),
        "A stored picture": searching(items),
        "A stored one, if no source were looked for": without_sources(searching(items)),
    }
    print(machine())
    print_header(f"A warm search among {N_LARGE:,}, by", "Median ms")
    for name, seconds in median_seconds(contenders, options.rounds).items():
        print_row(name, f"{1000 * seconds:.1f}")


def main():
    tasks = {task.__name__: task for task in (accuracy, sources, duplicates, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("tasks", nargs="+", choices=tasks)
    parser.add_argument("--baseline", help="The src folder of another kinhash, to compare with.")
    parser.add_argument("--tuning", action="store_true", help="Make pictures of the other half.")
    parser.add_argument("--rounds", type=int, default=60, help="Of timing; at most 89.")
    options = parser.parse_args()
    for name in options.tasks:
        tasks[name](options)


if __name__ == "__main__":
    main()
