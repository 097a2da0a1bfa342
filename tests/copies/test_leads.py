import numpy as np
import pytest
from helpers import photo
from PIL import Image, ImageEnhance

from kinhash.copies.fingerprints import fingerprint
from kinhash.copies.placing import boxes_of
from kinhash.copies.sources import find_leads


@pytest.mark.parametrize("name", ["hubble_deep_field.jpg", "rocket.jpg", "chelsea.png"])
@pytest.mark.parametrize("top", range(100, 1000, 130))
def test_a_dim_picture_is_placed_wherever_it_lies_on_a_white_page(name, top):
    picture = ImageEnhance.Brightness(photo(name).resize((720, 480))).enhance(0.5)
    page = Image.new("RGB", (720, 1560), "white")
    page.paste(picture, (0, top))
    stored = fingerprint(np.asarray(picture))[None]
    (lead,) = find_leads(fingerprint(np.asarray(page)), stored, np.arange(0), np.arange(1))
    (box,) = boxes_of(np.linalg.inv(lead.warp)[None])
    assert box == pytest.approx([0, top / 1560, 1, (top + 480) / 1560], abs=0.03)
