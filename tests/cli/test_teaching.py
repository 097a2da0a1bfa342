import os
import shutil

import numpy as np
import pytest
from helpers import fill, path_of


@pytest.fixture
def photos(kinhash, tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path / "photos", range(30)))
    assert kinhash("index", ".", "--features", "classic", "--bits", 32).status == 0
    return tmp_path / "photos"


def test_teaching_prints_quality_and_weights_and_can_be_listed_and_undone(kinhash, photos):
    taught = kinhash("teach", "--folders")
    assert "mAP on 30 held out" in taught.out
    assert "View weights: gist384" in taught.out
    (photos / "pairs.csv").write_text(f"A;B;Similar\n{path_of(0)};{path_of(1)};no\n")
    assert kinhash("teach", "--pairs", "pairs.csv", "--json").records[0]["pairs"] == 1
    assert "known already" in kinhash("teach", "--pairs", "pairs.csv").out
    assert [one["source"] for one in kinhash("teach", "--list", "--json").records] == [
        "folders",
        "pairs.csv",
    ]
    assert "Took back lesson 1: 30 labels" in kinhash("teach", "--undo", "--lesson", 1).out
    assert kinhash("info", "--json").records[0]["labels"] == 0


def test_teaching_by_folders_prints_the_classes_of_a_split_layout(kinhash, tmp_path):
    fill(tmp_path / "train", [0, 1, 5, 6])
    fill(tmp_path / "test", [10])
    fill(tmp_path / "Unsorted", [2])
    kinhash("index", ".", "--features", "color-histogram", "--bits", 8)
    (report,) = kinhash("teach", "--folders", "--under", "train", "--json").records
    assert (report["classes"], report["labels"]) == ({"scene0": 2, "scene1": 2}, 4)
    lines = [line.split() for line in kinhash("teach", "--folders").out.splitlines()]
    assert [lines[1], lines[2], lines[4]] == [["3", "scene0"], ["2", "scene1"], ["1", "Unsorted"]]
    assert kinhash("info", "--json").records[0]["labels"] == 5
    assert kinhash("teach", "--under", "train").status == 2


def test_wrong_teaching_is_one_line(kinhash, photos):
    (photos / "labels.csv").write_text("path,label\n\x1b[2Jnope.jpg,rose\n")
    done = kinhash("teach", "--labels", "labels.csv")
    assert (done.status, "line 2" in done.err, "\x1b" in done.err) == (1, True, False)
    for wrong in ([], ["--undo", "--folders"], ["--lesson", 1]):
        assert kinhash("teach", *wrong).status == 2
    assert kinhash("teach", "--labels", "missing.csv").status == 1


@pytest.mark.usefixtures("photos")
def test_examples_together_unlike_and_under(kinhash):
    def paths(*arguments):
        return [one["path"] for one in kinhash("search", *arguments, "--json").records]

    a, b = path_of(0), path_of(1)
    assert len(paths(a, b)) == 20
    assert {path[:6] for path in paths(a, b, "--together")} == {"scene0", "scene1"}
    assert paths(a, "--unlike", path_of(5), "-k", 30)[-1] == path_of(5)
    assert {path[:6] for path in paths(a, "--under", "scene3")} == {"scene3"}
    os.chdir("scene2")
    assert {path[:6] for path in paths(a, "--under", ".")} == {"scene2"}


def test_duplicates_are_listed_until_kept_apart(kinhash, tmp_path):
    shutil.copy(fill(tmp_path, range(3)) / path_of(0), "z.jpg")
    kinhash("index", ".", "--features", "color-histogram")
    assert kinhash("duplicates", "--json").records[0]["paths"] == [path_of(0), "z.jpg"]
    assert kinhash("duplicates").out.split()[:2] == ["best", "120×96"]
    assert kinhash("duplicates", "--not", "z.jpg").status == 2
    assert kinhash("duplicates", "--not", "z.jpg", "--not", path_of(0)).status == 0
    assert kinhash("duplicates", "--json").records == []


def test_check_names_damage_and_repairs_it(kinhash, photos):
    assert kinhash("check").status == 0
    (codes,) = photos.glob(".kinhash/blobs/codes-*")
    codes.write_bytes(codes.read_bytes()[::-1])
    done = kinhash("check")
    assert (done.status, codes.name in done.out, "--repair" in done.err) == (1, True, True)
    assert (kinhash("check", "--repair").status, kinhash("check").status) == (0, 0)


def test_index_tells_of_labels_that_lost_their_picture(kinhash, photos):
    (photos / "labels.csv").write_text(f"id,category\n{path_of(0)},a\n{path_of(1)},b\n")
    kinhash("teach", "--labels", "labels.csv")
    (photos / path_of(0)).unlink()
    assert "1 of your labels and answers" in kinhash("index").err
    kinhash("teach", "--undo")
    assert "Brought back lesson 1" in kinhash("teach", "--redo").out
    assert kinhash("info", "--json").records[0]["labels"] == 1


def test_a_repair_that_loses_vectors_says_so_and_fails(kinhash, tmp_path):
    np.save("v.npy", np.random.default_rng(0).random((20, 4)))
    kinhash("index", "own", "--vectors", "v.npy", "--method", "lsh")
    np.load(next(tmp_path.glob("own/.kinhash/blobs/vectors-*")), "r+")[3] = 0
    done = kinhash("check", "-C", "own", "--repair")
    assert (done.status, "Repaired" in done.out) == (1, False)
    assert "Lost: 1 of your vectors ('3')" in done.out


def test_info_says_whether_any_method_has_learnt(kinhash, tmp_path):
    fill(tmp_path, range(30))
    kinhash("index", ".", "--features", "color-histogram", "--method", "ksh", "--bits", 8)
    assert "learnt    nothing is taught" in kinhash("info").out
    kinhash("teach", "--folders")
    assert "learnt    yes" in kinhash("info").out
    kinhash("index", "--method", "itq")
    assert "learnt    no: itq has gained nothing" in kinhash("info").out
