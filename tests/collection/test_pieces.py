"""A long picture is found by what lies at one end of it."""

import shutil

import numpy as np
import pytest
from helpers import PROJECT, fill, framing, path_of
from PIL import Image

from kinhash import Collection
from kinhash.collection import UpdateReport
from kinhash.collection.ingest import upgrading
from kinhash.collection.store.blobs import Blobs
from kinhash.collection.store.columns import Table
from kinhash.collection.store.store import Store

FEATURES = "color-moments,color-histogram"
SIDE = 96


def tile(seed):
    """Blotches of colour, unlike any other seed's."""
    colours = np.random.default_rng(seed).integers(0, 256, (3, 3, 3), np.uint8)
    return Image.fromarray(colours).resize((SIDE, SIDE), Image.Resampling.BILINEAR)


def strip(seeds, axis):
    return Image.fromarray(np.concatenate([tile(seed) for seed in seeds], axis=axis))


def with_long_pictures(folder, n_others):
    (folder / "long").mkdir(parents=True)
    strip([1, 2, 3, 4], axis=1).save(folder / "long/panorama.png")
    strip([5, 6, 7], axis=0).save(folder / "long/scroll.png")
    for seed in range(100, 100 + n_others):
        tile(seed).save(folder / f"{seed}.png")
    return Collection(folder)


def paths(matches):
    return [match.path for match in matches]


@pytest.mark.parametrize(
    ("n_others", "method"), [(8, "kinhash"), (150, "kinhash"), (40, "lsh")], ids=str
)
def test_each_end_finds_its_picture_first_and_once(tmp_path, n_others, method):
    photos = with_long_pictures(tmp_path, n_others)
    photos.update(features=FEATURES, method=method, bits=32)
    for seed, name in {1: "panorama", 4: "panorama", 5: "scroll", 7: "scroll"}.items():
        assert paths(photos.search(tile(seed), 1)) == [f"long/{name}.png"]
        found = photos.search(tile(seed), 200)
        assert found[0].score > 0.99
        assert len(found) == len(set(paths(found))) == n_others + 2
    assert photos.info().items == len(photos.items()) == n_others + 2
    assert photos.search(tmp_path / "long/scroll.png", 1)[0].score == 1
    assert photos.check().damage == []


def test_pieces_obey_filters_and_come_and_go_with_their_file(tmp_path):
    photos = with_long_pictures(tmp_path, 8)
    photos.update(features=FEATURES)
    assert paths(photos.search(tile(1), name="scroll")) == ["long/scroll.png"]
    (tmp_path / "long/panorama.png").unlink()
    strip([9, 1], axis=1).save(tmp_path / "long/later.png")
    photos.update()
    found = paths(photos.search(tile(1), 20))
    assert found[0] == "long/later.png"
    assert "long/panorama.png" not in found
    assert paths(photos.search(tile(7), 1)) == ["long/scroll.png"]


def test_a_taught_collection_compares_pieces_too(tmp_path):
    photos = with_long_pictures(tmp_path, 2)
    fill(tmp_path, range(20))
    photos.update(features=FEATURES)
    photos.teach(labels={path_of(number): f"scene{number % 5}" for number in range(20)})
    best = photos.search(tile(4), 1)[0]
    assert best.path == "long/panorama.png"
    assert best.score > 0.99


def test_the_pictures_that_format_1_left_uncut_are_read_again(tmp_path, monkeypatch):
    """The fixture holds no long picture, so its stills are taken for such."""
    shutil.unpack_archive(PROJECT / "tests/formats/collection-1.zip", tmp_path)
    monkeypatch.setattr(upgrading, "is_long", lambda width, height: True)
    monkeypatch.setattr("kinhash.media.pieces._LEAST_ASPECT", 1)
    photos = Collection(tmp_path)
    ids = [item.id for item in photos.items()]
    assert photos.update() == UpdateReport(updated=20)
    manifest = Store(photos.store).manifest()
    table = Table(manifest, Blobs(photos.store))
    for name in manifest.recipe.view_columns:
        assert table[name].with_several_rows.tolist() == sorted(ids)
    assert photos.info().labels == 15
    assert paths(photos.search(framing(2), 1)) == [path_of(2)]
