import numpy as np
import pytest

from kinhash.media.pieces import pieces_of


def numbered(height, width):
    """Each pixel's red and green spell its column."""
    columns = np.arange(width)
    row = np.stack([columns // 256, columns % 256, 0 * columns], axis=1)
    return np.tile(row, (height, 1, 1)).astype(np.uint8)


@pytest.mark.parametrize("width", [200, 217, 400, 1001, 1600])
def test_squares_overlap_from_one_end_to_the_other(width):
    picture = numbered(100, width)
    pieces = pieces_of(picture)
    starts = [256 * int(piece[0, 0, 0]) + int(piece[0, 0, 1]) for piece in pieces]
    assert {piece.shape for piece in pieces} == {(100, 100, 3)}
    assert (starts[0], starts[-1]) == (0, width - 100)
    assert np.diff(starts).max() <= 75

    upright = pieces_of(picture.swapaxes(0, 1))
    assert np.array_equal(np.swapaxes(upright, 1, 2), pieces)


@pytest.mark.parametrize("shape", [(100, 100), (1080, 1920), (100, 199), (4, 600)])
def test_ordinary_pictures_and_thin_lines_have_none(shape):
    assert pieces_of(numbered(*shape)) == []
