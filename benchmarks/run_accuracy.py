"""Run the scripts in `benchmarks/accuracy/`, one for each job, and write docs/accuracy.md.

Name some scripts to replace only their sections. A file whose name starts with `_` is not run.
"""

import sys

from harness import recordings
from pages import BENCHMARKS, DOCS, write_page

INTRODUCTION = """# Accuracy on real recordings

`make accuracy` writes this page, from the scripts in `benchmarks/accuracy/`. Each runs corrflow at
its defaults beside its rivals, on public recordings in the folder that `CORRFLOW_DATA` names.
`python benchmarks/run_accuracy.py NAME` measures one section again.
"""

if __name__ == "__main__":
    if not recordings():
        sys.exit("Set CORRFLOW_DATA to the folder of recordings.")
    scripts = sorted(BENCHMARKS.glob("accuracy/[!_]*.py"))
    write_page(DOCS / "accuracy.md", INTRODUCTION, scripts, sys.argv[1:])
