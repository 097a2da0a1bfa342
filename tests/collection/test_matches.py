import pickle
import re
from base64 import b64decode
from dataclasses import replace
from io import BytesIO

import numpy as np
from helpers import path_of
from PIL import Image

from kinhash import Collection
from kinhash.collection import Matches
from kinhash.collection.gallery import MOST_SHOWN


def small(file):
    with Image.open(file) as picture:
        return np.asarray(picture.convert("L").resize((8, 8), Image.Resampling.BOX), float)


def test_a_notebook_shows_each_match_with_its_own_picture(collection):
    found = collection.search(collection.folder / path_of(0), k=8)[2:7]
    encoded = re.findall(r'base64,([^"]+)"', found._repr_html_())
    assert len(encoded) == 5
    for match, text in zip(found, encoded, strict=True):
        assert np.abs(small(BytesIO(b64decode(text))) - small(collection.file_of(match))).max() < 8


def test_names_stay_text_and_a_box_is_drawn_where_it_is(collection):
    (first,) = collection.search(collection.folder / path_of(0), k=1)
    gone = replace(first, path="<script>&.jpg")
    boxed = replace(first, box=(0.1, 0.2, 0.6, 0.9))
    html = Matches([boxed] + [gone] * MOST_SHOWN, collection.folder)._repr_html_()
    assert "<script>" not in html
    assert html.count("&lt;script&gt;&amp;.jpg") == html.count("cannot be read") == MOST_SHOWN - 1
    assert "inset:20.0% 40.0% 10.0% 10.0%" in html
    assert "and 1 more" in html


def test_matches_are_a_list_and_a_table(tmp_path):
    shop = Collection(tmp_path)
    shop.update_vectors([(["a", "b", "c"], np.array([[1.0, 0], [0, 1], [1, 1]]))], bits=8)
    found = shop.search("a")
    assert found == list(found) == pickle.loads(pickle.dumps(found))
    assert found._repr_html_() is None
    table = found.to_pandas()
    assert table["path"].tolist() == ["a", "c", "b"]
    assert np.allclose(table["score"], [1, 0.5**0.5, 0])
    assert found[:0].to_pandas().columns.equals(table.columns)
