"""The runtime itself: chains, loops, start-up and memory."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
from harness import gnuradio_seconds, heading, peak_mebibytes, race, row

from corrflow.blocks import Add, ConstantSource, Delay, Gain, NullSink, Offset
from corrflow.runtime import Flowgraph

COMMAND = [sys.executable, "-m", "corrflow.cli", "run"]


def chain(samples):
    graph = Flowgraph()
    middle = [block for _ in range(5) for block in (Gain(gain=1.5), Offset(offset=0.5))]
    blocks = ConstantSource(length=samples, dtype="float32"), *middle, NullSink()
    graph.connect(*map(graph.add, blocks))
    return graph


def chain_against_gnuradio(samples=100_000_003):
    (ours,) = race(chain(samples).run, repeats=3)
    blocks = (
        "[b for _ in range(5) for b in (blocks.multiply_const_ff(1.5), blocks.add_const_ff(.5))]"
    )
    row(
        "Ten float32 gains and offsets, 10⁸ samples",
        ours,
        "GNU Radio",
        gnuradio_seconds(blocks, samples),
    )


@numba.njit
def add(a, b, y):
    for n in range(len(y)):
        y[n] = a[n] + b[n]


@numba.njit
def gain(x, y, factor):
    for n in range(len(y)):
        y[n] = factor * x[n]


@numba.njit
def offset(x, y, amount):
    for n in range(len(y)):
        y[n] = x[n] + amount


@numba.njit
def delay(x, y):
    for n in range(len(y)):
        y[n] = x[n]


def loop_against_python(samples=1_000_003):
    graph = Flowgraph()
    blocks = ConstantSource(length=samples), Add(), Gain(gain=0.5), Offset(offset=1), Delay()
    graph.connect(*map(graph.add, blocks), "add.b")
    graph.connect("add", graph.add(NullSink()))

    def python():
        x, total, scaled, shifted, late = np.ones((5, 1))
        for _ in range(samples):
            add(x, late, total)
            gain(total, scaled, 0.5)
            offset(scaled, shifted, 1.0)
            delay(shifted, late)

    ours, theirs = race(graph.run, python, repeats=2)
    row("Four blocks in a one-sample loop, 10⁶ samples", ours, "Python over the kernels", theirs)


def small_calls():
    x = np.ones(100)
    block, plain = Gain(gain=2), Gain(gain=2).stream()
    calls = {
        "array call": block,
        "array call with making the block": lambda x: Gain(gain=2)(x),
        "a stream's chunk": plain,
    }
    works = [*calls.values(), lambda x: 2 * x]
    *ours, theirs = race(*(lambda f=f: [f(x) for _ in range(1000)] for f in works))
    for name, seconds in zip(calls, ours, strict=True):
        row(f"Gain on 100 samples, {name}", seconds / 1000, "NumPy", theirs / 1000)


def start_up(folder):
    chain(1000).save(folder / "small.yaml")
    (folder / "bare.py").write_text(
        "import numba\n@numba.njit(cache=True)\ndef f(x):\n    return x + 1\nf(1)\n"
    )
    commands = [*COMMAND, "small.yaml"], [sys.executable, "bare.py"]
    ours, theirs = race(
        *(
            lambda c=c: subprocess.run(c, cwd=folder, check=True, capture_output=True)
            for c in commands
        )
    )
    row("A small graph from the shell", ours, "One cached numba call", theirs)
    print()


def memory(folder):
    for samples in 10**7, 10**9:
        chain(samples).save(folder / "long.yaml")
        peak = peak_mebibytes([*COMMAND, "long.yaml"], folder)
        print(f"- Peak memory for {samples:,} samples: {peak:.1f} MiB")


if __name__ == "__main__":
    heading("The runtime")
    chain_against_gnuradio()
    loop_against_python()
    small_calls()
    with tempfile.TemporaryDirectory() as scratch:
        start_up(Path(scratch))
        memory(Path(scratch))
