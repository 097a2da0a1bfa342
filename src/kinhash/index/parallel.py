"""Sharing a scan among threads, in a way that Ctrl-C can stop.

Work is counted in bytes of codes, once for each query. A `thread_limit` of None means all cores.
"""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from kinhash._util.threads import interruptible_result, pool, usable_cores
from kinhash.index import scan
from kinhash.index.arrays import LANES, Codes, divide_up
from kinhash.index.control import STOPPED, Control, new_control
from kinhash.index.keys import Keys
from kinhash.index.state import State

T = TypeVar("T")
R = TypeVar("R")

_WORTH_A_THREAD = 6 << 20  # a shorter scan is over before a sleeping thread wakes
_BRIEF = 1 << 30  # nobody would press Ctrl-C
_WORK_A_RUN = 1 << 28
_WORK_A_RESULT = 1000
_QUERIES_A_TASK = 256
_KEYS_A_TASK = 1 << 22
_FEWEST_QUERIES_A_THREAD = 8  # with fewer, reading all the codes for them would be the cost
_NEVER_STOPPED = new_control()


class Task(NamedTuple):
    """Some queries, and the rows to scan for them."""

    queries: slice
    start: int
    stop: int


def thread_count(work: int, thread_limit: int | None) -> int:
    """How many threads that much work is worth."""
    if work < 2 * _WORTH_A_THREAD:
        return 1
    n_cores = usable_cores()
    return min(work // _WORTH_A_THREAD, n_cores, thread_limit or n_cores)


def split(
    start: int, stop: int, n_queries: int, n_threads: int, most_queries: int = _QUERIES_A_TASK
) -> list[Task]:
    """Split a batch by query, and a few queries by ranges of the rows from `start` to `stop`."""
    is_batch = n_queries >= _FEWEST_QUERIES_A_THREAD * n_threads
    groups_a_round = n_threads if is_batch else 1
    n_ranges = 1 if is_batch else n_threads
    n_rounds = divide_up(n_queries, groups_a_round * most_queries)
    group_size = divide_up(n_queries, groups_a_round * n_rounds)
    range_size = LANES * divide_up(stop - start, n_ranges * LANES)
    return [
        Task(slice(first, first + group_size), row, min(row + range_size, stop))
        for first in range(0, n_queries, group_size)
        for row in range(start, stop, range_size)
    ]


def by_queries(tasks: list[Task], results: list[R]) -> list[list[R]]:
    """Group the results of `split`'s tasks: for each group of queries, those of all its ranges."""
    n_ranges = len([task for task in tasks if task.queries == tasks[0].queries])
    return [results[first : first + n_ranges] for first in range(0, len(results), n_ranges)]


def run(
    function: Callable[[T, Control], R], tasks: Sequence[T], n_threads: int, work: int
) -> list[R]:
    """Return `function(task, control)` for each task, in order.

    The caller is one of the threads, unless it is the main one and the work is long. Then it only
    waits, so that it hears Ctrl-C and can stop the others.
    """
    control = new_control()
    takes_part = work < _BRIEF or threading.current_thread() is not threading.main_thread()
    if takes_part and n_threads == 1:
        return [function(task, control) for task in tasks]

    # Each thread takes the next task until none is left. With a future for each task, Ctrl-C could
    # well come while the pool's own lock is being taken, and leave it locked.
    results: dict[int, R] = {}
    calls = [partial(function, task, control) for task in tasks]
    numbers = iter(range(len(tasks)))

    def take_tasks() -> None:
        for number in numbers:
            if control[STOPPED]:
                return
            results[number] = calls[number]()

    n_helpers = n_threads - 1 if takes_part else n_threads
    try:
        helpers = [pool(n_helpers, "scan").submit(take_tasks) for _ in range(n_helpers)]
        if takes_part:
            take_tasks()
        for helper in helpers:
            if not takes_part:
                interruptible_result(helper)
            elif not helper.cancel():  # under many callers, the pool may not have got to it
                helper.result()
    finally:
        control[STOPPED] = 1
        calls.clear()  # a cancelled helper stays in the queue, and must keep no file mapped
    return [results[number] for number in range(len(tasks))]


def in_runs(
    function: Callable[[slice, Control], R],
    count: int,
    work_each: int,
    thread_limit: int | None,
    longest: int | None = None,
) -> list[R]:
    """Return `function(run, control)` for runs that cover `count` things, in order.

    No run is longer than `longest`. By default each is brief, so it need not read `control`.
    """
    work = count * work_each
    longest = longest or divide_up(_WORK_A_RUN, work_each)
    if count <= longest and work < 2 * _WORTH_A_THREAD:
        return [function(slice(0, count), _NEVER_STOPPED)]
    n_threads = min(thread_count(work, thread_limit), count)
    size = divide_up(count, n_threads * divide_up(count, n_threads * longest))
    runs = [slice(first, min(first + size, count)) for first in range(0, count, size)]
    return run(function, runs, n_threads, work)


def nearest(state: State, queries: Codes, k: int, thread_limit: int | None) -> Keys:
    """The sorted keys (n_queries, k) of each query's nearest, for 1 <= k <= the live rows."""
    work = len(queries) * state.n_rows * queries.shape[1]
    found = np.empty((len(queries), k), np.int64)
    if work < 2 * _WORTH_A_THREAD and len(queries) <= _QUERIES_A_TASK:
        scan.nearest(state.blocks, state.alive, 0, state.n_rows, queries, found, _NEVER_STOPPED)
        return found

    n_threads = thread_count(work, thread_limit)
    most_queries = min(_KEYS_A_TASK // k + 1, _QUERIES_A_TASK)
    tasks = split(0, state.n_rows, len(queries), n_threads, most_queries)
    tasks_scan_all_rows = tasks[0].stop == state.n_rows

    def search(task: Task, control: Control) -> Keys:
        some, start, stop = task
        keys = found[some] if tasks_scan_all_rows else np.empty_like(found[some])
        scan.nearest(state.blocks, state.alive, start, stop, queries[some], keys, control)
        return keys

    results = run(search, tasks, n_threads, work + _WORK_A_RESULT * found.size)
    if tasks_scan_all_rows:
        return found
    return np.vstack([np.sort(np.hstack(group))[:, :k] for group in by_queries(tasks, results)])
