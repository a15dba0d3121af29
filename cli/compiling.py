"""Compiling a flowgraph's blocks side by side, in processes that help its first run.

The run compiles each kernel when the signal reaches it, so the helpers start from the graph's other
end. They only fill the cache: whatever they fail to compile, the run compiles itself.
"""

import contextlib
import gc
import os
import pickle
import subprocess
import sys
import threading
from typing import IO, Any

from corrflow.runtime import Block, Signal
from corrflow.runtime.engine.threads import VARIABLE, thread_count
from corrflow.runtime.plan.planner import Plan
from corrflow.runtime.plotting.panels import PlotSink

_MOST_HELPERS = 6  # each loads numba anew, and few graphs have more blocks that compile slowly


def start_helpers(plan: Plan, stack: contextlib.ExitStack) -> None:
    """Start a helper for each spare core. They are ended when `stack` closes."""
    jobs = trials_of(plan)
    count = min(thread_count() - 1, len(jobs) - 1, _MOST_HELPERS)
    for index in range(count):
        helper = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],  # -P: import nothing from the working folder
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {VARIABLE: "1"},
        )
        stack.callback(helper.wait)
        stack.callback(helper.kill)
        threading.Thread(target=_send, args=(jobs[index::count], helper.stdin), daemon=True).start()


def trials_of(plan: Plan) -> list[tuple[Block, dict[str, Signal], list[str]]]:
    """Each block that may be tried, with its inputs and outputs, from the last to the first."""
    trials = []
    for name, binding in reversed(plan.bindings.items()):
        if _can_be_tried(block := plan.resolved.blocks[name]):
            signals = {port: inlet.signal for port, inlet in binding.inlets.items()}
            trials.append((block, signals, list(binding.outlets)))
    return trials


def _can_be_tried(block: Block) -> bool:
    """Whether a trial run of the block is known to touch no file and no device."""
    is_built_in = type(block).__module__.startswith("corrflow.blocks.")
    writes = any(
        "output" in parameter.kinds and getattr(block, name)
        for name, parameter in block.spec.parameters.items()
    )
    return (
        is_built_in
        and block.spec.family not in ("files", "live")
        and (not writes or isinstance(block, PlotSink))
    )


def _send(jobs: list[Any], pipe: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # the run may end before the helper has read them
        pickle.dump(jobs, pipe)
        pipe.flush()


def _help() -> None:
    from corrflow.runtime.testing.precompile import compile_for

    def end_with_the_run() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns when the run's process has gone, however it went
        os._exit(0)

    gc.disable()  # it would take a fifth of the time, and this process is short-lived
    jobs = pickle.load(sys.stdin.buffer)
    threading.Thread(target=end_with_the_run, daemon=True).start()
    for job in jobs:
        with contextlib.suppress(Exception):  # noise may not suit the block
            compile_for(*job)
    os._exit(0)


if __name__ == "__main__":
    _help()
