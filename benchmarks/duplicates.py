"""How well copies are grouped, and look-alikes kept apart, beside ImageHash's pHash.

    python benchmarks/duplicates.py FLOWERS VIDEO [--sets NAME ...] [--keep FOLDER]

A file is named `<picture>~<edit>`, so two files are copies when their names begin alike.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from importlib.resources import files
from itertools import combinations
from pathlib import Path

import av
import edits
import imagehash
import look_alikes
import numpy as np
from harness import print_header, print_row
from PIL import Image

from kinhash import Collection

COPIES = 3  # of each picture
# Flowers that are copies of each other as published (model-labelled).
SAME_FLOWER = {
    "10993818044_4c19b86c82": "10993710036_2033222c91",
    "2093263381_afd51358a3": "1775233884_12ff5a124f",
    "2588453601_66f2a03cca_n": "2588234269_c4bfd0d8b9_n",
}
OTHER_PICTURES = [
    "astronaut.png",
    "brick.png",
    "camera.png",
    "cell.png",
    "chelsea.png",
    "clock_motion.png",
    "coffee.png",
    "coins.png",
    "grass.png",
    "gravel.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "moon.png",
    "motorcycle_left.png",
    "page.png",
    "retina.jpg",
    "rocket.jpg",
    "text.png",
]


def group(folder):
    """Return the groups of copies in a folder, as lists of file names."""
    (collection := Collection(folder)).update(features="color-histogram", bits=8)
    return [found.paths for found in collection.duplicates()]


def write_copies(folder, sources, family, seed, count=COPIES):
    rng = np.random.default_rng(seed)
    for source in sources:
        shutil.copyfile(source, folder / f"{source.stem}~original{source.suffix}")
        image = Image.open(source).convert("RGB")
        for kind in rng.choice(list(family), count, replace=False):
            suffix, data = family[kind](image, rng)
            (folder / f"{source.stem}~{kind}.{suffix}").write_bytes(data)


def write_look_alikes(folder, flowers, video, seed):
    """Write pictures of which no two are copies, named `<kind>-<number>`."""
    rng = np.random.default_rng(seed)
    scenes = [Image.open(path).convert("RGB") for path in rng.choice(flowers, 60, replace=False)]
    kinds = {
        "text pages": [look_alikes.text_page(rng) for _ in range(40)],
        "screenshots": [look_alikes.screenshot(rng) for _ in range(40)],
        "near-blank cards": [look_alikes.near_blank(rng) for _ in range(100)],
        "moved subjects": [
            look_alikes.with_subject(scene, subject, rng)
            for scene, subject in zip(scenes[:20], scenes[20:40], strict=True)
            for _ in range(4)
        ],
        "captions": [
            look_alikes.with_caption(scene, rng) for scene in scenes[40:] for _ in range(4)
        ],
    }
    with av.open(video) as container:
        frames = enumerate(container.decode(video=0))
        half = container.duration / av.time_base / 2
        kinds["video frames"] = [
            frame.to_image()
            for number, frame in frames
            if number % 6 == 0 and (frame.time > half) == bool(seed)
        ]
    for kind, images in kinds.items():
        for number, image in enumerate(images):
            image.save(folder / f"{kind}-{number:03}~original.jpg", quality=90)


def picture_of(name):
    stem = name.split("~")[0]
    return SAME_FLOWER.get(stem, stem)


def edit_of(name):
    return Path(name).stem.split("~")[1]


def hamming(a, b):
    return (a @ (1 - b).T + (1 - a) @ b.T).astype(np.int16)


def phash_distances(folder, names):
    """Distances of plain pHash, and the least over quarter turns and mirrorings, at two lengths."""
    for size in (8, 16):
        # pHash's own first step, taken once for all orientations.
        shape, lanczos = (4 * size, 4 * size), Image.Resampling.LANCZOS
        thumbnails = [Image.open(folder / n).convert("L").resize(shape, lanczos) for n in names]

        def bits(images, size=size):
            return np.float32([imagehash.phash(image, size).hash.ravel() for image in images])

        codes = bits(thumbnails)
        least = hamming(codes, codes)
        yield f"pHash, {size * size} bits", least
        for turn in Image.Transpose:
            turned = bits(image.transpose(turn) for image in thumbnails)
            least = np.minimum(least, hamming(turned, codes))
        yield f"pHash, {size * size} bits, 8 orientations", np.minimum(least, least.T)


def matches_by_method(folder, names, truth):
    """Yield each method's matrix of matched pairs. pHash takes the threshold of its best F1."""
    rows = {name: row for row, name in enumerate(names)}
    matched = np.zeros_like(truth)
    for members in group(folder):
        for a, b in combinations(sorted(rows[name] for name in members), 2):
            matched[a, b] = True
    yield "kinhash", matched
    pairs = np.triu(np.ones_like(truth), 1)
    for method, distances in phash_distances(folder, names):
        right, found = (np.bincount(distances[m], minlength=257).cumsum() for m in (truth, pairs))
        # Where there is no copy to find, take the strictest threshold.
        threshold = np.argmax(right / np.maximum(found + truth.sum(), 1))
        yield f"{method}, within {threshold}", pairs & (distances <= threshold)


def report(folder):
    names = sorted(path.name for path in folder.iterdir() if path.is_file())
    pictures = np.array([picture_of(name) for name in names])
    truth = np.triu(pictures[:, None] == pictures, 1)
    methods = dict(matches_by_method(folder, names, truth))
    print(f"\n{folder.name}: {len(names):,} files, {truth.sum():,} pairs of copies\n")
    print_header("", *methods)
    if not truth.any():
        kinds = np.array([name.rsplit("-", 1)[0] for name in names])
        for kind, count in Counter(kinds).items():
            wrong = [(m.any(0) | m.any(1))[kinds == kind].sum() for m in methods.values()]
            print_row(f"{kind}: wrongly matched, of {count}", *wrong)
        return
    print_row("Precision", *(f"{truth[m].mean():.4f}" for m in methods.values()))
    print_row("Recall", *(f"{m[truth].mean():.4f}" for m in methods.values()))
    kinds = np.array([edit_of(name) for name in names])
    for kind in sorted(set(kinds) - {"original"}):
        with_original = np.outer(kinds == kind, kinds == "original")
        pairs = truth & (with_original | with_original.T)
        print_row(kind, *(f"{m[pairs].mean():.3f}" for m in methods.values()))


def writers(flowers_folder, video):
    flowers = sorted(flowers_folder.glob("*/*.jpg"))
    seen, unseen = flowers[::3], [path for n, path in enumerate(flowers) if n % 3]
    others = [Path(str(files("skimage") / "data" / name)) for name in OTHER_PICTURES]
    return {
        "tuning": lambda to: write_copies(to, seen, edits.TUNING, 0),
        "tuning-look-alikes": lambda to: write_look_alikes(to, seen, video, 0),
        "all-flowers": lambda to: write_copies(to, flowers, edits.TUNING, 1),
        "second": lambda to: write_copies(to, unseen, edits.SECOND, 2),
        "third": lambda to: write_copies(to, seen, edits.THIRD, 4),
        "fourth": lambda to: write_copies(to, unseen[::2], edits.FOURTH, 5),
        "held-out": lambda to: write_copies(to, unseen[1::2], edits.HELD_OUT, 7),
        "other-pictures": lambda to: write_copies(to, others, edits.HELD_OUT, 6, count=8),
        "look-alikes": lambda to: write_look_alikes(to, unseen, video, 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flowers", type=Path, help="class folders of photographs")
    parser.add_argument("video", type=Path)
    parser.add_argument("--sets", nargs="+", help="the sets to measure; by default, all")
    parser.add_argument("--keep", type=Path, help="write the sets here, and reuse them")
    options = parser.parse_args()
    sets = writers(options.flowers, options.video)
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.sets or sets:
            folder = (options.keep or Path(scratch)) / name
            if not folder.exists():
                folder.mkdir(parents=True)
                sets[name](folder)
            report(folder)


if __name__ == "__main__":
    main()
