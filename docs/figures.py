"""Run the manual's commands on real recordings: redraw their figures, and check their results.

Such a command is one that a page follows directly with what it prints, its figure, or both. Its
files are found by name in the folders under CORRFLOW_DATA. Name some pages to run only theirs.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).parent
EXAMPLE = re.compile(
    r"```\ncorrflow (?P<command>[^`]*)```\n"
    r"(?:\n```text\n(?P<printed>[^`]*)```\n)?"
    r"(?:\n!\[[^]]*\]\(images/(?P<figure>.*)\))?"
)
COLOURS = 48  # enough for smooth lines and a spectrogram, at a third of the size or less


def run(example: re.Match[str], recordings: Path) -> list[str]:
    """Save the example's figure, and return the lines of the page that it no longer prints."""
    words = shlex.split(example["command"].replace("\\\n", " "))
    with tempfile.TemporaryDirectory() as folder:
        for file in recordings.glob("*/*"):
            Path(folder, file.name).symlink_to(file)
        command = [Path(sys.executable).with_name("corrflow"), *words]
        output = subprocess.check_output(command, cwd=folder, encoding="utf-8")
        if name := example["figure"]:
            figure = Image.open(Path(folder, name)).convert("RGB")
            figure = figure.quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
            figure.save(DOCS / "images" / name, optimize=True)
    return [line for line in (example["printed"] or "").splitlines() if line not in output]


if __name__ == "__main__":
    if not (data := os.environ.get("CORRFLOW_DATA")):
        sys.exit("Set CORRFLOW_DATA to the folder of recordings.")
    stale = [
        f"{page.name} is out of date: {line}"
        for page in [Path(name) for name in sys.argv[1:]] or sorted(DOCS.glob("*.md"))
        for example in EXAMPLE.finditer(page.read_text(encoding="utf-8"))
        if example["printed"] or example["figure"]
        for line in run(example, Path(data).resolve())
    ]
    sys.exit("\n".join(stale) or 0)
