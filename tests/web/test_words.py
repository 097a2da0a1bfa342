"""Words and filters, over HTTP and on the page."""

import re

import pytest
from colour_words import write_swatches
from web.browsing import button, click, expect, tile, titles, wait_until

from kinhash import Collection


@pytest.fixture
def collection(tmp_path, colour_model):
    collection = Collection(write_swatches(tmp_path / "photos"), model_dir=colour_model)
    collection.update(features="color-histogram", bits=16)
    return collection


def search_for(page, words):
    page.get_by_role("searchbox").fill(words)
    page.keyboard.press("Enter")


def test_words_and_filters_over_http(client):
    def paths(**terms):
        return [one["path"] for one in client.get("search", params=terms).json()["results"]]

    assert "--words" in client.get("search", params={"text": "red"}).json()["detail"]
    assert client.post("words").status_code == 202
    assert client.finished("updating")["state"] == "done"
    assert paths(text="red", camera="canon", k=1) == ["2021/orange.jpg"]
    assert paths(before=2020) == ["2019/Crimson.jpg"]
    for wrong in ({"text": ""}, {"text": "red " * 99}, {"after": "May"}, {}):
        assert client.get("search", params=wrong).status_code == 422
    assert client.post("words/label", json={"text": "red"}).status_code == 422

    ids = client.ids()
    for path, similar in {"2022/olive.jpg": True, "2021/red.jpg": False}.items():
        client.post("words/marks", json={"text": "red", "item": ids[path], "similar": similar})
    first, *_, last = paths(text="red", marks=True)
    assert (first, last) == ("2022/olive.jpg", "2021/red.jpg")
    assert paths(text="red")[0] == "2021/red.jpg"


def test_from_turning_words_on_to_keeping_a_label(page, client, collection):
    search_for(page, "green")
    click(page.get_by_role("button", name="Turn on: 813 MB, about 1 minute"))
    wait_until(page, lambda: "siglip" in collection.info().features)
    assert client.finished("updating")["state"] == "done"
    page.reload()  # what was read last may be waiting behind "New results"
    expect(tile(page, "2022/olive.jpg")).to_be_visible()
    expect(tile(page, "2021/red.jpg")).to_have_count(0)

    tile(page, "2022/olive.jpg").hover()
    click(tile(page, "2022/olive.jpg").get_by_role("button", name="Mark alike"))
    click(button(page, "Keep as a label"))
    wait_until(page, lambda: collection.search(label="green"))
    assert [match.path for match in collection.search(label="green")] == ["2022/olive.jpg"]

    search_for(page, "giraffe")
    expect(page.get_by_text("Nothing seems to show")).to_be_visible()
    click(button(page, "Show weaker matches"))
    expect(page.locator(".tile")).to_have_count(6)


def test_filters_are_in_the_address(page):
    click(button(page, "Filters"))
    page.get_by_label("Before").fill("2022")
    page.get_by_label("Order").select_option("date")
    click(button(page, "Apply"))
    expect(page).to_have_url(re.compile(r"#/search\?before=2022&sort=date$"))
    page.reload()
    expect(page.locator(".tile")).to_have_count(3)
    assert titles(page) == ["2021/orange.jpg", "2021/red.jpg", "2019/Crimson.jpg"]
    click(button(page, "Filters: 2"))
    expect(page.get_by_label("Order")).to_have_value("date")


def test_classes_are_suggested_from_their_words_over_http(client, collection):
    assert "--words" in client.get("suggestions", params={"classes": "red"}).json()["detail"]
    collection.update(words=True)
    terms = {"classes": "red, green"}
    listed = client.get("suggestions", params=terms).json()["classes"]
    found = {one["label"]: {card["path"] for card in one["items"]} for one in listed}
    assert "2021/red.jpg" in found["red"]
    assert "2022/green.jpg" in found["green"]
    files = client.get("suggestions/files", params=terms | {"label": "green"}).json()
    assert {card["path"] for card in files["items"]} == found["green"]
    assert client.get("suggestions", params={"classes": " , "}).status_code == 422


def test_classes_are_typed_on_the_page_and_accepted(open_tab, collection):
    collection.update(words=True)
    page = open_tab("#/suggest")
    page.get_by_label("Classes to sort into").fill("red, green")
    page.keyboard.press("Enter")
    click(page.get_by_label("Go through green"))
    expect(tile(page, "2022/green.jpg")).to_be_visible()
    shown = titles(page)
    click(button(page, "All"))
    page.get_by_label("Label for the chosen files").press("Enter")
    wait_until(page, lambda: collection.classes())
    assert collection.classes() == {"green": len(shown)}
    assert "2021/red.jpg" not in shown
