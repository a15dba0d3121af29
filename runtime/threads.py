"""One pool of threads for the tiles of heavy blocks. Kernels release the interpreter's lock."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

VARIABLE = "CORRFLOW_THREADS"
_LEAST_NANOSECONDS = 150_000  # a thread takes about half this long to wake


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
    edges, pool = [tiles * part // parts for part in range(parts + 1)], _pool(threads, os.getpid())
    others = [pool.submit(work, *edges[part : part + 2]) for part in range(1, parts)]
    try:
        work(0, edges[1])
    finally:
        wait(others)
    for other in others:
        other.result()
