"""How blocks share their work among threads."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from corrflow.runtime import in_parallel

Job = TypeVar("Job")
Result = TypeVar("Result")


def shared_out(
    work: Callable[[Job], Result], jobs: Sequence[Job], nanoseconds: float
) -> list[Result]:
    """`work(job)` for each, in order. A thread that is free takes the next one."""
    results: dict[int, Result] = {}
    waiting = iter(range(len(jobs)))

    def take(first: int, stop: int) -> None:
        for index in waiting:
            results[index] = work(jobs[index])

    in_parallel(take, len(jobs), nanoseconds)
    return [results[index] for index in range(len(jobs))]
