"""Fit the projection whose signs are the regions' codes, and write it into the package.

No label is used. The pictures are the captions' photographs, a few flowers and motorbikes, and the
half of parts/ on which the settings were chosen. Raise `parts.encoding.REVISION` after running it.
"""

import argparse
from importlib.resources import files
from pathlib import Path

import numpy as np
from scipy.stats import ortho_group

import kinhash
from kinhash.media import read_picture
from kinhash.parts.layout import CODE_BITS, N_REGIONS
from kinhash.parts.regions import divide, shares_of

WHITENING = 1 / 3  # the power of an axis's variance that it is divided by; a half is full whitening


def pictures_to_fit_on(data):
    brands = sorted((data / "parts" / "logos").iterdir())[::2]
    yield from (path for brand in brands for path in sorted(brand.glob("*.jpg")))
    for folder, step in [
        ("parts/objects", 2),
        ("captions", 1),
        ("flowers", 50),
        ("look-alikes", 100),
    ]:
        yield from sorted((data / folder).rglob("*.jpg"))[::step]


def regions_of(network, path):
    tokens = network.tokens(read_picture(path))
    return network.regions(tokens, shares_of(divide(tokens.patches, N_REGIONS), N_REGIONS))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    network = kinhash.descriptor("dinov2").fit([])
    regions = np.vstack([regions_of(network, path) for path in pictures_to_fit_on(data)])

    variances, axes = np.linalg.eigh(np.cov(regions.T))
    whitened = axes[:, -CODE_BITS:] / variances[-CODE_BITS:] ** WHITENING
    turned = whitened @ ortho_group.rvs(CODE_BITS, random_state=0)  # so that all bits weigh alike
    arrays = {"mean": regions.mean(axis=0), "axes": turned}
    target = str(files("kinhash.parts") / "projection.npz")
    np.savez(target, **{name: array.astype(np.float16) for name, array in arrays.items()})


if __name__ == "__main__":
    main()
