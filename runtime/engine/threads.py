"""One pool of threads for the tiles of heavy blocks. Kernels release the interpreter's lock."""

import collections
import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

VARIABLE = "CORRFLOW_THREADS"
_LEAST_NANOSECONDS = 150_000  # a thread takes about half this long to wake
_LONG_NANOSECONDS = 1_500_000


def thread_count() -> int:
    """CORRFLOW_THREADS, or else the cores that this process may use."""
    if (given := os.environ.get(VARIABLE, "")).isdecimal() and int(given):
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.lru_cache(1)
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """By process too, as a forked one has none of its parent's threads."""
    return ThreadPoolExecutor(threads - 1, "corrflow")


def in_parallel(work: Callable[[int, int], None], tiles: int, nanoseconds: float) -> None:
    """Call `work(first, stop)` on ranges that cover the tiles, each taking about `nanoseconds`.

    A tile's result must not depend on its range; the output is then the same for any threads.
    """
    most = min(tiles, int(tiles * nanoseconds / _LEAST_NANOSECONDS))
    if most < 2 or (parts := min(most, threads := thread_count())) < 2:
        work(0, tiles)
        return
    # Long work goes in more parts than threads, so that a slow part or core holds up nobody.
    parts = min(parts * min(max(int(tiles * nanoseconds / parts / _LONG_NANOSECONDS), 1), 4), tiles)
    ranges = collections.deque(itertools.pairwise(tiles * n // parts for n in range(parts + 1)))

    def serve() -> None:
        try:
            while span := _take(ranges):
                work(*span)
        finally:
            ranges.clear()

    pool = _pool(threads, os.getpid())
    others = [pool.submit(serve) for _ in range(min(parts, threads) - 1)]
    try:
        serve()
    finally:
        # Waiting for one that has not started would hang where `work` itself calls this.
        started = [other for other in others if not other.cancel()]
        wait(started)
    for other in started:
        other.result()


def _take(ranges: collections.deque[tuple[int, int]]) -> tuple[int, int] | None:
    try:
        return ranges.popleft()
    except IndexError:
        return None
