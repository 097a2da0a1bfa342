import shutil

import av
import numpy as np
import pytest
from colour_words import SWATCHES, write_swatches
from PIL import Image

from kinhash import Collection
from kinhash.collection import WORDS_CUT_OFF
from kinhash.collection.ingest import filling
from kinhash.descriptors.classic.color_histogram import ColorHistogram
from kinhash.errors import CollectionError


@pytest.fixture(scope="module")
def indexed(tmp_path_factory, colour_model):
    folder = write_swatches(tmp_path_factory.mktemp("words"))
    Collection(folder, model_dir=colour_model).update(features="color-histogram", bits=16)
    return folder


@pytest.fixture
def wordless(indexed, tmp_path):
    return Collection(shutil.copytree(indexed, tmp_path / "photos"))


@pytest.fixture
def photos(wordless):
    wordless.update(words=True)
    return wordless


def names(matches):
    return [match.path[5:-4] for match in matches]


def test_words_find_the_pictures_that_fit_them(photos):
    assert names(photos.search(text="Red!", k=3)) == ["red", "orange", "Crimson"]
    assert names(photos.search(text="green", k=2)) == ["green", "olive"]
    assert names(photos.search(text="green", k=1, before=2022)) == ["orange"]


def test_what_is_absent_scores_below_the_cut_off(photos):
    assert photos.search(text="giraffe", min_score=WORDS_CUT_OFF) == []
    assert names(photos.search(text="green", min_score=WORDS_CUT_OFF))[0] == "green"


def test_without_words_a_search_says_what_to_run(wordless):
    with pytest.raises(CollectionError, match=r"`kinhash index --words`.*813 MB"):
        wordless.search(text="red")


def test_words_are_added_alone_and_stay_until_turned_off(wordless, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ColorHistogram, "describe", None)
        wordless.update(words=True)
    Image.new("RGB", (64, 48), "blue").save(wordless.folder / "2022/blue.jpg")
    wordless.update(features="color-moments")
    assert wordless.info().features == ["color-moments", "siglip"]
    assert names(wordless.search(text="blue", k=1)) == ["blue"]
    wordless.update(words=False)
    assert wordless.info().features == ["color-moments"]


def test_a_collection_is_searched_while_it_fills_and_then_resumes(wordless, monkeypatch, caplog):
    def stop_after_two(stage, done, total):
        if stage == "Reading" and done == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(filling, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        wordless.update(words=True, progress=stop_after_two)
    assert names(wordless.search(text="red")) == ["orange", "Crimson"]
    assert "Words reach only 2 of 6" in caplog.text
    green = wordless.folder / "2022/green.jpg"
    assert len(wordless.search(green)) == len(SWATCHES)
    assert len(wordless.search(green, text="red")) == 2
    assert wordless.update().updated == 4
    assert len(wordless.search(text="red")) == len(SWATCHES)


def test_a_video_is_found_once_at_its_best_moment(photos):
    with av.open(str(photos.folder / "2022/clip.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", 5)
        stream.width = 64
        stream.height = 48
        for channel in [0] * 15 + [2] * 15:
            pixels = np.zeros((48, 64, 3), np.uint8)
            pixels[..., channel] = np.random.RandomState(channel).randint(100, 256, (48, 1))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    photos.update()
    found = photos.search(text="blue")
    assert names(found).index("clip") == 0
    assert names(found).count("clip") == 1
    assert found[0].time >= 3


def test_words_find_one_end_of_a_long_picture(photos):
    long_one = Image.new("RGB", (64, 320), "yellow")
    long_one.paste("blue", (0, 256, 64, 320))
    long_one.save(photos.folder / "2022/scroll.png")
    photos.update()
    found = photos.search(text="blue")
    assert names(found).index("scroll") == 0
    assert names(found).count("scroll") == 1
    assert names(photos.search(text="blue", k=1)) == ["scroll"]
    assert "scroll" not in names(photos.search(text="blue", under="2021"))


def test_unlike_words_steer_away(photos):
    assert names(photos.search(text="red", unlike_text="green", k=2)) == ["red", "purple"]


def test_words_and_an_example_combine(photos):
    red = photos.folder / "2021/red.jpg"

    def lead_of_purple_over_olive(**words):
        scores = {match.path: match.score for match in photos.search(red, **words)}
        return scores["2022/purple.jpg"] - scores["2022/olive.jpg"]

    assert lead_of_purple_over_olive(text="blue") > 0 > lead_of_purple_over_olive(text="green")
    assert lead_of_purple_over_olive(unlike_text="green") > 0


def test_an_unlike_example_comes_last(photos):
    assert names(photos.search(text="red", unlike=photos.folder / "2021/red.jpg"))[-1] == "red"


def test_words_kept_as_a_label_mean_its_pictures(photos):
    photos.teach(labels={"2022/olive.jpg": "fruit"})
    before = photos.search(text="my red")
    photos.keep_as_label("My red", photos.search(under="2022", name="o*"))
    assert names(before)[0] == "red"
    assert names(photos.search(text="my red"))[0] == "olive"
    assert names(photos.search(label="fruit")) == ["olive"]
    photos.undo()
    assert photos.search(text="my red") == before
