import shutil

import numpy as np
import pytest
from helpers import photo
from scenes import FILM_BOX, HOLDERS, cat, cut

from kinhash import Collection
from kinhash.collection.search import parts
from kinhash.errors import CollectionError

WITH_THE_CAT = {*HOLDERS, "film.webm"}


@pytest.fixture
def photos(scenes_folder, tmp_path):
    return Collection(shutil.copytree(scenes_folder, tmp_path / "scenes"))


def another_view():
    """Of the cat, so that no picture is its source."""
    return cat().rotate(20).crop((40, 40, 280, 240))


def paths(matches):
    return [match.path for match in matches]


def test_a_part_is_found_at_any_size_and_place_and_in_a_video(photos):
    found = {match.path: match for match in photos.search(another_view(), 3, part=True)}
    assert found.keys() == WITH_THE_CAT
    for path, (_, box) in HOLDERS.items():
        assert found[path].box == pytest.approx(box, abs=0.15)
    assert found["film.webm"].box == pytest.approx(FILM_BOX, abs=0.15)
    assert found["film.webm"].time >= 2
    assert not any(match.is_source for match in found.values())
    assert [match.box for match in photos.search(another_view(), 2)] == [None, None]


def test_a_box_takes_the_part_from_a_picture_which_comes_first(photos):
    _, box = HOLDERS["with/grass.jpg"]
    own, *others = photos.search(photos.folder / "with/grass.jpg", 3, box=box)
    assert (own.path, own.box, own.score) == ("with/grass.jpg", box, 1)
    assert set(paths(others)) == {"with/brick.jpg", "film.webm"}


def test_a_box_is_taken_from_the_upright_picture_and_from_a_videos_moment(photos, tmp_path):
    image = photo("astronaut.png").transpose(2)  # a quarter turn, which the tag undoes
    tags = image.getexif()
    tags[0x0112] = 6
    image.save(tmp_path / "turned.jpg", exif=tags, quality=95)
    box = (0.2, 0.05, 0.7, 0.5)
    (first,) = photos.search(tmp_path / "turned.jpg", 1, box=box)
    assert (first.path, first.is_source) == ("astronaut.jpg", True)
    assert first.box == pytest.approx(box, abs=0.01)

    (moment,) = photos.search(another_view(), 1, part=True, kind="video")
    assert set(paths(photos.search(moment, 3, box=FILM_BOX))) == WITH_THE_CAT


def test_filters_only_leave_results_out(photos):
    everywhere = photos.search(another_view(), 20, part=True)
    under = photos.search(another_view(), 20, part=True, under="with")
    wanted = [(one.path, one.score, one.box) for one in everywhere if one.path in HOLDERS]
    assert [(one.path, one.score, one.box) for one in under] == wanted
    assert photos.search(another_view(), part=True, name="nothing") == []


def test_marks_apply(photos):
    items = {item.path: item for item in photos.items()}
    query = items["with/grass.jpg"]
    photos.mark(query, items["with/brick.jpg"], False)
    photos.mark(query, items["retina.jpg"], True)
    found = paths(photos.search(query, 20, box=(0.5, 0.5, 1, 1)))
    assert found.index("retina.jpg") <= 2
    assert found[-1] == "with/brick.jpg"


def test_a_large_collection_is_scanned_for_a_shortlist(photos, monkeypatch):
    monkeypatch.setattr(parts, "_SCANNED", 8)
    monkeypatch.setattr(parts, "_BY_THE_WHOLE", 1)
    scans = []
    nearest = parts.RegionIndex.nearest
    monkeypatch.setattr(parts.RegionIndex, "nearest", lambda *all: scans.append(1) or nearest(*all))
    assert set(paths(photos.search(another_view(), 3, part=True))) == WITH_THE_CAT
    assert scans


@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (900, 3)])
def test_a_part_of_any_shape_is_searched_for(photos, shape):
    assert len(photos.search(np.zeros((*shape, 3), np.uint8), 4, part=True)) == 4


@pytest.mark.parametrize(
    "box", [(0, 0, 1), (0.5, 0, 0.5, 1), (10, 10, 90, 90), (0, 0, 1, np.nan), "0,0,1,1", 1]
)
def test_a_wrong_box_is_refused(photos, box):
    with pytest.raises(ValueError, match="fractions of the picture"):
        photos.search(cat(), box=box)


def test_what_cannot_be_searched_by_a_part_says_why(photos, collection, tmp_path):
    with pytest.raises(ValueError, match="needs a picture"):
        photos.search(part=True, name="cat")
    with pytest.raises(ValueError, match="part or by words"):
        photos.search(cat(), part=True, text="a cat")
    with pytest.raises(ValueError, match="is a video"):
        photos.search(photos.folder / "film.webm", part=True)
    with pytest.raises(CollectionError, match="--features dinov2,"):
        collection.search(cut(cat(), FILM_BOX), part=True)
