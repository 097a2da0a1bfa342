"""A few photographs, of which three hold one thing at a known place."""

from helpers import photo

PLAIN = ("astronaut.png", "coffee.png", "rocket.jpg", "ihc.png", "retina.jpg", "camera.png")
# The ground of each, and where the cat lies on it.
HOLDERS = {
    "with/brick.jpg": ("brick.png", (0.05, 0.1, 0.45, 0.5)),
    "with/grass.jpg": ("grass.png", (0.4, 0.4, 0.95, 0.95)),
}
FILM_BOX = (0.5, 0.0, 1.0, 0.5)


def cat():
    return photo("chelsea.png").crop((80, 10, 400, 290))


def cut(image, box):
    return image.crop([round(edge * side) for edge, side in zip(box, image.size * 2, strict=True)])


def with_cat(ground, box):
    scene = photo(ground).resize((400, 320))
    corner = round(400 * box[0]), round(320 * box[1])
    scene.paste(cat().resize(cut(scene, box).size), corner)
    return scene


def write_scenes(folder):
    """The film shows the cat from 2 seconds on."""
    import av

    (folder / "with").mkdir(parents=True)
    for name in PLAIN:
        image = photo(name).copy()
        image.thumbnail((480, 480))
        image.save((folder / name).with_suffix(".jpg"), quality=90)
    for path, (ground, box) in HOLDERS.items():
        with_cat(ground, box).save(folder / path, quality=90)
    with av.open(folder / "film.webm", "w") as video:
        stream = video.add_stream("libvpx", rate=5, width=400, height=320, bit_rate=2 * 10**6)
        for shot in (photo("coins.png").resize((400, 320)), with_cat("moon.png", FILM_BOX)):
            for _ in range(10):
                video.mux(stream.encode(av.VideoFrame.from_image(shot)))
        video.mux(stream.encode())
    return folder
