"""Run the timing scripts one after another, and write docs/performance.md.

Name some scripts to replace only their sections. Nothing else should be running.
"""

import os
import platform
import re
import sys
from pathlib import Path

from pages import BENCHMARKS, DOCS, versions, write_page

NOT_TIMINGS = {
    "harness",
    "pages",
    "papers",
    "run_accuracy",
    "run_all",
    "signals",
}
# The jobs that users run lead, and the table of all blocks comes last.
FIRST = ["heartbeats", "declicking", "pitch", "cancelling", "receiver", "forecasting"]
FIRST += ["matched_filter", "executor", "first_runs", "files"]
LAST = "every_block"


def processor():
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return named[1] if named else platform.processor()


def introduction():
    packages = versions("numba", "numpy", "scipy")
    return f"""# Performance

`make bench` writes this page, from the scripts in `benchmarks/`. Each job and its peer take turns
in one run, and the best time of each counts, after compiling. Timings on a shared machine vary by
a tenth or more, so read the ratios. A speed-up below 1 is a loss, and is bold.
Heavy blocks use all cores, as GNU Radio and Praat do.

Machine: {processor()}, {os.cpu_count()} cores. Python {platform.python_version()}, {packages}.
"""


if __name__ == "__main__":
    scripts = [path for path in sorted(BENCHMARKS.glob("*.py")) if path.stem not in NOT_TIMINGS]
    places = {name: place for place, name in enumerate(FIRST)} | {LAST: len(FIRST) + 1}
    scripts.sort(key=lambda path: places.get(path.stem, len(FIRST)))
    write_page(DOCS / "performance.md", introduction(), scripts, sys.argv[1:])
