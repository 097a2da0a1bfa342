"""What is kept of each picture for finding its parts.

A row is a stored format: a code of 256 bits for each of 27 regions, in `np.packbits` order; the
rows and the columns of the grid of patches; and for each patch, row by row, its region's number.
"""

import numpy as np
from numpy.typing import NDArray

N_REGIONS = 27
CODE_BITS = 256
CODE_BYTES = CODE_BITS // 8
GRID_AT = N_REGIONS * CODE_BYTES
MEMBERS_AT = GRID_AT + 2
PART_BYTES = 1000  # room for 134 patches

Rows = NDArray[np.uint8]  # (n, PART_BYTES)
Vectors = NDArray[np.float32]  # (..., CODE_BITS), each of length 1


def row_of(vectors: Vectors, members: NDArray[np.intp]) -> NDArray[np.uint8]:
    """Pack a picture's regions, (N_REGIONS, CODE_BITS), and each patch's, (rows, columns)."""
    row = np.zeros(PART_BYTES, np.uint8)
    row[:GRID_AT] = np.packbits(vectors > 0)
    row[GRID_AT:MEMBERS_AT] = members.shape
    row[MEMBERS_AT : MEMBERS_AT + members.size] = members.ravel()
    return row


def codes_in(rows: Rows) -> NDArray[np.uint8]:
    """The regions' codes: (n, N_REGIONS, CODE_BYTES)."""
    return rows[:, :GRID_AT].reshape(len(rows), N_REGIONS, CODE_BYTES)


def as_vectors(codes: NDArray[np.uint8]) -> Vectors:
    """Turn codes, (..., CODE_BYTES), into unit vectors."""
    bits = np.unpackbits(codes, axis=-1).astype(np.float32)
    return np.asarray((2 * bits - 1) / CODE_BITS**0.5, np.float32)


def members_in(row: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The region of each patch of one picture: (rows, columns)."""
    n_rows, n_columns = row[GRID_AT:MEMBERS_AT].tolist()
    return row[MEMBERS_AT : MEMBERS_AT + n_rows * n_columns].reshape(n_rows, n_columns)
