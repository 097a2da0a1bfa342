"""Drawing pictures that look alike and are not copies, for the duplicates benchmark."""

from edits import overlay, word
from PIL import Image, ImageDraw, ImageFont


def text_page(rng):
    """Full lines of random words, always in the same places."""
    page = Image.new("RGB", (850, 1100), "white")
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(16)
    for line in range(38):
        words = " ".join(word(rng, rng.integers(2, 9)) for _ in range(20))
        draw.text((80, 90 + 24 * line), words, "black", font)
    draw.rectangle((770, 0, 850, 1100), "white")
    return page


def screenshot(rng):
    """One form, in which from none to all four of the fields are filled in."""
    screen = Image.new("RGB", (1280, 720), (243, 244, 246))
    draw, font = ImageDraw.Draw(screen), ImageFont.load_default(20)
    draw.rectangle((0, 0, 1280, 64), (30, 64, 140))
    draw.rectangle((0, 64, 240, 720), (210, 216, 226))
    draw.text((24, 20), f"Order {rng.integers(10**5, 10**6)}", "white", font)
    n_filled = rng.integers(5)
    for row, label in enumerate(["Name", "Street", "Town", "Note"]):
        draw.text((300, 140 + 110 * row), label, "black", font)
        draw.rectangle((420, 126 + 110 * row, 1100, 178 + 110 * row), "white", "grey")
        if row < n_filled:
            draw.text((436, 140 + 110 * row), word(rng, 12), "black", font)
    return screen


def near_blank(rng):
    """One colour, bare or with the same short word."""
    card = Image.new("RGB", (400, 300), tuple(map(int, rng.integers(40, 256, size=3))))
    if rng.random() < 0.5:
        ImageDraw.Draw(card).text((170, 140), "sample", "black", ImageFont.load_default(18))
    return card


def with_subject(scene, subject, rng):
    """A shot of a burst: the same scene, with the subject somewhere else each time."""
    side = min(scene.size) // 5
    mask = Image.new("L", (side, side))
    ImageDraw.Draw(mask).ellipse((0, 0, side, side), 255)
    shot = scene.copy()
    place = tuple(int(rng.integers(length - side)) for length in scene.size)
    shot.paste(subject.resize((side, side)), place, mask)
    return shot


def with_caption(scene, rng):
    """One picture as a template, with another caption each time."""

    def draw_on(draw, width, height):
        font = ImageFont.load_default(0.08 * width)
        draw.text((width / 2, 0.85 * height), word(rng, 12), "white", font, "mm")

    return overlay(scene, draw_on)
