"""How long each example takes from the shell: when nothing has been compiled yet, and later."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from corrflow.flowgraphs import examples

LATER_RUNS = 3


def seconds(name, folder):
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "corrflow.cli", "run", name],
        cwd=folder,
        env=os.environ | {"CORRFLOW_CACHE": folder},
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - started


def first_and_later(name):
    with tempfile.TemporaryDirectory() as folder:
        return seconds(name, folder), min(seconds(name, folder) for _ in range(LATER_RUNS))


if __name__ == "__main__":
    jobs = [name for name, path in examples().items() if path.parent.name != "papers"]
    times = {name: first_and_later(name) for name in sys.argv[1:] or jobs}
    first, later = map(statistics.median, zip(*times.values(), strict=True))
    print(f"""
### First runs

The whole of `corrflow run`, with its figure. The first run starts from an empty cache, and takes
{first:.1f} s in the median. A later one takes {later:.1f} s, most of it for imports.
`corrflow compile` does the compiling ahead of time.

| Example | First run | Later run |
|---|--:|--:|""")
    for name, (first, later) in sorted(times.items(), key=lambda item: item[1], reverse=True):
        print(f"| `{name}` | {first:.1f} s | {later:.1f} s |")
