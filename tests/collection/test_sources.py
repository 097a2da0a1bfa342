import shutil

import numpy as np
import pytest
from helpers import photo
from PIL import Image, ImageDraw, ImageFont, ImageOps
from scenes import cut

from kinhash import Collection, media

CORNER = (0.55, 0.1, 0.87, 0.42)  # a tenth of the area


@pytest.fixture
def photos(scenes_folder, tmp_path):
    return Collection(shutil.copytree(scenes_folder, tmp_path / "photos"))


@pytest.fixture
def opened(monkeypatch):
    """The names of the stored files that searches decode from now on."""
    names = []
    picture_at = media.picture_at

    def recording(path, *place, **options):
        names.append(path.name)
        return picture_at(path, *place, **options)

    monkeypatch.setattr(media, "picture_at", recording)
    return names


def sources(matches):
    return [match.path for match in matches if match.is_source]


def on_a_phone(image):
    screen = Image.new("RGB", (540, 1170), "white")
    screen.paste(ImageOps.contain(image, (540, 540)), (0, 60))
    lines = "\n".join(["Liked by 12 others. View all comments"] * 12)
    ImageDraw.Draw(screen).multiline_text((20, 620), lines, "black", ImageFont.load_default(24))
    return screen


EDITS = {
    "crop": lambda image: cut(image, CORNER),
    "mirrored crop": lambda image: ImageOps.mirror(cut(image, (0.1, 0.3, 0.7, 0.9))),
    "screenshot": on_a_phone,
    "frame": lambda image: ImageOps.expand(image, 90, "navy"),
    "quarter turn": lambda image: image.rotate(90, expand=True),
    "skew": lambda image: image.rotate(4, Image.Resampling.BICUBIC, True, fillcolor="white"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_source_comes_first_and_says_so(photos, edit):
    found = photos.search(EDITS[edit](photo("coffee.png")))
    assert found[0].path == "coffee.jpg"
    assert sources(found) == ["coffee.jpg"]
    assert found[0].box is None


def test_a_picture_with_no_source_has_none_and_decodes_nothing(photos, opened):
    assert sources(photos.search(photo("hubble_deep_field.jpg"))) == []
    (stored,) = photos.items(limit=1)
    assert sources(photos.search(stored)) == [stored.path]
    assert opened == []


def test_a_stored_crop_and_its_source_find_each_other(photos):
    cut(photo("astronaut.png"), CORNER).save(photos.folder / "piece.png")
    photos.update()
    for pair in (["piece.png", "astronaut.jpg"], ["astronaut.jpg", "piece.png"]):
        found = photos.search(photos.folder / pair[0])
        assert sources(found[:2]) == sources(found) == pair


def test_filters_and_marks_overrule_a_source(photos):
    crop = cut(photo("coffee.png"), CORNER)
    assert sources(photos.search(crop, under="with")) == []
    assert photos.search(crop, 20, unlike=photos.folder / "coffee.jpg")[-1].path == "coffee.jpg"


def test_a_file_that_has_changed_is_no_source(photos, opened):
    photo("rocket.jpg").save(photos.folder / "coffee.jpg")
    assert sources(photos.search(cut(photo("coffee.png"), CORNER))) == []
    assert "coffee.jpg" not in opened


def test_another_shot_is_no_source(photos, tmp_path):
    """One has the same pixels and another time. In the other, the cup has moved."""
    for path, second in [(photos.folder / "coffee.jpg", 1), (tmp_path / "later.jpg", 2)]:
        tags = Image.Exif()
        tags.get_ifd(0x8769)[0x9003] = f"2024:05:01 10:00:0{second}"
        photo("coffee.png").save(path, exif=tags, quality=80 + second)
    photos.update()
    assert sources(photos.search(tmp_path / "later.jpg")) == []

    moved = photo("coffee.png").copy()
    moved.paste(moved.crop((160, 10, 420, 300)), (172, 16))
    assert sources(photos.search(moved)) == []


def page(number):
    rng = np.random.default_rng(number)
    words = ["the", "invoice", "of", "carriage", "is", "due", "within", "thirty", "days"]
    lines = [" ".join(rng.choice(words, rng.integers(3, 9))) for _ in range(24)]
    sheet = Image.new("RGB", (500, 700), "white")
    font = ImageFont.load_default(18)
    ImageDraw.Draw(sheet).multiline_text((40, 50), "\n".join(lines), "black", font, spacing=8)
    return sheet


def test_a_turned_or_skewed_scan_finds_its_page_with_any_features(tmp_path):
    for number in range(12):
        page(number).save(tmp_path / f"{number}.png")
    pages = Collection(tmp_path)
    pages.update(features="color-moments", bits=8)
    skewed = page(7).rotate(2, Image.Resampling.BICUBIC, fillcolor="white")
    for scan in (skewed, page(7).rotate(180), skewed.rotate(90, expand=True)):
        found = pages.search(scan)
        assert sources(found[:1]) == sources(found) == ["7.png"]
    assert sources(pages.search(page(12))) == []
