import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import fill, framing, path_of, sample_data

from kinhash import Collection
from kinhash.collection import snapshot
from kinhash.hashers import METHODS, make_hasher
from kinhash.media import read_picture


@pytest.mark.parametrize("count", [0, 1, 3, 50])
@pytest.mark.parametrize("method", [m for m in METHODS if not make_hasher(m).needs_supervision])
def test_small_collections_find_the_query_first(tmp_path, count, method):
    photos = Collection(fill(tmp_path, range(count)))
    assert photos.update(features="classic", method=method, bits=16).added == count
    assert len(photos.search(framing(0))) == min(count, 10)
    for number in range(count)[:5]:
        first = photos.search(tmp_path / path_of(number))[0]
        assert (first.rank, first.path, first.distance, first.score) == (1, path_of(number), 0, 1)
        assert photos.search(framing(number).resize((60, 48)))[0].path[:6] == path_of(number)[:6]


def test_results_are_ranked_by_score_and_show_the_same_scene(collection):
    matches = collection.search(framing(102), k=20)
    assert [match.rank for match in matches] == list(range(1, 21))
    assert [match.score for match in matches] == sorted((m.score for m in matches), reverse=True)
    assert {match.path for match in matches[:4]} == {path_of(n) for n in (2, 7, 12, 17)}


def test_a_known_file_and_its_decoded_pixels_give_the_same_results(collection):
    path = collection.folder / path_of(3)
    assert collection.search(path) == collection.search(read_picture(path))


def test_a_copy_is_listed_too_but_the_query_comes_first(collection):
    shutil.copy(collection.folder / path_of(0), collection.folder / "z.jpg")
    collection.update()
    for query, other in [("z.jpg", path_of(0)), (path_of(0), "z.jpg")]:
        assert [m.path for m in collection.search(collection.folder / query, 2)] == [query, other]


def test_the_query_is_first_however_many_share_its_code(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "SHORTLIST", 1)
    photos = Collection(fill(tmp_path, range(60)))
    photos.update(features="classic", bits=1)
    assert all(photos.search(tmp_path / path_of(n), 1)[0].path == path_of(n) for n in range(60))


def test_searches_run_while_another_object_updates(collection):
    def search_often():
        return [collection.search(framing(1), 3)[0].path[:6] for _ in range(40)]

    with ThreadPoolExecutor(3) as pool:
        searches = [pool.submit(search_often) for _ in range(3)]
        for step in range(4):
            Collection(fill(collection.folder, range(20, 30 + 5 * step))).update(bits=40 + step)
        assert {scene for search in searches for scene in search.result()} == {"scene1"}
    assert len(collection.search(framing(1), 99)) == 45


@pytest.mark.usefixtures("dinov2")
def test_the_defaults_find_flowers_of_the_same_kind(tmp_path):
    for kind in sample_data("flowers").iterdir():
        (tmp_path / kind.name).mkdir()
        for path in sorted(kind.iterdir())[:30]:
            shutil.copyfile(path, tmp_path / kind.name / path.name)
    photos = Collection(tmp_path)
    photos.update()
    assert (photos.info().features, photos.info().bits) == (["dinov2"], 256)
    hits = [
        match.path.startswith(path.parent.name)
        for path in tmp_path.glob("*/*.jpg")
        for match in photos.search(path, 6)[1:]
    ]
    assert np.mean(hits) > 0.85
