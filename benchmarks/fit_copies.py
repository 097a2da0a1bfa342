"""Fit the models of `kinhash.copies`, and write their coefficients into its source.

    python benchmarks/fit_copies.py DATA [objections] [leads] [--keep FOLDER]

`objections` says whether two pictures are copies, and `leads` which is the original. DATA is the
folder of sample data. Only `fitting_photographs`, the first half of the video and the edits in
`edits.py` are used; `duplicates.py` reports on the rest. Raise `verdicts.REVISION` after.
"""

import argparse
import io
import pickle
import subprocess
import sys
from collections import Counter
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import av
import edits
import look_alikes
import numpy as np
from PIL import Image, ImageOps
from scipy.optimize import Bounds, minimize
from scipy.special import expit, log_expit

from kinhash.copies import coefficients, fingerprint
from kinhash.copies.candidates import find_links
from kinhash.copies.generations import generations
from kinhash.copies.model import advantages, suspicions
from kinhash.copies.residuals import DRAWN, measure
from kinhash.copies.stills import READING_SIDE
from kinhash.media import read_picture

# The terms that each objection may weigh.
OBJECTIONS = {
    "another shot": "noise edge_noise drift changed both_outlined",
    "other lettering": "central two_sided shared_ink",
    "a new subject": "subject both_outlined edge_noise",
    "another document": "changed drawn",
    "another icon": "changed plain_border simple small",
    "a turned sign": "turned drawn plain_border simple small",
    "another colour": "hue subject changed",
    "another ground": "blank_and_toned drawn plain_border",
    "another shade of icon": "toned plain_border simple small",
    "a pan": "panned",
}
WRONG_LABELS = 0.003  # white lettering on a white petal leaves two pictures the same
RIDGE = 0.004

# How an original was saved: its size beside the sample's, and its format.
ORIGINALS = [
    edits.edit(edits.resize(0.75, 0.95), quality=(80, 96)),
    edits.edit(edits.resize(0.75, 0.95), suffix="png"),
    edits.edit(edits.resize(1.1, 1.5), edits.add_faint_grain, quality=(85, 96)),
]
MILD = [
    edits.edit(edits.resize(0.5, 0.95), quality=(60, 95)),
    edits.edit(edits.resize(0.5, 1.5, Image.Resampling.BILINEAR), suffix="png"),
    edits.edit(quality=(50, 85)),
    edits.edit(suffix="webp", quality=(60, 90)),
]
ON_PAPER = [*MILD, edits.edit(edits.scan, edits.add_grain), edits.edit(edits.quarter_turn)]


class Example(NamedTuple):
    scene: int
    kind: str
    is_copy: bool
    residuals: object
    histories: tuple | None = None  # if asked for, and the second is a copy of the first


def fitting_photographs(data):
    flowers = sorted(data.glob("flowers/*/*.jpg"))[::3]
    motorbikes = sorted(data.glob("look-alikes/**/*.jpg"))[::2]
    return flowers + sorted(data.glob("parts/objects/*.jpg")), motorbikes


def decoded(saved):
    return Image.open(io.BytesIO(saved[1])).convert("RGB")


def sets_of_copies(photographs, kinds, rng):
    """Yield the files of a scene, as (picture, edit, image), with the original first.

    There is a copy for each of `kinds`, a list of edits to choose from.
    """
    family = edits.RESAVES | edits.EDITS | edits.SUBTLE
    for path in photographs:
        original = Image.open(path).convert("RGB")
        if rng.random() < 0.6:
            original = decoded(rng.choice(ORIGINALS)(original, rng))
        source = original
        are_siblings = rng.random() < 0.1  # an editor saves each version from the pixels it holds
        if are_siblings:
            source = ImageOps.scale(original, 0.9)
            original = decoded(edits.edit(quality=(92, 96))(source, rng))
        names = [rng.choice(list(kind)) for kind in kinds]
        copies = [(0, str(name), decoded(family[name](source, rng))) for name in names]
        yield "siblings" if are_siblings else "photographs", [(0, "original", original), *copies]


def sets_of_drawings(draw, count, rng):
    is_page = draw in (look_alikes.text_pages, look_alikes.invoices)
    for _ in range(count):
        files = []
        for number, image in enumerate(draw(rng)):
            original = decoded(edits.edit(suffix=rng.choice(["png", "jpg"]))(image, rng))
            copy = decoded(rng.choice(ON_PAPER if is_page else MILD)(original, rng))
            files += [(number, "original", original), (number, "saved", copy)]
        yield draw.__name__, files


def sets_of_look_alikes(scenes, motorbikes, video, rng):
    for draw, count in zip(look_alikes.DRAWN, [4, 14, 16, 20, 50], strict=True):
        yield from sets_of_drawings(draw, count, rng)

    def versions(images):
        saves = [*MILD, *[edits.edit()] * 8]
        return [
            (number, "original", decoded(rng.choice(saves)(image, rng)))
            for number, image in enumerate(images)
        ]

    for stage in look_alikes.STAGED:
        for _ in range(100):
            scene, subject = (Image.open(path).convert("RGB") for path in rng.choice(scenes, 2))
            yield stage.__name__, versions(stage(scene, subject, rng))
    yield "motorbikes", versions(Image.open(path).convert("RGB") for path in motorbikes)
    with av.open(video) as container:
        half = container.duration / av.time_base / 2
        frames = islice(container.decode(video=0), 0, None, 5)
        yield "video frames", versions(frame.to_image() for frame in frames if frame.time < half)


def examples_of(scene, kind, files, only_copies=False):
    """Measure the pairs that the search would link, and that hold an original."""

    @cache
    def picture(row, side=256):
        return Image.fromarray(read_picture(files[row][2], side))

    rows = range(len(files))
    links = find_links(np.array([fingerprint(np.asarray(picture(row))) for row in rows]))
    for (a, b), link in sorted(links.items()):
        is_copy = files[a][0] == files[b][0]
        if files[a][1] != "original" or (only_copies and not is_copy):
            continue
        residuals = measure(picture(a), picture(b), link.matrix())
        name = files[b][1] if kind in ("photographs", "siblings") else kind
        if residuals and residuals.drawn >= DRAWN and picture(a).size != files[a][2].size:
            if is_copy and not only_copies:
                yield Example(scene, name, True, residuals)
            closer = measure(picture(a, READING_SIDE), picture(b, READING_SIDE), residuals.warp)
            residuals = closer and closer._replace(drawn=residuals.drawn)
        if residuals and only_copies:
            histories = generations(files[a][2], files[b][2], residuals.warp)
            yield Example(scene, name, True, residuals, histories)
        elif residuals:
            yield Example(scene, name, is_copy, residuals)


def examples_for_objections(data):
    rng = np.random.default_rng(0)
    scenes, motorbikes = fitting_photographs(data)
    video = next(data.glob("video/*.webm"))
    any_edit = edits.RESAVES | edits.EDITS
    sets = chain(
        sets_of_copies(scenes + motorbikes[::6], [*[any_edit] * 3, edits.OVERLAYS], rng),
        sets_of_look_alikes(scenes, motorbikes, video, rng),
    )
    return [one for scene, files in enumerate(sets) for one in examples_of(scene, *files)]


def examples_for_leads(data):
    """Left out are motorbikes, which are padded as published; icons; and siblings, of which none
    was made from another.
    """
    rng = np.random.default_rng(1)
    scenes, _ = fitting_photographs(data)
    sets = chain(
        sets_of_copies(scenes[::2], [edits.RESAVES, edits.EDITS, edits.EDITS, edits.SUBTLE], rng),
        sets_of_drawings(look_alikes.invoices, 5, rng),
        sets_of_drawings(look_alikes.screenshots, 10, rng),
    )
    return [
        one
        for scene, (kind, files) in enumerate(sets)
        if kind != "siblings"
        for one in examples_of(scene, kind, files, only_copies=True)
    ]


def fit_objections(terms, names, is_copy):
    """Maximise the likelihood of P(copy) = Π σ(-(w · terms + b)), with each w ≥ 0.

    Returns (n_objections, n_terms + 1), with b last.
    """
    means = terms.mean(axis=0)
    design = np.column_stack([terms - means, np.ones(len(terms))])
    free = np.array([[*np.isin(names, allowed.split()), True] for allowed in OBJECTIONS.values()])

    def unpacked(values):
        weights = np.zeros(free.shape)
        weights[free] = values
        return weights

    def loss(values):
        weights = unpacked(values)
        scores = design @ weights.T
        chances = np.exp(log_expit(-scores).sum(axis=1))
        trust = 1 - 2 * WRONG_LABELS
        likelihoods = WRONG_LABELS + trust * np.where(is_copy, chances, 1 - chances)
        pulls = trust * np.where(is_copy, 1, -1) * chances / likelihoods
        gradient = (pulls[:, None] * expit(scores)).T @ design
        gradient[:, :-1] += RIDGE * weights[:, :-1]
        penalty = RIDGE / 2 * np.sum(weights[:, :-1] ** 2)
        return penalty - np.log(likelihoods).sum(), gradient[free]

    def descend(weight):
        """Start where each objection holds against 1 copy in 200."""
        start = np.where(free, weight, 0.0)
        start[:, -1] = -np.quantile(design[is_copy, :-1] @ start[:, :-1].T, 0.995, axis=0)
        lowest = np.zeros(free.shape)
        lowest[:, -1] = -np.inf
        return minimize(loss, start[free], jac=True, bounds=Bounds(lowest[free]))

    # The loss has local minima, in which one objection does another's work.
    weights = unpacked(min(map(descend, [5, 10, 20]), key=lambda result: result.fun).x)
    weights[:, -1] -= weights[:, :-1] @ means
    return weights


def fit_leads(terms):
    """Logistic regression with weights of 0 or more and no bias. The first picture always wins."""

    def loss(weights):
        scores = terms @ weights
        penalty = 0.1 * weights @ weights
        return penalty - log_expit(scores).sum(), 0.2 * weights - expit(-scores) @ terms

    start = np.ones(terms.shape[1])
    return minimize(loss, start, jac=True, bounds=[(0, None)] * len(start)).x


def as_table(rows):
    return list(rows[0]), np.array([list(row.values()) for row in rows])


def print_errors(title, kinds, is_wrong):
    totals = Counter(kinds)
    print(f"\n{title}: {is_wrong.sum()} of {len(kinds)}")
    for kind, count in Counter(kinds[is_wrong]).most_common():
        print(f"  {kind}: {count} of {totals[kind]}")


def objections_from(examples):
    names, terms = as_table([suspicions(one.residuals) for one in examples])
    is_copy = np.array([one.is_copy for one in examples])
    kinds = np.array([one.kind for one in examples])
    folds = np.array([one.scene % 4 for one in examples])
    is_taken = np.empty(len(examples), bool)
    for fold in range(4):
        weights = fit_objections(terms[folds != fold], names, is_copy[folds != fold])
        scores = terms[folds == fold] @ weights[:, :-1].T + weights[:, -1]
        is_taken[folds == fold] = np.exp(log_expit(-scores).sum(axis=1)) >= 0.5
    print_errors("Copies missed, cross-validated", kinds[is_copy], ~is_taken[is_copy])
    print_errors("Look-alikes taken, cross-validated", kinds[~is_copy], is_taken[~is_copy])
    objections = {}
    for objection, row in zip(OBJECTIONS, fit_objections(terms, names, is_copy), strict=True):
        *weights, bias = row.round(1).tolist()
        kept = {name: weight for name, weight in zip(names, weights, strict=True) if weight}
        objections[objection] = -bias, kept
    return objections


def leads_from(examples):
    names, terms = as_table([advantages(one.residuals, *one.histories) for one in examples])
    kinds = np.array([one.kind for one in examples])
    folds = np.array([one.scene % 4 for one in examples])
    scores = np.empty(len(examples))
    for fold in range(4):
        scores[folds == fold] = terms[folds == fold] @ fit_leads(terms[folds != fold])
    print_errors("Originals that do not lead, cross-validated", kinds, scores <= 0)
    return dict(zip(names, fit_leads(terms).round(1).tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=["objections", "leads"])
    parser.add_argument("--keep", type=Path, help="write the measures here, and reuse them")
    options = parser.parse_args()

    def measured(make_examples):
        if options.keep is None:
            return make_examples(options.data)
        kept = options.keep / f"{make_examples.__name__}.pickle"
        if not kept.exists():
            kept.write_bytes(pickle.dumps(make_examples(options.data)))
        return pickle.loads(kept.read_bytes())

    objections = coefficients.OBJECTIONS
    if "objections" in options.parts:
        objections = objections_from(measured(examples_for_objections))
    leads = coefficients.LEADS
    if "leads" in options.parts:
        leads = leads_from(measured(examples_for_leads))

    source = Path(coefficients.__file__)
    source.write_text(
        '"""The coefficients of `model`. `benchmarks/fit_copies.py` writes this file."""\n\n'
        "# For each objection: the sum at which it is as likely as not, and its terms' weights.\n"
        f"OBJECTIONS: dict[str, tuple[float, dict[str, float]]] = {objections}\n"
        f"LEADS = {leads}\n"
    )
    subprocess.run([sys.executable, "-m", "ruff", "format", source], check=True)


if __name__ == "__main__":
    main()
