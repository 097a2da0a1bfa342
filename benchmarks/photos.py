"""Folders of photographs for the benchmarks, and precision by class folder."""

import json
import shutil
from collections import defaultdict

import numpy as np
from harness import run_measured
from PIL import Image


def pictures_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.glob("[!.]*/*.jpg"))


def copy_of(source, target):
    for path in pictures_in(source):
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / path, target / path)
    return target


def held_out(paths):
    """Every third picture served to choose the defaults, so it is never a reported query."""
    return [path for number, path in enumerate(paths) if number % 3]


def precision(neighbours):
    """The share of each query's neighbours that lie in the query's class folder."""
    return np.mean(
        [
            [path.split("/")[0] == query.split("/")[0] for path in found]
            for query, found in neighbours.items()
        ]
    )


def search_all(command, folder, queries):
    """Return how many queries found themselves first, and each one's ten other neighbours."""
    output, _, _ = run_measured(*command, "search", "-C", folder, "-k", 11, "--json", *queries)
    found = defaultdict(list)
    for match in map(json.loads, output.splitlines()):
        found[match["query"]].append(match["path"])
    first = sum(paths[0] == query for query, paths in found.items())
    return first, {query: [p for p in paths if p != query][:10] for query, paths in found.items()}


def twelve_megapixels(source, target, count):
    """Enlarge photographs to 4000×3000, with grain that gives the file sizes of a camera."""
    paths, rng = held_out(pictures_in(source)), np.random.default_rng(0)
    grain = rng.normal(0, 5, (3000, 4000, 1)).astype(np.int16)
    for path in paths[:: max(len(paths) // count, 1)][:count]:
        photo = Image.open(source / path).convert("RGB")
        large = photo.resize((4000, 3000), Image.Resampling.BILINEAR)
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        grainy = (np.asarray(large) + grain).clip(0, 255).astype(np.uint8)
        Image.fromarray(grainy).save(target / path, quality=92)
    return target
