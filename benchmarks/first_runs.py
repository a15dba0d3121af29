"""How long each example takes when nothing has been compiled yet."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from corrflow.flowgraphs import examples

LISTED = 10


def processor_seconds(name, folder):
    one_thread = {"CORRFLOW_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.Popen(
        [sys.executable, "-m", "corrflow.cli", "run", name],
        cwd=folder,
        env=os.environ | one_thread | {"CORRFLOW_CACHE": folder},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{name} failed"
    return usage.ru_utime + usage.ru_stime


def first_run(name):
    with tempfile.TemporaryDirectory() as folder:
        return processor_seconds(name, folder), name


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        times = sorted(pool.map(first_run, sys.argv[1:] or examples()), reverse=True)
    print(f"""
### First runs

Processor time of `corrflow run` on one thread, with an empty cache, the run and its figure
included. The median of the {len(times)} examples is {times[len(times) // 2][0]:.1f} s.
`corrflow compile` does the compiling ahead of time. The slowest:

| Example | First run |
|---|--:|""")
    for seconds, name in times[:LISTED]:
        print(f"| `{name}` | {seconds:.1f} s |")
