import shutil

import numpy as np
import pytest
from helpers import photo
from PIL import Image
from scenes import cut

BOX = (0.2, 0.1, 0.7, 0.5)


@pytest.fixture(autouse=True)
def _photos(scenes_folder, tmp_path):
    shutil.copytree(scenes_folder, tmp_path / "photos")
    cut(photo("astronaut.png"), BOX).save(tmp_path / "face.png")


def test_results_say_where_the_part_is_and_which_is_the_source(kinhash):
    first, second = kinhash(
        "search", "face.png", "-C", "photos", "-k", 2, "--part", "--json"
    ).records
    assert first["box"] == pytest.approx(BOX, abs=0.01)
    assert (first["is_source"], second["is_source"]) == (True, False)
    assert len(second["box"]) == 4

    (plain,) = kinhash("search", "face.png", "-C", "photos", "-k", 1, "--json").records
    assert (plain["path"], plain["box"], plain["is_source"]) == ("astronaut.jpg", None, True)
    printed = kinhash("search", "face.png", "-C", "photos", "-k", 1, "--part").out
    assert printed.endswith("astronaut.jpg  box 0.20,0.10,0.70,0.50  (source)\n")


def test_the_sheet_draws_the_box_on_the_query_and_on_the_result(kinhash):
    box = ",".join(map(str, BOX))
    run = kinhash("search", "photos/astronaut.jpg", "--box", box, "-k", 1, "--sheet", "sheet.png")
    assert run.out.endswith("astronaut.jpg  box 0.20,0.10,0.70,0.50\n")
    is_outline = (np.asarray(Image.open("sheet.png")) == (255, 212, 0)).all(axis=2)
    for left in (12, 228):
        rows, columns = np.nonzero(is_outline[12:204, left : left + 192])
        edges = np.divide([columns.min(), rows.min(), columns.max(), rows.max()], 191)
        assert edges == pytest.approx(BOX, abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["face.png", "--box", "10,10,90,90"], "fractions of the picture"),
        (["face.png", "--box", "left"], "fractions of the picture"),
        (["--part", "--name", "cat"], "needs a picture"),
    ],
)
def test_wrong_usage_is_explained(kinhash, arguments, message):
    run = kinhash("search", "-C", "photos", *arguments)
    assert run.status == 2
    assert message in run.err
