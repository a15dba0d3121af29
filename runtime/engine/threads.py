"""One pool of threads for the tiles of heavy blocks. Kernels release the interpreter's lock."""

import collections
import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

Result = TypeVar("Result")
VARIABLE = "CORRFLOW_THREADS"
_LEAST_NANOSECONDS = 150_000  # a thread takes about half this long to wake
# Long work goes in more ranges than threads, so that a slow range or core holds up nobody.
_LONG_NANOSECONDS, _MOST_RANGES_EACH = 1_500_000, 4


def thread_count() -> int:
    """CORRFLOW_THREADS, or else the cores that this process may use."""
    if (given := os.environ.get(VARIABLE, "")).isdecimal() and int(given):
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.lru_cache(1)
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """The threads besides the caller's, by process: a forked one has none of its parent's."""
    return ThreadPoolExecutor(threads - 1, "corrflow")


def in_parallel(work: Callable[[int, int], Result], tiles: int, nanoseconds: float) -> list[Result]:
    """Call `work(first, stop)` on ranges that cover the tiles, and return its results in order.

    `nanoseconds` is roughly what one tile takes. The ranges depend on that and on the number of
    threads, so a tile's result must not depend on its range. The first range is the caller's.
    """
    total = tiles * nanoseconds
    worthwhile = min(tiles, int(total / _LEAST_NANOSECONDS))
    if worthwhile < 2 or (threads := min(worthwhile, thread_count())) < 2:
        return [work(0, tiles)]
    ranges_each = min(max(int(total / threads / _LONG_NANOSECONDS), 1), _MOST_RANGES_EACH)
    count = min(threads * ranges_each, tiles)
    waiting = collections.deque(range(1, count))
    results: dict[int, Result] = {}

    def serve(index: int | None) -> None:
        try:
            while index is not None:
                results[index] = work(tiles * index // count, tiles * (index + 1) // count)
                index = _take(waiting)
        finally:
            waiting.clear()

    pool = _pool(thread_count(), os.getpid())
    others = [pool.submit(lambda: serve(_take(waiting))) for _ in range(threads - 1)]
    try:
        serve(0)
    finally:
        # Waiting for one that has not started would hang where `work` itself calls this.
        started = [other for other in others if not other.cancel()]
        wait(started)
    for other in started:
        other.result()
    return [results[index] for index in range(count)]


def _take(waiting: collections.deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
