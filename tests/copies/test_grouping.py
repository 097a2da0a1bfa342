import io
from collections import Counter
from itertools import product

import numpy as np
import pytest
from helpers import SCENES, photo
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from kinhash.copies import FINGERPRINT_BYTES, find_groups, fingerprint
from kinhash.media import read_picture


def scene(name="chelsea.png"):
    return ImageOps.contain(photo(name), (256, 256))


def groups_of(*images, **options):
    pictures = [read_picture(image) for image in images]
    options = {"preference": range(len(images)), "load": pictures.__getitem__} | options
    fingerprints = np.array([fingerprint(picture) for picture in pictures])
    fingerprints.flags.writeable = False  # as a memory-mapped file is
    return find_groups(fingerprints, **options)


def recompressed(image, quality=40):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


def lettered(image, text="© someone", place=(60, 120), ink="white", size=22):
    image = image.copy()
    ImageDraw.Draw(image).text(place, text, ink, ImageFont.load_default(size))
    return image


def pasted(image, patch, box):
    image = image.copy()
    image.paste(patch, box)
    return image


def veiled(image, draw_on, ink="white", opacity=110):
    mask = Image.new("L", image.size)
    draw_on(ImageDraw.Draw(mask), opacity)
    return Image.composite(Image.new("RGB", image.size, ink), image.convert("RGB"), mask)


def tiles(draw, opacity):
    for place in product(range(5, 256, 85), range(10, 256, 50)):
        draw.text(place, "sample", opacity, font_size=18)


def band(draw, opacity):
    draw.rectangle((0, 70, 256, 96), opacity)


def form(entry):
    page = pasted(Image.new("RGB", (400, 300), "white"), "navy", (0, 0, 400, 40))
    for row, line in enumerate(["Invoice for the month", "Please pay within a week", entry]):
        page = lettered(page, line, (30, 70 + 50 * row), "black", 18)
    return page


LESSER = {
    "cropped": lambda image: ImageOps.crop(image, (20, 4, 6, 12)),
    "tilted": lambda image: image.rotate(4, Image.Resampling.BICUBIC, expand=True),
    "watermarked": lettered,
    "banner": lambda image: pasted(image, "black", (0, 0, image.width, 18)),
    "shadowed": lambda image: lettered(lettered(image, place=(61, 121), ink="black")),
    "tiled": lambda image: veiled(image, tiles),
    "band": lambda image: veiled(image, band, "black", 80),
    "box": lambda image: pasted(image, "blue", (110, 70, 150, 96)),
    "grey": ImageOps.grayscale,
}
EDITS = LESSER | {
    "resized": lambda image: ImageOps.scale(image, 0.45),
    "squashed": lambda image: image.resize((140, 200)),
    "recompressed": recompressed,
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.3),
    "stamped": lambda image: pasted(image, photo("logo.png").resize((28, 28)), (6, 6)),
    "palette": lambda image: image.convert("RGB").quantize(256),
    "red ink": lambda image: lettered(image, ink="red"),
    "turned": lambda image: image.rotate(90, expand=True),
    "combined": lambda image: recompressed(ImageOps.mirror(LESSER["cropped"](image)), 70),
}


@pytest.mark.parametrize("edit", EDITS)
def test_each_copy_joins_its_own_original(edit):
    originals = [scene(name) for name in SCENES]
    found = groups_of(*originals, *map(EDITS[edit], originals))
    assert found == [[row, row + len(SCENES)] for row in range(len(SCENES))]


@pytest.mark.parametrize("edit", LESSER)
def test_the_complete_picture_leads_unless_it_is_much_smaller(edit):
    images = LESSER[edit](scene()), scene()
    assert groups_of(*images, pixels=[100, 60]) == [[1, 0]]
    assert groups_of(*images, pixels=[100, 40]) == [[0, 1]]


def test_preference_orders_members_and_groups():
    cat, cup = scene(), scene("coffee.png")
    found = groups_of(cat, cup, recompressed(cat, 80), cat, cup, preference=[9, 5, 3, 4, 1])
    assert found == [[4, 1], [2, 3, 0]]


def face(mouth, side=48, ink="orange"):
    """A shaded icon. `mouth` is the angles of an arc."""
    shade = Image.radial_gradient("L").point(lambda value: value // 2)
    ball = Image.composite(Image.new("RGB", (256, 256)), Image.new("RGB", (256, 256), ink), shade)
    draw = ImageDraw.Draw(ball)
    draw.arc((78, 140, 178, 200), *mouth, "black", 9)
    draw.ellipse((80, 80, 104, 116), "black")
    draw.ellipse((140, 90, 190, 104), "black")
    ImageDraw.Draw(disc := Image.new("L", (256, 256))).ellipse((16, 16, 240, 240), 255)
    return Image.composite(ball, Image.new("RGB", ball.size, "white"), disc).resize((side, side))


def look_alikes():
    yield "emoji", [face(mouth) for mouth in [(20, 160), (200, 340), (20, 90)]]
    yield "icons' colours", [face((20, 160), ink=ink) for ink in ("orange", "gold", "silver")]
    for side in (48, 256):
        icon = face((20, 160), side)
        yield f"turned icons of {side}", [icon, ImageOps.mirror(icon), icon.rotate(90)]
    tile = Image.linear_gradient("L").point(lambda value: 40 + value // 2).convert("RGB")
    yield "app icons", [lettered(tile, sign, (80, 50), size=130) for sign in "EF"]
    arrow = Image.new("RGB", (300, 200), "white")
    ImageDraw.Draw(arrow).polygon([(40, 30), (260, 100), (40, 170), (90, 100)], "black")
    yield "arrows", [arrow, ImageOps.mirror(arrow)]
    yield "a badge", [icon, pasted(icon, "blue", (190, 190, 230, 230))]
    cat, ball = scene(), photo("coffee.png").resize((36, 36))
    yield "moved subject", [pasted(cat, ball, (x, 10)) for x in (10, 60, 200)]
    yield "new subject", [cat, pasted(cat, ball, (110, 70))]
    yield "moved box", [pasted(cat, "blue", (x, 70, x + 40, 96)) for x in (90, 120)]
    yield "captions", [lettered(cat, text) for text in ("good morning", "never again")]
    yield "forms", [form(entry) for entry in ("", "Total: 1,250", "Total: 1,750")]
    yield "panned", [ImageOps.crop(cat, sides) for sides in [(24, 0, 0, 0), (0, 0, 24, 0)]]
    yield "recoloured", [cat, Image.merge("RGB", cat.split()[::-1])]
    yield "stereo", [scene(f"motorcycle_{side}.png") for side in ("left", "right")]
    cards = [Image.new("RGB", (200, 150), ink) for ink in ("white", "#eee", "#fee", "red")]
    yield "flat", cards
    yield "nearly flat", [lettered(card, "sample", (60, 60), "black") for card in cards]


@pytest.mark.parametrize("images", [pytest.param(images, id=id_) for id_, images in look_alikes()])
def test_look_alikes_stay_apart(images):
    assert groups_of(*images) == []


def test_an_icon_joins_its_resized_and_recompressed_copies():
    smile, frown = face((20, 160)), face((200, 340))
    copies = face((20, 160), 32), recompressed(smile, 75)
    assert groups_of(smile, frown, *copies) == [[0, 2, 3]]


def test_a_page_that_was_scanned_sideways_is_a_copy():
    page, words = (
        Image.new("RGB", (300, 400), "white"),
        "the quick brown fox jumps over a lazy dog ",
    )
    for line in range(16):
        page = lettered(page, words[line:][: 20 + line], (20, 30 + 20 * line), "black", 14)
    assert groups_of(page, page.rotate(90, expand=True)) == [[0, 1]]


def test_a_copy_of_a_document_is_found_among_its_look_alikes():
    forms = [form(f"Total: {amount}") for amount in range(100, 1000, 111)]
    assert groups_of(*forms, recompressed(ImageOps.scale(forms[6], 0.7), 70)) == [[6, 9]]


def test_progress_is_told_within_one_cluster():
    reports = []
    forms = [form(f"Total: {amount}") for amount in (120, 450, 780)]
    groups_of(*forms, progress=lambda *report: reports.append(report))
    assert reports[-3:] == [("Comparing", done, 3) for done in (1, 2, 3)]


def test_copies_of_copies_do_not_chain():
    crops = [ImageOps.crop(scene("astronaut.png"), 16 * step) for step in range(4)]
    assert groups_of(*crops[2:]) == [[0, 1]]
    assert groups_of(*crops) == [[0, 1, 2]]  # the last shows less than half of the first


def test_rows_kept_apart_never_share_a_group():
    assert groups_of(*[scene()] * 4, apart=[(2, 1), (0, 3)]) == [[0, 1], [2, 3]]


def test_a_file_that_is_gone_is_in_no_group():
    pictures = [None, read_picture(scene()), None, read_picture(recompressed(scene()))]
    assert groups_of(*[scene()] * 3, recompressed(scene()), load=pictures.__getitem__) == [[1, 3]]


def test_a_crowd_of_copies_does_not_hide_the_others():
    small = ImageOps.scale(scene(), 0.4)
    crowds = [
        recompressed(image, quality)
        for image in (small, ImageOps.crop(small, (8, 0, 0, 5)))
        for quality in range(95, 70, -1)
    ]
    assert groups_of(*crowds) == [list(range(50))]


def test_only_likely_copies_are_decoded_and_each_once():
    blanks = [np.full((8, 8, 3), 255 * (row % 2), np.uint8) for row in range(2000)]
    pictures = [*blanks, *(read_picture(scene(name)) for name in SCENES)]
    loads, reports = Counter(), []

    def load(row):
        loads[row] += 1
        return pictures[row]

    found = groups_of(*pictures, load=load, progress=lambda *report: reports.append(report))
    assert found == [list(range(0, 2000, 2)), list(range(1, 2000, 2))]
    assert loads == Counter(range(2000))
    assert reports[-1] == ("Comparing", 2000, 2000)


@pytest.mark.parametrize("size", [(1, 1), (2, 2), (300, 1), (3, 200), (9, 9)])
def test_a_tiny_picture_matches_its_exact_copy_and_no_other(size):
    tiny, other = scene().resize(size), scene("coffee.png").resize(size)
    nudged = tiny.point(lambda value: value + 20)
    assert groups_of(tiny, other, tiny, nudged, scene())[0][:2] == [0, 2]


def test_nothing_gives_no_groups_and_wrong_shapes_are_named():
    empty = np.empty((0, FINGERPRINT_BYTES), np.uint8)
    assert find_groups(empty, preference=[], load=[].__getitem__) == []
    with pytest.raises(ValueError, match=r"preference must have shape \(0,\)"):
        find_groups(empty, preference=[1], load=[].__getitem__)
    with pytest.raises(ValueError, match="fingerprints must be uint8"):
        find_groups(empty[:, :5], preference=[], load=[].__getitem__)
