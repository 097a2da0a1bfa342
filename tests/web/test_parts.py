"""Search by a part, through the API and on the page."""

import shutil
from urllib.parse import parse_qs

import pytest
from helpers import photo
from scenes import FILM_BOX, HOLDERS, cut
from web.browsing import button, click, expect, tile, titles

from kinhash import Collection

_, CAT_ON_GRASS = HOLDERS["with/grass.jpg"]


@pytest.fixture
def collection(scenes_folder, tmp_path):
    return Collection(shutil.copytree(scenes_folder, tmp_path / "photos"))


def drag(page, box):
    """Over the picture in the large view. Returns the box that the page then searches for."""
    frame = page.locator(".stage .box-frame").bounding_box()
    left, top, right, bottom = box
    page.mouse.move(frame["x"] + right * frame["width"], frame["y"] + top * frame["height"])
    page.mouse.down()
    page.mouse.move(frame["x"] + left * frame["width"], frame["y"] + bottom * frame["height"])
    assert drawn_in(page.locator(".stage")) == pytest.approx(box, abs=0.01)
    page.mouse.up()
    expect(page.get_by_role("link", name="Find similar instead")).to_be_visible()
    (edges,) = parse_qs(page.url.partition("#")[2].partition("?")[2])["box"]
    return tuple(map(float, edges.split(",")))


def drawn_in(element):
    frame = element.locator(".box-frame").bounding_box()
    box = element.locator(".box").bounding_box()
    left = (box["x"] - frame["x"]) / frame["width"]
    top = (box["y"] - frame["y"]) / frame["height"]
    return left, top, left + box["width"] / frame["width"], top + box["height"] / frame["height"]


def enlarge(page, path):
    tile(page, path).hover()
    click(tile(page, path).get_by_role("button", name="Large view"))


def test_the_api_takes_a_box_of_an_item_or_of_an_upload(client, collection):
    box = ",".join(map(str, CAT_ON_GRASS))
    terms = {"like": client.ids()["with/grass.jpg"], "box": box, "k": 3}
    stored = client.get("search", params=terms).json()["results"]
    assert {one["path"] for one in stored} == {*HOLDERS, "film.webm"}
    assert stored[0]["box"] == list(CAT_ON_GRASS)

    image = (collection.folder / "coffee.jpg").read_bytes()
    found = client.post("search", files={"image": image}, data={"part": "true"}).json()
    assert found["results"][0]["box"] == [0, 0, 1, 1]
    refusal = client.get("search", params=terms | {"box": "1,1,0,0"})
    assert refusal.status_code == 422
    assert "fractions of the picture" in refusal.text


def test_a_box_dragged_on_the_large_view_finds_the_part_and_draws_it(page):
    enlarge(page, "with/grass.jpg")
    frame = page.locator(".stage .box-frame").bounding_box()
    assert frame["width"] / frame["height"] == pytest.approx(400 / 320, abs=0.01)
    assert drag(page, CAT_ON_GRASS) == pytest.approx(CAT_ON_GRASS, abs=0.01)
    assert set(titles(page)[:2]) == {"with/brick.jpg", "film.webm"}
    _, on_brick = HOLDERS["with/brick.jpg"]
    assert drawn_in(tile(page, "with/brick.jpg")) == pytest.approx(on_brick, abs=0.15)
    assert drawn_in(page.locator(".example")) == pytest.approx(CAT_ON_GRASS, abs=0.03)

    enlarge(page, "film.webm")
    expect(page.locator(".stage video")).to_be_visible()
    assert drawn_in(page.locator(".stage")) == pytest.approx(FILM_BOX, abs=0.15)


def test_an_upload_shows_its_source_and_takes_a_box(page, tmp_path):
    cut(photo("coffee.png"), (0.2, 0, 0.8, 0.8)).save(tmp_path / "cup.png")
    page.locator("#file").set_input_files(tmp_path / "cup.png")
    expect(tile(page, "coffee.jpg").locator(".note")).to_have_text("Source")
    expect(page.locator(".note")).to_have_count(1)

    click(button(page, "Large view: cup.png"))
    drag(page, (0.25, 0.25, 0.9, 0.75))
    wanted = (0.35, 0.2, 0.74, 0.6)
    assert drawn_in(tile(page, "coffee.jpg")) == pytest.approx(wanted, abs=0.02)
