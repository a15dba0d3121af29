"""The main kernels on one thread: their distance from the processor's peak, and their assembly."""

import gc
import os
import re
import subprocess
import sys

import numpy as np
from harness import race
from signals import Signals

from corrflow import blocks
from corrflow.runtime import kernel
from corrflow.runtime.native.internals import Kernel
from corrflow.runtime.simd import LANES, load, total

EXP2 = {"f4": 16, "f8": 28}
"""Operations in `exp2`: a polynomial of degree 5 or 11, two clamps, the split and the scaling."""
PULSE = np.sin(np.arange(256) ** 2 / 170)
# The block, its inputs' length and item shapes, and a sample's exponentials and other operations.
JOBS = {
    "FIR filter, 48 taps": (
        blocks.FIRFilter(taps=PULSE[:48], method="direct"), 2_000_003, [()], 0, 2 * 48,
    ),
    "Correntropy matched filter, plain, 256 taps": (
        blocks.CorrentropyMatchedFilter(template=PULSE, statistic="plain", threshold=1),
        500_009, [()], 256, 3 * 256,
    ),
    "Entropy of 8,003 vectors of 4": (
        blocks.RenyiEntropy(kernel_size=2), 8003, [(4,)], 8003 / 2, (3 * 4 + 1) * 8003 / 2,
    ),
    "NLMS, 512 taps": (blocks.NLMSFilter(length=512), 200_003, [(), ()], 0, 4 * 512),
    "RLS, 64 taps": (blocks.RLSFilter(length=64), 30_011, [(), ()], 0, 3 * 64**2),
    "KLMS, 1,024 centres of 10": (
        blocks.KLMSPredictor(order=10, budget=1024, quantization=0),
        30_011, [()], 1024, (3 * 10 + 2) * 1024,
    ),
}  # fmt: skip
CHAINS = 3


@kernel
def multiply_add(start, rounds):
    """Enough independent registers to keep both of a core's multipliers busy."""
    a, b, c = load(start, 0), load(start, LANES), load(start, 2 * LANES)
    for _ in range(rounds):
        a, b, c = a * a + a, b * b + b, c * c + c
    return total(a + b + c)


def peak_operations(rounds=5_000_000):
    """For each second, in float32. A register holds half as many float64."""
    start = np.zeros(CHAINS * LANES, "f4")
    return 2 * CHAINS * LANES * rounds / race(lambda: multiply_add(start, rounds))[0]


def loops_of(assembly):
    """The instructions of each innermost loop."""
    labels, lines, last_end = {}, assembly.splitlines(), -1
    for index, line in enumerate(lines):
        if label := re.match(r"(\.?L\w+):", line):
            labels[label[1]] = index
        elif (jump := re.match(r"\s+j\w+\s+(\S+)", line)) and labels.get(jump[1], -1) > last_end:
            yield "\n".join(lines[labels[jump[1]] : index])
            last_end = index


def packed_share():
    """Of the arithmetic in the loaded kernels' innermost loops; x86 names its instructions so."""
    results = [r for k in gc.get_objects() if isinstance(k, Kernel) for r in k.overloads.values()]
    texts = [
        r.codegen._tm.emit_assembly(r.library._get_module_for_linking().clone()) for r in results
    ]
    loops = "\n".join(loop for text in texts for loop in loops_of(text))
    kinds = re.findall(r"\bv?(?:add|sub|mul|div|fn?m(?:add|sub)\d+)([ps])[sd]\b", loops)
    return kinds.count("p") / len(kinds) if kinds else float("nan")


def operations(name, dtype):
    block, length, shapes, exponentials, others = JOBS[name]
    signal = Signals("gaussian", length, dtype)
    inputs = [signal(*shape) for shape in shapes]
    (seconds,) = race(lambda: block(*inputs), repeats=3)
    return length * (exponentials * EXP2[dtype] + others) / seconds


if __name__ == "__main__":
    os.environ["CORRFLOW_THREADS"] = "1"
    if sys.argv[1:]:  # in a process of its own, only this block's kernels are loaded
        print(operations(sys.argv[1], "f4"), operations(sys.argv[1], "f8"), packed_share())
        sys.exit()
    peak = peak_operations()
    print(f"""
### Distance from the peak

One core does {peak / 1e9:.0f} GFLOP/s of bare multiply-adds in float32, and half that in float64.
Below are the operations that each formula needs, over the time of the whole call, as a share of
that. An exponential counts {EXP2["f4"]} or {EXP2["f8"]}. The last column is the share of vector
instructions in the arithmetic of the compiled innermost loops, those of the set-up included.

| Kernel | float32 | float64 | Vectorised |
|---|--:|--:|--:|""")
    for name in JOBS:
        output = subprocess.check_output([sys.executable, __file__, name])
        single, double, packed = map(float, output.split())
        print(
            f"| {name} | {single / peak:.0%} | {2 * double / peak:.0%} | {packed:.0%} |", flush=True
        )
