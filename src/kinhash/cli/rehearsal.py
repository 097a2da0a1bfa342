"""Compiling a search's loops while a first `index` works, so that the first search need not."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kinhash._util.progress import Progress

_SAMPLE = Path(__file__).with_name("samples") / "astronaut.jpg"
_PROGRAM = "import sys; from kinhash.cli.rehearsal import rehearse; rehearse(sys.argv[1])"


@contextmanager
def compiling_meanwhile(progress: Progress) -> Iterator[None]:
    """Rehearse during the block, unless that has been done, and wait for it afterwards.

    It takes a process, since compiling holds the GIL. If it fails, a search compiles as it goes.
    """
    from kinhash._util.jit import is_noted

    if is_noted(rehearse):
        yield
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        command = [sys.executable, "-P", "-c", _PROGRAM, folder]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                yield
                progress("Compiling for this processor, once", 0, None)
                process.wait()
            finally:
                process.kill()


def rehearse(folder: str) -> None:
    """Run the loops of a search for a crop and for a part, on a picture in an empty folder."""
    import numpy as np
    from PIL import Image

    from kinhash._util.jit import note
    from kinhash.collection import Collection
    from kinhash.parts.layout import CODE_BITS, PART_BYTES
    from kinhash.parts.matching import match_vectors
    from kinhash.parts.scan import RegionIndex

    with Image.open(_SAMPLE) as photo:
        photo.save(Path(folder, "whole.jpg"))
        crop = photo.crop((0, 0, photo.width // 2, photo.height // 2))
    photos = Collection(folder)
    photos.update(features="gist320")
    photos.search(crop)

    # Searching by a part takes a network, which may not have been downloaded.
    rows = np.zeros((100, PART_BYTES), np.uint8)
    part = np.zeros((8, CODE_BITS), np.float32)
    match_vectors(part, rows)
    RegionIndex([rows]).nearest(part, 2000)
    note(rehearse)
