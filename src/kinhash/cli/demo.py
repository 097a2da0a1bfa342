"""`kinhash demo`: the whole path, on a dozen photographs that come with the package."""

from pathlib import Path
from typing import Annotated

import typer

from kinhash.cli.output import progress_bar, say
from kinhash.cli.searching import show_matches
from kinhash.cli.serving import has_screen, serve_collection
from kinhash.errors import KinhashError

_SAMPLES = Path(__file__).with_name("samples")  # its credits.txt says whose they are
_RESULTS = 5
_QUERIES = ("chelsea", "astronaut", "rocket")
# Left, top, right and bottom, as shares: several framings of a scene, as a burst of shots gives.
_FRAMINGS = {
    "whole": (0, 0, 1, 1),
    "left": (0, 0.05, 0.85, 0.95),
    "right": (0.15, 0.05, 1, 0.95),
    "close": (0.12, 0.12, 0.88, 0.88),
}
_CREDITS = (
    "Made by `kinhash demo` from scikit-image's sample photographs, which are CC0 or in the\n"
    "public domain. The documentation of skimage.data credits each.\n"
)


def demo(
    out: Annotated[Path, typer.Argument(help="A new folder to work in.")] = Path("kinhash-demo"),
    open_sheet: Annotated[
        bool, typer.Option("--open/--no-open", help="Open the result, where there is a screen.")
    ] = True,
    serve: Annotated[
        bool, typer.Option("--serve", help="Then serve the pictures, as `kinhash serve` does.")
    ] = False,
) -> None:
    """Index sample photographs, search them and draw the result. Downloads nothing."""
    from kinhash._util.outputs import check_outside_stores
    from kinhash.cli.sheet import check_sheet, write_sheet
    from kinhash.collection import Collection

    check_outside_stores(out)
    queries = _lay_out(out)
    sheet = out / "results.png"
    check_sheet(sheet, len(queries), _RESULTS)
    collection = Collection(out / "pictures")
    with progress_bar() as progress:
        collection.update(features="classic", progress=progress)
    say(f"Indexed {collection.info().items} pictures in {out / 'pictures'}.")
    found = [(query, collection.search(query, _RESULTS)) for query in queries]
    for query, matches in found:
        show_matches(matches, heading=str(query))
    write_sheet(sheet, collection, found)
    say(f"The results are drawn in {sheet}. For your own pictures: kinhash index FOLDER")
    if serve:
        serve_collection(collection, None, open_sheet)
    elif open_sheet and has_screen():
        typer.launch(str(sheet.absolute()))


def _lay_out(out: Path) -> list[Path]:
    """Write the pictures, and tilted, dimmed queries that are not among them."""
    from PIL import Image, ImageEnhance

    credits = out / "credits.txt"
    is_ours = credits.is_file() and credits.read_text(errors="replace") == _CREDITS
    if out.exists() and any(out.iterdir()) and not is_ours:
        raise KinhashError(f"{out} already holds other files. Name a new folder: kinhash demo OUT")
    (out / "pictures").mkdir(parents=True, exist_ok=True)

    def save(picture: Image.Image, path: Path) -> None:
        if not path.exists():
            picture.save(path, quality=90)

    if not credits.exists():
        credits.write_text(_CREDITS)
    for path in sorted(_SAMPLES.glob("*.jpg")):
        with Image.open(path) as opened:
            photo = opened.convert("RGB")
        stem = path.stem
        width, height = photo.size
        boxes = {}
        for framing, (left, top, right, bottom) in _FRAMINGS.items():
            boxes[framing] = (left * width, top * height, right * width, bottom * height)
            save(photo.crop(boxes[framing]), out / "pictures" / f"{stem}-{framing}.jpg")
        if stem in _QUERIES:
            tilted = photo.rotate(6, Image.Resampling.BICUBIC).crop(boxes["close"])
            save(ImageEnhance.Brightness(tilted).enhance(0.9), out / f"query-{stem}.jpg")
    return [out / f"query-{stem}.jpg" for stem in _QUERIES]
