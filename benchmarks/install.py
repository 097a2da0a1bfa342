"""Install the project from a wheel and from a git URL, then index and search with each."""

import argparse
import contextlib
import sys
import tempfile
import venv
from pathlib import Path

import photos
from harness import print_header, print_row, run_measured

PROJECT = Path(__file__).resolve().parents[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of class folders of JPEGs")
    source = parser.parse_args().photos.resolve()
    print_header("Installed from", "Queries", "Found first", "Precision@10")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        run_measured(sys.executable, "-m", "build", "--wheel", "--outdir", scratch, PROJECT)
        origins = {"wheel": next(Path(scratch).glob("*.whl")), "git": f"git+{PROJECT.as_uri()}"}
        for name, origin in origins.items():
            home = Path(scratch, name)
            venv.create(home, with_pip=True)
            run_measured(home / "bin/pip", "install", "-qq", origin)
            folder, command = photos.copy_of(source, home / "photos"), [home / "bin/kinhash"]
            run_measured(*command, "index", folder)
            queries = photos.held_out(photos.pictures_in(folder))
            first, neighbours = photos.search_all(command, folder, queries)
            print_row(name, len(queries), first, f"{photos.precision(neighbours):.3f}")


if __name__ == "__main__":
    main()
