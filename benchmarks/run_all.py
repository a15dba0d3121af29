"""Run the timing scripts one after another, and write docs/performance.md.

Name some scripts to replace only their sections. Nothing else should be running.
"""

import importlib.metadata
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs/performance.md"
NOT_TIMINGS = {"harness", "signals", "run_all", "detection_accuracy", "papers"}
FIRST, LAST = "executor", "every_block"


def processor():
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return named[1] if named else platform.processor()


def introduction():
    versions = ", ".join(
        f"{p} {importlib.metadata.version(p)}" for p in ("numba", "numpy", "scipy")
    )
    return f"""# Performance

`make bench` writes this page, from the scripts in `benchmarks/`. Each job and its peer take turns
in one run, and the best time of each counts, after compiling. Timings on a shared machine vary by
a tenth or more, so read the ratios. A speed-up below 1 is a loss; **missed** marks a goal that was
not reached. Heavy blocks use all cores, as GNU Radio and Praat do.

Machine: {processor()}, {os.cpu_count()} cores. Python {platform.python_version()}, {versions}.
"""


if __name__ == "__main__":
    names = sorted({path.stem for path in HERE.glob("*.py")} - NOT_TIMINGS)
    names.sort(key=lambda name: (name != FIRST, name == LAST))
    before = re.split(r"\n<!-- (\w+) -->\n", PAGE.read_text("utf-8")) if PAGE.exists() else []
    sections = dict(zip(before[1::2], before[2::2], strict=True))
    for name in sys.argv[1:] or names:
        command = [sys.executable, HERE / f"{name}.py"]
        printed = subprocess.check_output(command, encoding="utf-8")
        printed = re.sub(r"^ \*\* On entry to .*\n", "", printed, flags=re.M)  # a peer's LAPACK
        sections[name] = printed.replace("\n### ", "\n## ")
        print(sections[name], flush=True)
        body = "".join(f"\n<!-- {n} -->\n{sections[n]}" for n in names if n in sections)
        PAGE.write_text(introduction() + body, "utf-8")
