"""Timing side by side. Each script prints a Markdown table of ratios, measured in one run."""

import os
import subprocess
import sys
import time
from pathlib import Path

GNURADIO_PYTHON = os.environ.get("GNURADIO_PYTHON", "/usr/bin/python3")
"""A Python that can import gnuradio; Debian's package installs for the system's."""


def race(*contenders, repeats=5):
    """The best time of each function. They take turns, so that a noisy moment hurts all alike."""
    best = [float("inf")] * len(contenders)
    for _ in range(repeats + 1):  # the first round compiles
        for index, contender in enumerate(contenders):
            started = time.perf_counter()
            contender()
            best[index] = min(best[index], time.perf_counter() - started)
    return best


STEADY = {
    # Mapping memory anew costs several times a light job, and falls on either side by chance.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**40),
    # Idle BLAS threads spin for 2^26 cycles by default, on a core that the next contender needs.
    "OPENBLAS_THREAD_TIMEOUT": "20",
}


def restart_steadily():
    """Libraries read those settings as they load, so this starts the script again."""
    if not STEADY.keys() <= os.environ.keys():
        sys.exit(subprocess.call(sys.orig_argv, executable=sys.executable, env=STEADY | os.environ))


def gnuradio_seconds(chain, samples, item_bytes=4, setup=""):
    """The best time for GNU Radio to push samples through `chain`, Python source for a list.

    None if GNU Radio is not installed.
    """
    script = f"""
import time, numpy as np
from gnuradio import gr, analog, blocks, digital, filter
{setup}
times = []
for _ in range(3):
    top = gr.top_block()
    middle = {chain}
    sink = blocks.null_sink(middle[-1].output_signature().sizeof_stream_item(0))
    source = blocks.null_source({item_bytes}), blocks.head({item_bytes}, {samples})
    top.connect(*source, *middle, sink)
    started = time.perf_counter()
    top.run()
    times.append(time.perf_counter() - started)
print(min(times))
"""
    found = (
        Path(GNURADIO_PYTHON).exists()
        and subprocess.run(
            [GNURADIO_PYTHON, "-c", "import gnuradio"], capture_output=True
        ).returncode
        == 0
    )
    return (
        float(subprocess.check_output([GNURADIO_PYTHON, "-c", script]).split()[-1])
        if found
        else None
    )


def peak_mebibytes(command, folder):
    """Through a small parent, because a child's peak starts at its parent's."""
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-c", script, *command], cwd=folder)) / 1024


def recordings():
    """The folder of public recordings; None if CORRFLOW_DATA is not set."""
    return Path(folder) if (folder := os.environ.get("CORRFLOW_DATA")) else None


def table(columns, rows):
    """Print a Markdown table whose first column names the rows, and whose others are figures."""
    print("\n|", " | ".join(columns), "|")
    print("|---|" + "--:|" * (len(columns) - 1))
    for cells in rows:
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title):
    print(f"\n### {title}\n")
    print("| Job | corrflow | Peer | Peer's time | Speed-up |\n|---|--:|---|--:|--:|")


def row(job, ours, peer, theirs):
    """One comparison, in seconds."""
    if theirs is None:
        print(f"| {job} | {duration(ours)} | {peer} | not installed | |", flush=True)
        return
    ratio = theirs / ours
    shown = f"{speed_up(ratio)}×" if ratio >= 1 else f"**{speed_up(ratio)}×**"
    print(f"| {job} | {duration(ours)} | {peer} | {duration(theirs)} | {shown} |", flush=True)


def speed_up(ratio, digits=3):
    return f"{ratio:,.0f}" if ratio >= 10 ** (digits - 1) else f"{ratio:.{digits}g}"


def duration(seconds):
    unit, size = next(((u, s) for u, s in (("s", 1), ("ms", 1e-3)) if seconds >= s), ("µs", 1e-6))
    return f"{seconds / size:.3g} {unit}"
