import os
from contextlib import contextmanager

import pytest

import kinhash
from kinhash.errors import ModelUnavailableError

# Set before NumPy loads: beside another test process, BLAS's threads would only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Many tests start Python, and each would compile the whole of kinhash again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@contextmanager
def needing_a_download():
    try:
        yield
    except ModelUnavailableError as error:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(str(error))


@pytest.fixture(scope="session")
def dinov2():
    with needing_a_download():
        return kinhash.descriptor("dinov2").fit([])


@pytest.fixture(scope="session")
def siglip_weights():
    from kinhash.descriptors.neural.siglip import PUBLISHED

    with needing_a_download():
        return PUBLISHED.downloaded()


@pytest.fixture(scope="session")
def weights_folder(dinov2):
    from kinhash.descriptors.neural.dinov2 import PUBLISHED

    return PUBLISHED.downloaded().parent


@pytest.fixture(scope="session")
def colour_model(tmp_path_factory):
    """A folder with a tiny SigLIP that knows the words red, green and blue."""
    from colour_words import write_model

    return write_model(tmp_path_factory.mktemp("colour-model"))


@pytest.fixture(scope="session")
def scenes_folder(dinov2, tmp_path_factory):
    """The pictures of `scenes`, indexed with the default features. Copy it to change it."""
    from scenes import write_scenes

    folder = write_scenes(tmp_path_factory.mktemp("scenes") / "photos")
    kinhash.Collection(folder).update()
    return folder
