"""Search by words, against transformers' float32 SigLIP at 224 pixels with an exact search.

DATA holds captions/, parts/ and flowers/. Every tenth logo served to choose the settings, and is
left out here. CACHE keeps vectors and collections, so a run that was stopped goes on.
"""

import argparse
import csv
import shutil
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness import machine, median_seconds, print_header, print_row
from PIL import Image, ImageOps
from sklearn.metrics import average_precision_score

import kinhash
from kinhash._util.batches import in_batches
from kinhash.collection import WORDS_CUT_OFF
from kinhash.descriptors.neural.siglip import DEFAULT_SIZE, PUBLISHED, Siglip
from kinhash.evaluation.metrics import similarity_map
from kinhash.hashers.core.linalg import unit_rows

N_OTHERS = 1000
BATCH = 8
OURS = f"siglip-{DEFAULT_SIZE}"
SIZES = ("siglip-176", "siglip-160")


class Reference:
    """What transformers' manual says to do."""

    def __init__(self):
        import torch
        import transformers

        torch.set_grad_enabled(False)
        name = PUBLISHED.repository
        self.model = transformers.AutoModel.from_pretrained(name).eval()
        self.processor = transformers.SiglipImageProcessorPil.from_pretrained(name)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def transform(self, paths):
        rows = []
        for batch in in_batches(paths, BATCH):
            images = [ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in batch]
            pixels = self.processor(images, return_tensors="pt")
            rows.append(self.model.vision_model(**pixels).pooler_output.numpy())
        return unit_rows(np.vstack(rows))

    def describe_queries(self, texts):
        tokens = self.tokenizer(list(texts), padding="max_length", return_tensors="pt").input_ids
        return unit_rows(self.model.text_model(tokens).pooler_output.numpy())


@cache
def model_of(name):
    if name == "transformers":
        return Reference()
    family, _, size = name.partition("-")
    settings = {"size": int(size)} if size else {}
    return kinhash.descriptor(family, **settings).fit([])


class Data:
    def __init__(self, folder, kept):
        self.folder = folder.resolve()
        self.kept = kept
        self.captioned = sorted(self.folder.glob("captions/*.jpg"))
        self.scenes = sorted(self.folder.glob("parts/objects/*.jpg"))
        self.logos = sorted(self.folder.glob("parts/logos/*/*.jpg"))
        del self.logos[::10]
        self.flowers = sorted(self.folder.glob("flowers/*/*.jpg"))[::3]
        self.others = [*self.scenes, *self.logos, *self.flowers][:N_OTHERS]

        rows = self.table("captions/captions.csv")
        self.captions = [row["caption"] for row in rows]
        self.sources = [
            self.captioned.index(self.folder / "captions" / row["path"]) for row in rows
        ]
        self.scenes_of = {}
        for row in self.table("parts/boxes.csv"):
            if row["path"].startswith("objects/"):
                self.scenes_of.setdefault(row["label"], set()).add(
                    self.folder / "parts" / row["path"]
                )

    def table(self, name):
        with open(self.folder / name, newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def vectors(self, model, inputs):
        """Of paths or texts. Each is described once, and then kept."""
        file = self.kept / f"{model}.npz"
        known = {}
        if file.exists():
            with np.load(file) as stored:
                known = dict(zip(stored["inputs"].tolist(), stored["X"], strict=True))
        method = "describe_queries" if isinstance(inputs[0], str) else "transform"
        for batch in in_batches([one for one in inputs if str(one) not in known], 64):
            rows = getattr(model_of(model), method)(batch)
            known.update(zip(map(str, batch), rows, strict=True))
            np.savez(file, inputs=list(known), X=list(known.values()))
        return np.array([known[str(one)] for one in inputs])

    def fits(self, model, texts, paths):
        return self.vectors(model, list(texts)) @ self.vectors(model, paths).T

    def shows(self):
        """Whether each object's name is in each scene."""
        return np.array(
            [[path in paths for path in self.scenes] for paths in self.scenes_of.values()]
        )


def accuracy(data):
    figures = {}
    for model in (*SIZES, "transformers"):
        firsts = data.fits(model, data.captions, data.captioned + data.others).argmax(axis=1)
        by_name = data.fits(model, data.scenes_of, data.scenes)
        precisions = list(map(average_precision_score, data.shows(), by_name))
        figures[model] = np.array([np.mean(firsts == data.sources), np.mean(precisions)])
    print_header("", "Captions, recall@1", "Objects' names, mAP")
    for model in SIZES:
        figures[f"{model}, kept"] = figures[model] / figures["transformers"]
    for title, values in figures.items():
        print_row(title, *(f"{value:.3f}" for value in values))


def cut_off(data):
    """A thing is absent once the pictures that show it are taken away."""
    by_name = data.fits(OURS, data.scenes_of, data.scenes)
    by_caption = data.fits(OURS, data.captions, data.captioned)
    best_scores = {
        "Objects' names": (by_name.max(axis=1), np.where(data.shows(), -1, by_name).max(axis=1)),
        "Captions": (
            by_caption.max(axis=1),
            data.fits(OURS, data.captions, data.logos + data.flowers).max(axis=1),
        ),
    }
    print_header("Words", "Cut-off", "Present, and found", "Absent, and said to be")
    for title, (present, absent) in best_scores.items():
        for least in (WORDS_CUT_OFF, WORDS_CUT_OFF + 0.02):
            shares = [np.mean(present >= least), np.mean(absent < least)]
            print_row(title, f"{least:.2f}", *(f"{share:.2f}" for share in shares))


def views(data):
    """The mAP of search by example, untaught. Every fourth picture is a held-out query."""
    from kinhash.collection.learning.model import Design, fit_model
    from kinhash.collection.learning.supervision import Supervision
    from kinhash.hashers.core.scaling import ViewForm

    choices = [["dinov2"], ["siglip"], ["dinov2", "siglip"]]
    print_header("Pictures", *(" and ".join(names) for names in choices))
    for title, paths in {"Flowers": data.flowers, "Logos": data.logos}.items():
        labels = np.array([path.parent.name for path in paths])
        is_query = np.arange(len(paths)) % 4 == 0
        cells = []
        for names in choices:
            X = np.hstack(
                [data.vectors(OURS if name == "siglip" else name, paths) for name in names]
            )
            made = map(kinhash.descriptor, names)
            forms = tuple(ViewForm(one.n_features, one.weight, False, False) for one in made)
            stored = X[~is_query]
            design = Design(forms, "kinhash", 256)
            model = fit_model(design, np.arange(len(stored)), stored, Supervision())
            similarities = model.embed(X[is_query]) @ model.embed(stored).T
            cells.append(f"{similarity_map(similarities, labels[is_query], labels[~is_query]):.3f}")
        print_row(title, *cells)


def print_times(title, seconds, count=1):
    print_header(title, "Milliseconds", "Times the first")
    first = next(iter(seconds.values()))
    for name, time in seconds.items():
        print_row(name, f"{1000 * time / count:.1f}", f"{time / first:.2f}")


def describing(data):
    paths = data.captioned[:32]
    models = {name: model_of(name) for name in (*SIZES, "transformers")}
    for model in models.values():
        model.transform(paths[:BATCH])
    runs = {name: partial(model.transform, paths) for name, model in models.items()}
    print_times("From a file to its vector", median_seconds(runs, 3), len(paths))


def large_collection(data, count):
    """Each file is a swatch that spells its number. Its vector blends those of real pictures."""
    real = data.vectors(OURS, data.captioned + data.others)
    rng = np.random.default_rng(0)
    X = np.zeros((count, real.shape[1]), np.float32)
    for share in (0.6, 0.25, 0.15):
        X += share * real[rng.integers(len(real), size=count)]
    X = unit_rows(X + 0.01 * rng.standard_normal(X.shape, np.float32)).astype(np.float16)

    def look_up(_, pictures):
        return X[[int.from_bytes(picture[0, 0].tobytes()) for picture in pictures]]

    folder = data.kept / f"swatches-{count}"
    for number in range(count):
        path = folder / str(number // 1000) / f"{number}.png"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (8, 8), tuple(number.to_bytes(3))).save(path)
    collection = kinhash.Collection(folder)
    with patch.object(Siglip, "describe", look_up):
        collection.update(features="siglip")
    return collection, X.astype(np.float32)


def recall(data, count):
    collection, X = large_collection(data, count)
    texts = data.captions[::9] + list(data.scenes_of)[:50]
    shares = []
    for text, fits in zip(texts, data.vectors(OURS, texts) @ X.T, strict=True):
        found = [int(Path(match.path).stem) for match in collection.search(text=text)]
        shares.append(np.isin(np.argsort(-fits)[:10], found).mean())
    print(f"Among {count:,}, words find {np.mean(shares):.3f} of an exact scan's best ten.")


def warm(data, count):
    collection, X = large_collection(data, count)
    reference = model_of("transformers")

    def scan(text):
        fits = X @ reference.describe_queries([text])[0]
        return np.argpartition(-fits, 10)[:10]

    def by_new_captions(search):
        """kinhash remembers recent words, so none is asked for twice."""
        captions = iter(dict.fromkeys(data.captions))
        search(next(captions))
        return lambda: search(next(captions))

    runs = {
        "kinhash": by_new_captions(lambda text: collection.search(text=text)),
        "transformers": by_new_captions(scan),
    }
    seconds = median_seconds(runs, 50, pause=0.3)  # OpenBLAS spins for longer than OpenMP
    print_times(f"A warm query among {count:,}", seconds)


def cold(data):
    """A picture is searched for in a collection without words too, where it needs one model."""
    for name, words in {"plain": False, "worded": True}.items():
        shutil.copytree(data.folder / "captions", data.kept / name, dirs_exist_ok=True)
        kinhash.Collection(data.kept / name).update(words=words)

    def command(name, *query):
        arguments = [sys.executable, "-m", "kinhash", "search", "-C", data.kept / name, *query]
        return partial(subprocess.run, arguments, check=True, capture_output=True)

    runs = {
        "A picture, without words": command("plain", data.scenes[0]),
        "A picture": command("worded", data.scenes[0]),
        "--text": command("worded", "--text", "a dog in the snow"),
    }
    print_times("A cold search", median_seconds(runs, 7))


def main():
    small = {part.__name__: part for part in (accuracy, cut_off, views, describing, cold)}
    large = {part.__name__: part for part in (recall, warm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("parts", nargs="+", choices=[*small, *large])
    parser.add_argument("--pictures", type=int, default=100_000, help="for recall and warm")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    data = Data(arguments.data, arguments.cache)
    print(machine())
    for part in arguments.parts:
        print()
        if part in small:
            small[part](data)
        else:
            large[part](data, arguments.pictures)


if __name__ == "__main__":
    main()
