"""What the benchmarks share: timing, and a line that names the machine."""

import platform
import statistics
import subprocess
import sys
import time

from llvmlite import binding

from kinhash._util.threads import usable_cores


def has_vector_popcount():
    features = binding.get_host_cpu_features()
    return features.get("avx512bitalg", False) or features.get("neon", False)


def machine():
    popcount = "with" if has_vector_popcount() else "without"
    return (
        f"{binding.get_host_cpu_name()} {popcount} vector popcount, {usable_cores()} cores, "
        f"Python {platform.python_version()}"
    )


def median_seconds(contenders, rounds, pause=0.05):
    """Time each function in turn, round after round, so that all meet the same conditions."""
    seconds = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            time.sleep(pause)  # lets the last contender's threads stop spinning
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles):
    print_row(*titles)
    print("|" + "---|" * len(titles))


# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURING = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def run_measured(*command):
    """Run a process; return its standard output, its seconds and its peak memory in MB."""
    printed = subprocess.check_output(
        [sys.executable, "-c", _MEASURING, *map(str, command)], text=True
    )
    *lines, figures = printed.splitlines()
    return "\n".join(lines), *map(float, figures.split())
