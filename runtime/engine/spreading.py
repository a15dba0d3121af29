"""Running many of a kernel's steps: on all threads, for as long as they leave its state as it is.

They go in tiles, whose items are checked for NaN and infinity while they are in the cache.
"""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import aligned_copy
from ..native.frames import Frame, call_step
from ..native.jit import kernel
from .finite import finite_at, float_bytes
from .threads import in_parallel

LEAST_STEPS = 2**14
_TILE = 1024
_MOST_STATE_BYTES = 2**20


class Checks(NamedTuple):
    """Arrays that must be finite, with the same number of items for each step."""

    before: Sequence[NDArray[Any]]
    after: Sequence[NDArray[Any]]

    def table(self, steps: int) -> NDArray[np.int64]:
        rows = [
            (array.ctypes.data, array.nbytes // steps, float_bytes(array.dtype), is_output)
            for is_output, arrays in enumerate(self)
            for array in arrays
        ]
        return np.array(rows, np.int64).reshape(-1, 4)


@kernel
def run_steps(entry: int, frame: int, first: int, stop: int, stride: int) -> None:
    for step in range(first, stop, stride):
        call_step(entry, frame, step, min(stride, stop - step))


@kernel
def _tile_is_finite(checks: NDArray[Any], of_outputs: bool, first: int, stop: int) -> bool:
    finite = True
    for n in range(len(checks)):
        if checks[n, 3] == of_outputs:
            address, size = checks[n, 0], checks[n, 1]
            finite &= finite_at(address + first * size, (stop - first) * size, checks[n, 2])
    return finite


@kernel
def _run_tiles(
    entry: int, frame: int, first: int, stop: int, stride: int, tile: int, checks: NDArray[Any]
) -> bool:
    """Whether all was finite. It stops ahead of input that is not."""
    finite = True
    for start in range(first, stop, tile):
        end = min(start + tile, stop)
        if not _tile_is_finite(checks, False, start, end):
            return False
        run_steps(entry, frame, start, end, stride)
        finite &= _tile_is_finite(checks, True, start, end)
    return finite


def compile_tiles() -> None:
    _run_tiles(0, 0, 0, 0, 1, 1, Checks([], []).table(1))


class Spreader:
    """Gives each thread a part of the steps, and a copy of the state from before them all.

    If no part changes its copy, each began with the right state, and the output is exactly that of
    one thread. Otherwise the steps are done again in order, and so are all later ones.
    """

    def __init__(self, frame: Frame, steps_in_frame: int, emits: bool):
        self.frame = frame
        self.tile = -(-_TILE // steps_in_frame) * steps_in_frame
        self.declared: bool = frame.block.stateless
        # A state that does not belong to the position could lead a kernel out of its arrays.
        self.stateless = not emits and (self.declared or "position" not in dict(frame.kinds))
        self.step_nanoseconds = 0.0
        """Known only after steps in order, which show nearly all kernels that have state."""

    def run(self, steps: int, stride: int, checks: Checks) -> bool:
        """Whether the checks were passed. If not, steps may be left undone."""
        frame, arrays = self.frame, self._writable()
        self.stride, self.checks, self.finite = stride, checks.table(steps), True
        if not (self.stateless and self.step_nanoseconds):
            self._run_watched(frame.memory, arrays, 0, steps)
        elif self._ran_in_parts(steps, arrays):
            frame.words[0] += steps
        else:
            self.stateless, self.finite = False, True
            self._run_watched(frame.memory, arrays, 0, steps)
        return self.finite

    def _writable(self) -> dict[str, NDArray[Any]]:
        arrays = {name: a for name, a in self.frame.arrays.items() if a.flags.writeable}
        if sum(array.nbytes for array in arrays.values()) > _MOST_STATE_BYTES:
            self.stateless = False
        return arrays

    def _ran_in_parts(self, steps: int, arrays: dict[str, NDArray[Any]]) -> bool:
        def part(first: int, stop: int) -> None:
            copies = {name: aligned_copy(array) for name, array in arrays.items()}
            memory = self.frame.copied(copies, first * self.tile)
            self._run_watched(memory, copies, first * self.tile, min(stop * self.tile, steps))

        try:
            in_parallel(part, -(-steps // self.tile), self.step_nanoseconds * self.tile)
        except Exception:  # it is raised again, in order
            return False
        return self.stateless

    def _run_watched(
        self, memory: bytearray, arrays: dict[str, NDArray[Any]], first: int, stop: int
    ) -> None:
        def state() -> list[bytes | bytearray]:  # all but the position, which comes first
            if self.declared or not self.stateless:
                return []
            return [memory[8:], *(array.tobytes() for array in arrays.values())]

        address = np.frombuffer(memory, np.uint8).ctypes.data
        before, started = state(), time.perf_counter_ns()
        given = first, stop, self.stride, self.tile, self.checks
        if not _run_tiles(self.frame.entry, address, *given):
            self.finite = False
        self.step_nanoseconds = (time.perf_counter_ns() - started) / (stop - first)
        if state() != before:
            self.stateless = False
