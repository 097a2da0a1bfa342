"""Pictures made from a photograph, whose source a search should find."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

WORDS = [
    "Tap",
    "to",
    "reply",
    "12:41",
    "Share",
    "Like",
    "Follow",
    "View",
    "all",
    "comments",
    "Yesterday",
    "Photos",
    "Albums",
]


def as_jpeg(image, quality=85):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file).convert("RGB")


def crop(photo, rng, least=0.08, most=0.2):
    """Some share of the area, from anywhere, at up to 4:3 or 3:4 times the photograph's shape."""
    area = rng.uniform(least, most)
    stretch = (4 / 3) ** rng.uniform(-1, 1)
    width = min((area * stretch) ** 0.5, 1)
    height = min(area / width, 1)
    left = rng.uniform(0, 1 - width)
    top = rng.uniform(0, 1 - height)
    box = np.multiply([left, top, left + width, top + height], photo.size * 2)
    return photo.crop(tuple(box.round()))


def screenshot(photo, rng):
    """On a phone, at any height, or in a window on a desktop; among text and bars."""
    is_phone = rng.random() < 0.5
    size = (720, 1560) if is_phone else (1440, 900)
    paper, ink = ("white", "black") if rng.random() < 0.5 else ("#16181c", "#dddddd")
    screen = Image.new("RGB", size, paper)
    pen = ImageDraw.Draw(screen)
    pen.rectangle((0, 0, size[0], 70), fill=tuple(rng.integers(256, size=3).tolist()))
    for top in range(90, size[1], 60):
        line = " ".join(rng.choice(WORDS, rng.integers(2, 10)))
        pen.text((24, top), line, ink, ImageFont.load_default(26))
    room = (720, 1000) if is_phone else np.multiply((900, 720), rng.uniform(0.65, 1)).astype(int)
    shown = ImageOps.contain(photo, tuple(room))
    left = rng.integers(size[0] - shown.width + 1)
    top = rng.integers(70, size[1] - shown.height + 1)
    screen.paste(shown, (left, top))
    return screen


def framed(photo, rng):
    width = round(rng.uniform(0.05, 0.4) * min(photo.size))
    return ImageOps.expand(photo, width, tuple(rng.integers(256, size=3).tolist()))


def turned(photo, rng):
    """Mirrored, or turned by quarters, or both."""
    return photo.transpose(Image.Transpose(rng.integers(7)))


def skewed(photo, rng):
    degrees = rng.uniform(1, 6) * rng.choice([-1, 1])
    keeps_corners = rng.random() < 0.5
    return photo.rotate(degrees, Image.Resampling.BICUBIC, keeps_corners, fillcolor="white")


KINDS = {
    "Crops of 8% to 20%": crop,
    "Screenshots": screenshot,
    "Framed": framed,
    "Mirrored or turned": turned,
    "Skewed by 1° to 6°": skewed,
}


def collage(photos):
    """Side by side at one height, with no gap."""
    height = min(photo.height for photo in photos)
    scaled = [ImageOps.contain(photo, (10 * height, height)) for photo in photos]
    return Image.fromarray(
        np.hstack([np.asarray(one.resize((one.width, height))) for one in scaled])
    )
