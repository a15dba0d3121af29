"""Long runs of a kernel that has no state, shared among threads.

Each thread runs a twin of the node on its own range of the steps, in the same buffers. With no
state, a step's result cannot depend on where its range began.
"""

import threading
import time

from . import scheduler
from .node import Node
from .pace import Pace, kernel_pace
from .threads import in_parallel, thread_count
from .workers import NativeWorker

# With fewer numbers than this, light kernels are done before the threads have been set up.
_LEAST_NUMBERS = 2**19
# What a number is taken to cost. It makes the least work two ranges, and much work more.
_NANOSECONDS = 1.0


def can_share(node: Node, steps: int) -> bool:
    """Whether so many steps of a node are safe, and worth it, to share."""
    worker = node.worker
    return (
        steps * node.binding.numbers_per_step >= _LEAST_NUMBERS
        and isinstance(worker, NativeWorker)
        and worker.frame.is_stateless
        and not node.binding.whole_record
        and thread_count() > 1
    )


def share(node: Node, steps: int) -> None:
    """Do the whole frames among a node's next steps. Its outputs must have room for them."""
    frame = node.stage.frame_steps
    frames, errors, interrupted = steps // frame, [], threading.Event()

    def run_range(first: int, stop: int) -> None:
        twin = node.twin(node.binding, shared=True, ahead=first * frame)
        try:
            _run_up_to(twin, node.position + stop * frame, kernel_pace(), interrupted)
        except Exception as error:
            errors.append((first, twin, error))
        except BaseException:  # Ctrl-C reaches only the main thread
            interrupted.set()
            raise

    for reader in node.readers.values():
        reader.wire.verify(reader.position)
    in_parallel(run_range, frames, frame * node.binding.numbers_per_step * _NANOSECONDS)
    if errors:
        _, twin, error = min(errors, key=lambda entry: entry[0])
        twin.fail(error)
    _skip(node, frames * frame)


def _run_up_to(twin: Node, stop: int, pace: Pace, interrupted: threading.Event) -> None:
    twin.stage.stop = stop
    while twin.position < stop and not interrupted.is_set():
        started = time.perf_counter()
        pace.record(started, twin.run_kernel(pace.size))


def _skip(node: Node, steps: int) -> None:
    """Move a node past the steps that its twins have done and checked."""
    for reader in node.stepping:
        reader.wire.verified = max(reader.wire.verified, reader.position + steps * reader.hop)
    for port, wire in node.wires.items():
        wire.verified += steps * node.writers[port].per_step
    scheduler.end_steps(node.stage.address, steps)
    assert isinstance(node.worker, NativeWorker)
    node.worker.frame.position = node.position
