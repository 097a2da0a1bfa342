"""An exact index of binary codes."""

from numbers import Integral
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinhash._threads import parallel_map, usable_cores
from kinhash.index.scan import LANES, QUERIES_TOGETHER, nearest

MAX_BITS = 4096
_BYTES_WORTH_A_THREAD = 4 << 20  # a shorter scan is over before a sleeping thread wakes
_QUERIES_A_TASK = 256  # bounds a task's memory, and the wait after Ctrl-C


class Neighbours(NamedTuple):
    """A row for each query, ordered by distance and then by order of insertion."""

    ids: NDArray[np.int64]
    distances: NDArray[np.int32]


class HammingIndex:
    """Exact nearest neighbours of binary codes, by Hamming distance.

    Codes are uint8 rows of ceil(n_bits / 8) bytes in `np.packbits` order, as hashers make them.
    The unused bits of the last byte are ignored. `n_threads` defaults to every usable core.
    """

    def __init__(self, n_bits: int, *, n_threads: int | None = None) -> None:
        self.n_bits = _whole_number(n_bits, "n_bits", MAX_BITS)
        self.n_threads = None if n_threads is None else _whole_number(n_threads, "n_threads")
        self._n_bytes = -(-self.n_bits // 8)
        self._blocks = _aligned_blocks(0, self._n_bytes)
        self._ids = np.empty(0, np.int64)
        self._size = 0
        self._next_id = 0
        self._lock = Lock()

    def __len__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return f"<HammingIndex of {self._size:,} codes of {self.n_bits} bits>"

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=Lock())
        blocks, self._blocks = self._blocks, _aligned_blocks(len(self._blocks), self._n_bytes)
        self._blocks[:] = blocks

    def add(self, codes: ArrayLike, ids: ArrayLike | None = None) -> None:
        """Append codes, with distinct int64 ids that by default count on from the largest."""
        new_codes = self._checked_codes(codes, "codes")
        with self._lock:
            new_ids = self._checked_ids(ids, len(new_codes))
            start, stop = self._size, self._size + len(new_codes)
            self._reserve(stop)
            _write_transposed(self._blocks, start, new_codes)
            self._ids[start:stop] = new_ids
            self._next_id = max(self._next_id, int(new_ids.max(initial=-1)) + 1)
            self._size = stop

    def search(self, queries: ArrayLike, k: int = 10) -> Neighbours:
        """Find the `min(k, len(index))` nearest codes to each row of `queries`."""
        checked = self._checked_codes(queries, "queries")
        # `add` sets the size last, so the arrays that are read after it hold at least that much.
        size, blocks, ids = self._size, self._blocks, self._ids
        k = min(_whole_number(k, "k"), size)
        if k == 0 or len(checked) == 0:
            shape = (len(checked), k)
            return Neighbours(np.empty(shape, np.int64), np.empty(shape, np.int32))
        n_shares = len(checked) * size * self._n_bytes // _BYTES_WORTH_A_THREAD
        n_threads = min(n_shares, self.n_threads or usable_cores()) if n_shares > 1 else 1
        if n_threads == 1 and len(checked) <= _QUERIES_A_TASK:
            rows, distances = nearest(blocks, size, checked, k)
        elif len(checked) >= QUERIES_TOGETHER * n_threads:
            rows, distances = _share_queries(blocks, size, checked, k, n_threads)
        else:
            rows, distances = _share_codes(blocks, size, checked, k, n_threads)
        return Neighbours(ids[rows], distances)

    def _checked_codes(self, codes: ArrayLike, name: str) -> NDArray[np.uint8]:
        array = np.asarray(codes)
        if array.dtype != np.uint8:
            raise TypeError(f"{name} must be uint8, as np.packbits gives, not {array.dtype}.")
        if array.ndim != 2 or array.shape[1] != self._n_bytes:
            raise ValueError(
                f"{name} must have shape (n, {self._n_bytes}) for {self.n_bits} bits, "
                f"not {array.shape}."
            )
        if spare_bits := -self.n_bits % 8:
            array = array.copy()
            array[:, -1] &= 0xFF << spare_bits & 0xFF
        return np.ascontiguousarray(array)

    def _checked_ids(self, ids: ArrayLike | None, count: int) -> NDArray[np.int64]:
        largest = np.iinfo(np.int64).max
        if ids is None:
            if self._next_id + count - 1 > largest:
                raise ValueError("No int64 is left above the largest id; pass ids.")
            return np.arange(self._next_id, self._next_id + count, dtype=np.int64)
        array = np.asarray(ids)
        if array.shape != (count,):
            raise ValueError(f"ids must have shape ({count},), one a code, not {array.shape}.")
        if count and (array.dtype.kind not in "iu" or array.max() > largest):
            raise TypeError(f"ids must be integers that fit int64, not {array.dtype}.")
        checked = array.astype(np.int64)
        ordered = np.sort(checked)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        if count and not len(repeated) and ordered[0] < self._next_id:
            repeated = checked[np.isin(checked, self._ids[: self._size])]
        if len(repeated):
            raise ValueError(f"ids must be distinct, but {repeated[0]} is repeated.")
        return checked

    def _reserve(self, n_codes: int) -> None:
        """Grow by at least a sixteenth: constant amortised time, and little spare memory."""
        if n_codes <= len(self._ids):
            return
        n_blocks = -(-max(n_codes, len(self._ids) * 17 // 16) // LANES)
        blocks, ids = _aligned_blocks(n_blocks, self._n_bytes), np.empty(n_blocks * LANES, np.int64)
        blocks[: len(self._blocks)], ids[: len(self._ids)] = self._blocks, self._ids
        self._blocks, self._ids = blocks, ids


def _whole_number(value: int, name: str, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, int | Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if value < 1 or (most and value > most):
        allowed = f"from 1 to {most:,}" if most else "at least 1"
        raise ValueError(f"{name} must be {allowed}, not {value}.")
    return int(value)


def _aligned_blocks(n_blocks: int, n_bytes: int) -> NDArray[np.uint8]:
    """Allocate on a cache line's edge, so that no vector load straddles two."""
    size = n_blocks * n_bytes * LANES
    memory = np.zeros(size + LANES, np.uint8)
    start = -memory.ctypes.data % LANES
    return memory[start : start + size].reshape(n_blocks, n_bytes, LANES)


def _write_transposed(blocks: NDArray[np.uint8], start: int, codes: NDArray[np.uint8]) -> None:
    """Store codes from row `start` on: the rest of a begun block, whole blocks, then a tail."""
    by_code = blocks.transpose(0, 2, 1)
    while len(codes):
        block, lane = divmod(start, LANES)
        n_whole = 0 if lane else len(codes) // LANES
        count = n_whole * LANES or min(len(codes), LANES - lane)
        if n_whole:
            by_code[block : block + n_whole] = codes[:count].reshape(n_whole, LANES, -1)
        else:
            by_code[block, lane : lane + count] = codes[:count]
        start, codes = start + count, codes[count:]


def _share_queries(
    blocks: NDArray[np.uint8], size: int, queries: NDArray[np.uint8], k: int, n_threads: int
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    n_tasks = n_threads * -(-len(queries) // (n_threads * _QUERIES_A_TASK))
    step = QUERIES_TOGETHER * -(-len(queries) // (n_tasks * QUERIES_TOGETHER))
    shares = (queries[start : start + step] for start in range(0, len(queries), step))
    found = list(parallel_map(lambda share: nearest(blocks, size, share, k), shares, n_threads))
    return np.vstack([rows for rows, _ in found]), np.vstack([apart for _, apart in found])


def _share_codes(
    blocks: NDArray[np.uint8], size: int, queries: NDArray[np.uint8], k: int, n_threads: int
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    step = LANES * -(-size // (n_threads * LANES))

    def scan(start: int) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        count = min(step, size - start)
        rows, distances = nearest(blocks[start // LANES :], count, queries, min(k, count))
        return rows + start, distances

    found = list(parallel_map(scan, range(0, size, step), n_threads))
    rows, distances = (np.hstack(part) for part in zip(*found, strict=True))
    best = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(rows, best, axis=1), np.take_along_axis(distances, best, axis=1)
