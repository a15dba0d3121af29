"""A sweep's cost for each trial, its use of two cores, its memory, and a shell loop."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import GNURADIO_PYTHON, gnuradio_seconds, heading, race, row

GRAPH = """corrflow: 1
variables: {samples: 1000}
blocks:
  noise: {type: gaussian_noise, length: samples, dtype: float32}
  gain: {type: gain, gain: 2}
  score: {type: error_score}
connections: [noise -> gain -> score, noise -> score.truth]
"""
GNURADIO = """
from gnuradio import analog, blocks, gr
top, noise = gr.top_block(), analog.noise_source_f(analog.GR_GAUSSIAN, 1, 1)
head, error, sink = blocks.head(4, 1000), blocks.sub_ff(), blocks.vector_sink_f()
top.connect(noise, head, blocks.multiply_const_ff(2), error, sink)
top.connect(head, (error, 1))
top.run()
print(sum(e * e for e in sink.data()) / 1000)
"""


def sweep(folder, trials, *options):
    """The seconds and the peak MiB of the whole command."""
    command = [sys.executable, "-m", "corrflow.cli", "sweep", "graph.yaml", "--trials", str(trials)]
    command += ["--out", tempfile.mkdtemp(dir=folder), *options]
    started = time.perf_counter()
    _, status, usage = os.wait4(
        subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL).pid, 0
    )
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss / 1024


if __name__ == "__main__":
    heading("Sweeps")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "graph.yaml").write_text(GRAPH)
        sweep(folder, 1)
        loop = None
        if gnuradio_seconds("[blocks.copy(4)]", 1):
            loop = (
                1000 * race(lambda: subprocess.check_output([GNURADIO_PYTHON, "-c", GNURADIO]))[0]
            )
        row(
            "1,000 trials from the shell",
            sweep(folder, 1000)[0],
            "1,000 × one GNU Radio script",
            loop,
        )
        heavy = "--set", "samples=2e6", "--workers"
        row(
            "1,500 trials of 2·10⁶ samples, two workers",
            sweep(folder, 1500, *heavy, "2")[0],
            "One worker",
            sweep(folder, 1500, *heavy, "1")[0],
        )
        (few, _), (many, _) = (sweep(folder, trials, "--workers", "1") for trials in (1000, 5000))
        print(f"\n- Each further trial of three blocks, on one worker: {(many - few) / 4:.2f} ms")
        for trials in 1000, 100_000:
            print(f"- Peak memory for {trials:,} trials: {sweep(folder, trials)[1]:.0f} MiB")
