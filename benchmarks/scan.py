"""Exact top-k search against both modes of Faiss's IndexBinaryFlat, on the same threads."""

import argparse
from functools import partial

import faiss
import numpy as np
from harness import machine, median_seconds, print_header, print_row

from kinhash import HammingIndex
from kinhash._threads import usable_cores


def compare(n_codes, n_bits, n_queries, k, rounds):
    rng = np.random.default_rng(n_bits)
    codes = rng.integers(0, 256, (n_codes, n_bits // 8), dtype=np.uint8)
    queries = rng.integers(0, 256, (n_queries, n_bits // 8), dtype=np.uint8)
    ours = HammingIndex(n_bits)
    ours.add(codes)
    contenders = {"kinhash": partial(ours.search, queries, k)}
    for mode, use_heap in (("heap", True), ("counting", False)):
        theirs = faiss.IndexBinaryFlat(n_bits)
        theirs.use_heap = use_heap
        theirs.add(codes)
        contenders[mode] = partial(theirs.search, queries, k)
        np.testing.assert_array_equal(contenders["kinhash"]().distances, contenders[mode]()[0])
    seconds = median_seconds(contenders, rounds)
    ratio = min(seconds["heap"], seconds["counting"]) / seconds["kinhash"]
    print_row(n_bits, n_queries, k, *(f"{1e3 * s:.2f}" for s in seconds.values()), f"{ratio:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--codes", type=int, default=2**20)
    parser.add_argument("--bits", type=int, nargs="+", default=[32, 64, 128, 256])
    parser.add_argument("--queries", type=int, nargs="+", default=[256])
    parser.add_argument("-k", type=int, nargs="+", default=[10])
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    faiss.omp_set_num_threads(usable_cores())
    print(f"{machine()}, Faiss {faiss.__version__}, {options.codes:,} codes\n")
    print_header(
        "Bits", "Queries", "k", "kinhash, ms", "Faiss heap, ms", "Faiss counting, ms", "Speed-up"
    )
    for n_queries in options.queries:
        for k in options.k:
            for n_bits in options.bits:
                compare(options.codes, n_bits, n_queries, k, options.rounds)


if __name__ == "__main__":
    main()
