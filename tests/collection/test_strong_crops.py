import shutil

import numpy as np
import pytest
from helpers import photo
from PIL import Image
from scenes import cut

from kinhash import Collection

QUARTERS = {
    "corner": (0.5, 0, 1, 0.5),
    "middle": (0.25, 0.25, 0.75, 0.75),
    "band": (0, 0.6, 1, 0.9),
}


@pytest.fixture
def photos(scenes_folder, tmp_path):
    return Collection(shutil.copytree(scenes_folder, tmp_path / "photos"))


def groups_of(photos, **options):
    photos.update(**options)
    return [dict(zip(one.paths, one.relations, strict=True)) for one in photos.duplicates()]


@pytest.mark.parametrize("features", ["dinov2", "color-histogram"])
def test_crops_of_a_quarter_are_edited_copies_of_their_source(photos, features):
    for name, box in QUARTERS.items():
        cut(photo("coffee.png"), box).save(photos.folder / f"{name}.jpg", quality=88)
    wanted = {"coffee.jpg": "best"} | {f"{name}.jpg": "edited" for name in QUARTERS}
    assert groups_of(photos, features=features) == [wanted]


def test_a_source_that_comes_later_is_found_too(photos):
    (photos.folder / "astronaut.jpg").unlink()
    cut(photo("astronaut.png"), QUARTERS["corner"]).save(photos.folder / "crop.jpg")
    assert groups_of(photos) == []
    photo("astronaut.png").save(photos.folder / "whole.jpg", quality=92)
    assert groups_of(photos) == [{"whole.jpg": "best", "crop.jpg": "edited"}]


def test_a_collage_is_no_copy_of_its_pictures(photos):
    pair = [np.asarray(photo(name)) for name in ("astronaut.png", "ihc.png")]
    Image.fromarray(np.hstack(pair)).save(photos.folder / "collage.jpg", quality=90)
    assert groups_of(photos) == []
    assert photos.search(photos.folder / "collage.jpg")[1].is_source


def test_a_crop_of_another_shot_is_no_copy(photos):
    moved = photo("coffee.png").copy()
    moved.paste(moved.crop((200, 60, 380, 260)), (208, 64))
    cut(moved, (0.2, 0.1, 0.8, 0.7)).save(photos.folder / "later.jpg", quality=90)
    assert groups_of(photos) == []
