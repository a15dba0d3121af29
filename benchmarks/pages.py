"""Write a page of the manual from scripts that each print one section of it in Markdown."""

import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).parent
DOCS = BENCHMARKS.parent / "docs"


def versions(*packages):
    return ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)


def printed_section(script):
    """Run a script, which may import from `benchmarks/` and `tests/`, and return what it prints."""
    folders = [BENCHMARKS, BENCHMARKS.parent / "tests", os.environ.get("PYTHONPATH")]
    path = os.pathsep.join(str(folder) for folder in folders if folder)
    printed = subprocess.check_output(
        [sys.executable, script], encoding="utf-8", env=os.environ | {"PYTHONPATH": path}
    )
    printed = re.sub(r"^ \*\* On entry to .*\n", "", printed, flags=re.M)  # a peer's LAPACK
    return printed.replace("\n### ", "\n## ")


def write_page(page, introduction, scripts, chosen):
    """Run the scripts whose names are `chosen`, or all of them, and keep the other sections.

    The page is written after each script, so an interrupted run keeps what it has measured.
    """
    scripts = {script.stem: script for script in scripts}
    if unknown := set(chosen) - set(scripts):
        sys.exit(f"There is no script {min(unknown)}. Choose from: {', '.join(scripts)}.")
    before = re.split(r"\n<!-- (\w+) -->\n", page.read_text("utf-8")) if page.exists() else []
    sections = dict(zip(before[1::2], before[2::2], strict=True))
    for name in chosen or scripts:
        sections[name] = printed_section(scripts[name])
        print(sections[name], flush=True)
        body = "".join(f"\n<!-- {n} -->\n{sections[n]}" for n in scripts if n in sections)
        page.write_text(introduction + body, "utf-8")
