"""Running a kernel's steps: on all threads, for as long as they leave its state as it is."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .native.frames import Frame, call_step
from .native.jit import kernel
from .threads import in_parallel

LEAST_STEPS = 2**14
_TILE = 1024
_MOST_STATE_BYTES = 2**18
_DATA_WORD = 4  # where numba's structure for an array has the address of its items


@kernel
def run_steps(entry: int, frame: int, first: int, stop: int, stride: int) -> None:
    for step in range(first, stop, stride):
        call_step(entry, frame, step, min(stride, stop - step))


class Spreader:
    """Gives each thread a part of the steps, and a copy of the state from before them all.

    If no part changes its copy, each began with the right state, and the output is exactly that of
    one thread. Otherwise the steps are done again in order, and so are all later ones.
    """

    def __init__(self, frame: Frame, steps_in_frame: int):
        self.frame = frame
        self.tile = -(-_TILE // steps_in_frame) * steps_in_frame
        # A state that does not belong to the position could lead a kernel out of its arrays.
        self.stateless = "position" not in dict(frame.kinds)
        self.step_nanoseconds = 0.0
        """Known only after steps in order, which show nearly all kernels that have state."""

    def run(self, steps: int, stride: int) -> None:
        frame, arrays = self.frame, self._writable()
        if self.stateless and not self.step_nanoseconds:
            self._run_watched(np.frombuffer(frame.memory, np.uint8), arrays, 0, steps, stride)
        elif self.stateless and self._ran_in_parts(steps, stride):
            frame.words[0] += steps
        else:
            self.stateless = False
            run_steps(frame.entry, frame.address, 0, steps, stride)

    def _writable(self) -> dict[str, NDArray[Any]]:
        arrays = {name: a for name, a in self.frame.arrays.items() if a.flags.writeable}
        if sum(array.nbytes for array in arrays.values()) > _MOST_STATE_BYTES:
            self.stateless = False
        return arrays

    def _ran_in_parts(self, steps: int, stride: int) -> bool:
        def part(first: int, stop: int) -> None:
            memory = np.frombuffer(bytearray(self.frame.memory), self.frame.record.dtype)
            copies = {name: array.copy() for name, array in self._writable().items()}
            for name, copy in copies.items():
                memory[name][0, _DATA_WORD] = copy.ctypes.data
            self._run_watched(
                memory, copies, first * self.tile, min(stop * self.tile, steps), stride
            )

        try:
            in_parallel(part, -(-steps // self.tile), self.step_nanoseconds * self.tile)
        except Exception:  # it is raised again, in order
            return False
        return self.stateless

    def _run_watched(
        self,
        memory: NDArray[Any],
        arrays: dict[str, NDArray[Any]],
        first: int,
        stop: int,
        stride: int,
    ) -> None:
        def state() -> list[bytes]:  # all but the position, which comes first
            return [
                memory.view(np.uint8)[8:].tobytes(),
                *(array.tobytes() for array in arrays.values()),
            ]

        before, started = state(), time.perf_counter_ns()
        run_steps(self.frame.entry, memory.ctypes.data, first, stop, stride)
        self.step_nanoseconds = (time.perf_counter_ns() - started) / (stop - first)
        if state() != before:
            self.stateless = False
