"""Trials on all cores or on a Dask cluster, with their outcomes in order."""

import collections
import contextlib
import functools
import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from typing import Any

from ..engine import threads
from ..errors import InputError
from .trials import Outcome, Surroundings, Trial, run_trials

_BATCH_SECONDS = 0.15  # hides the cost of sending a batch, and keeps the progress bar moving
_BATCHES_EACH = 3  # under way for each worker, so that none waits for its next
_MOST_GROWTH = 4  # of a batch, as the trials so far may have been the quick ones
# Sums in BLAS depend on its threads, and results must not depend on the workers.
_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "BLIS_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
    ),
    "1",
)
_CRASHED = Outcome("crashed", "Its worker process died, twice: it may be out of memory.", {}, [])
Batch = Future[tuple[list[Outcome], float]]


class LocalPool:
    """Worker processes, which loky starts afresh without running the user's script again."""

    crashes: tuple[type[Exception], ...] = (BrokenExecutor,)

    def __init__(self, workers: int | None, runs: int):
        import loky

        cores = min(threads.thread_count(), loky.cpu_count())  # loky knows a container's quota
        self.size: int = min(workers or cores, runs)
        self.lifeline = multiprocessing.Pipe(duplex=False)
        self.start: Callable[[], Any] = lambda: loky.ProcessPoolExecutor(
            self.size,
            timeout=10,
            env=_ONE_THREAD | {threads.VARIABLE: str(max(cores // self.size, 1))},
            initializer=_serve,
            initargs=self.lifeline[:1],
        )
        self.executor = self.start()

    def submit(self, *arguments: Any) -> Batch:
        try:
            future: Batch = self.executor.submit(run_trials, *arguments)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        return future

    def recover(self) -> None:
        self.close()
        self.executor = self.start()

    def close(self) -> None:
        self.executor.shutdown(kill_workers=True)


def _serve(lifeline: Any) -> None:
    """The parent decides what stops. If it is killed, its end of the pipe closes."""

    def follow_parent() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def _run_on_cluster(*arguments: Any) -> tuple[list[Outcome], float]:
    os.environ.setdefault(threads.VARIABLE, "1")  # Dask gives each core a task, and holds BLAS to 1
    return run_trials(*arguments)


class DaskPool:
    """The workers of a Dask cluster, behind the same methods as a `LocalPool`."""

    def __init__(self, address: str):
        try:
            import distributed
        except ImportError:
            raise InputError(
                '--scheduler needs Dask. In corrflow\'s folder, run: pip install ".[dask]"'
            ) from None
        try:
            self.client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self.size: int = max(sum(self.client.nthreads().values()), 2)
        self.crashes: tuple[type[Exception], ...] = (distributed.KilledWorker,)

    def submit(self, *arguments: Any) -> Batch:
        # As one opaque call, or Dask would look for tasks inside the arguments.
        future: Batch = self.client.submit(
            functools.partial(_run_on_cluster, *arguments), pure=False
        )
        return future

    def recover(self) -> None:
        """The cluster replaces its own workers."""

    def close(self) -> None:
        self.client.close()


Pool = LocalPool | DaskPool


def open_pool(
    runs: int, workers: int | None, scheduler: str | None = None
) -> "contextlib.closing[Pool]":
    """Workers for so many runs: local processes, or those of a Dask scheduler."""
    return contextlib.closing(DaskPool(scheduler) if scheduler else LocalPool(workers, runs))


def outcomes(pool: Pool, surroundings: Surroundings, trials: Iterable[Trial]) -> Iterator[Outcome]:
    """Only a few batches are under way at a time, so memory does not grow with the trials."""
    remaining, batch_size = iter(trials), 1
    pending: collections.deque[tuple[list[Trial], Batch]] = collections.deque()
    while True:
        while len(pending) < _BATCHES_EACH * pool.size and (
            batch := [*itertools.islice(remaining, batch_size)]
        ):
            pending.append((batch, pool.submit(surroundings, batch)))
        if not pending:
            return
        batch, future = pending.popleft()
        try:
            done, seconds = future.result()
        except pool.crashes:
            # Any trial under way may be to blame, so these go again one at a time.
            pool.recover()
            yield from (_alone(pool, surroundings, trial) for trial in batch)
            if isinstance(pool, LocalPool):
                pending = collections.deque((b, pool.submit(surroundings, b)) for b, _ in pending)
            continue
        batch_size = min(
            int(_BATCH_SECONDS * len(done) / max(seconds, 1e-6)) + 1, _MOST_GROWTH * len(done)
        )
        yield from done


def _alone(pool: Pool, surroundings: Surroundings, trial: Trial) -> Outcome:
    try:
        return pool.submit(surroundings, [trial]).result()[0][0]
    except pool.crashes:
        pool.recover()
        return _CRASHED
