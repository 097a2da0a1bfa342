"""The arrays of a large index's file.

The compiled search checks no bounds, so all but the two bulky arrays are under a checksum. Damage
to those two, the packed numbers and the codes, can only misplace some rows.
"""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinhash.index import bit_planes
from kinhash.index.arrays import LANES
from kinhash.index.bit_planes import PLANE_WORDS
from kinhash.index.saving import SavedIndex
from kinhash.index.vectors import packing
from kinhash.index.vectors.calibration import DEPTHS, N_RUNGS, RUNG, Calibration
from kinhash.index.vectors.layout import Layout
from kinhash.index.vectors.metrics import MAX_FEATURES, Metric
from kinhash.index.vectors.packing import Packed
from kinhash.index.vectors.partitioned import Arrangement, PartitionedState, Partitions
from kinhash.index.vectors.state import VectorState


def contents(state: VectorState, room: int) -> tuple[dict[str, int], list[NDArray[Any]]]:
    """The numbers for the header, and the arrays."""
    assert isinstance(state, PartitionedState)
    arrangement = state.arrangement
    layout = arrangement.layout
    checked = [
        state.packed.facts[:room].copy(),  # another thread may be filling its spare rows
        state.partitions.centres,
        state.partitions.signs,
        layout.first_blocks,
        layout.sizes,
        layout.rows,
        layout.lengths,
        arrangement.recent_rows,
        arrangement.first_recent,
        arrangement.radii,
        state.calibration.ladders,
        np.array([state.stray_length]),
    ]
    counts = {
        "n_centres": len(state.partitions.centres),
        "n_stages": len(state.partitions.signs),
        "n_bits": state.partitions.signs.shape[1],
        "n_bits_a_value": packing.BITS,
        "n_blocks": len(layout.blocks),
        "n_fitted": state.n_fitted,
        "n_laid_out": arrangement.n_laid_out,
        "n_calibrated": state.calibration.n_rows,
        "checksum": _checksum(checked),
    }
    return counts, [state.packed.numbers[:room], layout.blocks, *checked]


def mapped(file: SavedIndex, n_features: int, metric: Metric) -> PartitionedState:
    """The state in a file, but for its roster."""
    n_centres = file.number("n_centres", least=1)
    n_bits = file.number("n_bits", most=MAX_FEATURES)
    file.number("n_bits_a_value", least=packing.BITS, most=packing.BITS)
    n_blocks = file.number("n_blocks")
    n_laid_out = file.number("n_laid_out", most=file.n_rows)
    width = packing.width_for(n_features)
    block_shape = bit_planes.empty_blocks(0, n_bits // 8).shape[1:]
    checked = []

    def next_checked(dtype: Any, *shape: int) -> NDArray[Any]:
        checked.append(file.next_array(dtype, *shape))
        return checked[-1]

    numbers = file.next_array(np.uint8, file.room, packing.bytes_for(width))
    blocks = file.next_array(np.uint64, n_blocks, *block_shape)
    packed = Packed(numbers, next_checked(packing.FACTS, file.room))
    partitions = Partitions(
        centres=next_checked(np.float32, n_centres, width),
        signs=next_checked(np.float32, file.number("n_stages"), n_bits),
        is_dot=metric == "dot",
    )
    layout = Layout(
        blocks,
        first_blocks=next_checked(np.int64, n_centres + 1),
        sizes=next_checked(np.int64, n_centres),
        rows=next_checked(np.uint32, n_blocks * LANES),
        lengths=next_checked(np.float32, n_blocks, 2, PLANE_WORDS),
    )
    arrangement = Arrangement(
        layout,
        n_laid_out,
        recent_rows=next_checked(np.int64, file.n_rows - n_laid_out),
        first_recent=next_checked(np.int64, n_centres + 2),
        radii=next_checked(np.float32, n_centres),
    )
    ladders = next_checked(RUNG, len(DEPTHS), N_RUNGS)
    (stray_length,) = next_checked(np.float64, 1)
    if _checksum(checked) != file.number("checksum"):
        raise file.damaged()
    return PartitionedState(
        n_features=n_features,
        metric=metric,
        partitions=partitions,
        packed=packed,
        n_fitted=file.number("n_fitted"),
        stray_length=float(stray_length),
        arrangement=arrangement,
        calibration=Calibration(file.number("n_calibrated"), ladders),
    )


def _checksum(arrays: list[NDArray[Any]]) -> int:
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum
